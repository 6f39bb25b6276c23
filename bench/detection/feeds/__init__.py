"""Simulated feeds, which share no code with Theta."""
