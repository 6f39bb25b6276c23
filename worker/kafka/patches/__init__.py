"""Every use of kafka-python's private API. Each file lists what it needs in `TARGETS`."""
