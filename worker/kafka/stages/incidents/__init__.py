"""Incidents in a group. They are decided in shard 0, within the estimate stage's transactions."""
