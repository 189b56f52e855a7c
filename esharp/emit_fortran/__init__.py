"""Writes host.f90 and serial.f90: the user's text, with generated code spliced in."""
