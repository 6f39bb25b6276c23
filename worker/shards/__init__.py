"""What only a group of workers needs, still with no I/O."""
