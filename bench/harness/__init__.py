"""What the benchmarks share: input, contenders, trials and their report."""
