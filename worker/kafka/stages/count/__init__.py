"""The count stage: input records to tallies."""
