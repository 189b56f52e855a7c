"""Finds what a program has that the F subset of Fortran 95 does not."""
