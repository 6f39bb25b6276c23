"""Alerts: closed ticks through each stream's detector and thresholds."""
