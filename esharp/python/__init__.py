"""Calls Fortran procedures from Python, on NumPy's arrays and on PyCUDA's."""
