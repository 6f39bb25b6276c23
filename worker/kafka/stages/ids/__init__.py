"""The id stage, for --id and --cumulative only: versions in, signed tallies out."""
