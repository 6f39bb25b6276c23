"""Tells people of incidents: what each receiver is owed, its messages and their delivery."""
