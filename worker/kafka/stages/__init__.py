"""The two stages, and the life that they share."""
