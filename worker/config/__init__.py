"""What a monitor is asked to do, and every check of that."""
