"""Every use of kafka-python's private API."""
