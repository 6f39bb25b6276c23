"""Results as tables: plain text, CSV and Arrow."""
