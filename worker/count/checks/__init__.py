"""What the records as a whole say of the options, where each record alone can be read."""
