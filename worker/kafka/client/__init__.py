"""Reading, writing and administering, each call with a deadline."""
