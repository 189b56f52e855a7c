"""Runs loops that may leave early or stop."""
