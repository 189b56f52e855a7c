"""Splits a loop into a parallel part and parts that keep their order."""
