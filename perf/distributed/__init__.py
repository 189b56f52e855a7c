"""The measurements of perf/cluster.py, and the programs that only they use."""
