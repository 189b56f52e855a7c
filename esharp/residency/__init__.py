"""Finds where host code touches data that may be on the GPU, so that it can be fetched first."""
