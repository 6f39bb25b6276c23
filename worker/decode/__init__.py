"""Record values to columns of text."""
