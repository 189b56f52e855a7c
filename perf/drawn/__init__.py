"""Draws array statements at random, for perf/statements.py to time."""
