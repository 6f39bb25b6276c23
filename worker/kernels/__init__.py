"""Numba tooling that knows nothing of θ."""
