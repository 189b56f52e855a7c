"""The parts of `scripts/speedup`: programs, builds, runs, results, tables, targets and the plot."""
