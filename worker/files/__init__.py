"""The analysis of a file, and the sending of one."""
