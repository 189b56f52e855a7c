"""Finds and runs the compilers, and caches what they make."""
