"""Runs the passes that `pipeline.py` lists, and joins what they give into a translation."""
