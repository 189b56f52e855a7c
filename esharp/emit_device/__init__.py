"""A device's kernels in CUDA C++ and in OpenCL C, and the C that launches them."""
