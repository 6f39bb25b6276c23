"""Incidents: the alerts that belong together, with their cause. See docs/incidents.md."""
