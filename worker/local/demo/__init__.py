"""Simulated feeds: the one that `theta demo` shows, and those of `theta sample`."""
