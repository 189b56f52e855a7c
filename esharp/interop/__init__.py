"""Fortran's types and constants as NumPy holds them, for callers outside the program."""
