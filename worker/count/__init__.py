"""Columns of text to tallies."""
