"""Writes kernels.c: parallel loops as masked SIMD in C, one lane for each element."""
