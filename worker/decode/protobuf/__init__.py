"""Protobuf records. Import this only when it is needed, since the library is slow to load."""
