"""Finds the folds that are exact in any grouping, and makes them parallel."""
