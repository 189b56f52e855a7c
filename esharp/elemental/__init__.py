"""Finds sites, and lowers each to loops over a function of one element."""
