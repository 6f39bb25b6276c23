"""`worker.analyze`: the analysis of a file or a data frame, from Python."""
