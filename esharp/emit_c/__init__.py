"""Prints a kernel's steps as C. The SIMD and CUDA emitters share it."""
