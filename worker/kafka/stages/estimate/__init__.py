"""The estimate stage: tallies to estimates, alerts and state."""
