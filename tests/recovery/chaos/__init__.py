"""A seeded run of random faults under load, checked against the whole committed history."""
