"""Kafka's record batches, read and written as columns."""
