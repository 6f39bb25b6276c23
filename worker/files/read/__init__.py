"""Files of any kind to batches of rows."""
