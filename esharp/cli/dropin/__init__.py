"""`esharp-gfortran`: takes gfortran's command line, so that build systems can run it."""
