"""GPU kernels in CUDA C++, and the C that launches them. The printer is that of `emit_simd`."""
