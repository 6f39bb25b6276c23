"""A shard's periods, for --every: their counts, and the queue of those to be written."""
