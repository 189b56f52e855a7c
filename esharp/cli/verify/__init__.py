"""`esharp verify`: runs a program beside gfortran's build of it, and compares."""
