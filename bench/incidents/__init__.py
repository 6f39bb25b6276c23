"""How well incidents name their cause, and keep to their budget."""
