"""A group's own topics: which they are, whose they are, and how they are set up."""
