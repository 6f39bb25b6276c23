"""Which reports are one incident, and what its cause is."""
