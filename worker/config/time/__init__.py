"""Lengths, periods, weeks and zones, as users write them."""
