"""A slow, close look at a few records, for checks and advice."""
