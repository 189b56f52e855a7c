"""The words in which CUDA C++ and OpenCL C differ, inside a kernel's body."""

from __future__ import annotations

from esharp.records import frozen


@frozen
class DeviceDialect:
    barrier: str  # the statement at which a block's threads wait for one another
    in_memory: str  # stands before the type that a pointer to the device's memory points at
    in_block: str  # and before that of an array which a block shares
    library: str  # a maths function's name, from C's for doubles and the suffix for floats
    can_exit: bool  # whether a thread can end anywhere, without holding up a barrier
    has_closures: bool  # with which a thread loads a batch of elements before it computes any
    reserved: tuple[str, ...] = ()  # names that the user's variables would hide


# CUDA's functions are qualified, since the user's variables may have their names.
CUDA = DeviceDialect(
    "__syncthreads();", "", "__shared__ ", "::{name}{suffix}", can_exit=True, has_closures=True
)
_CALLED = """
    acos acosh asin asinh atan atan2 atanh copysign cos cosh erf erfc exp fabs fma fmax fmin fmod
    hypot lgamma log log10 logb pow remainder rint round sin sinh sqrt tan tanh tgamma
    trunc as_char as_short as_int as_long as_float as_double barrier convert_int_sat
    convert_long_sat get_global_id get_group_id get_local_id get_local_size get_num_groups
"""
OPENCL = DeviceDialect(
    "es_barrier();",
    "__global ",
    "__local ",
    "{name}",
    can_exit=False,
    has_closures=False,
    reserved=(*_CALLED.split(),),
)
