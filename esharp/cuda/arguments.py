"""Checks what Python gives for a dummy argument."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from pycuda.gpuarray import GPUArray

from esharp.cuda.views import View

HostArray = np.ndarray[Any, Any]
# For each kind of dtype, the kinds of value that it takes.
_TAKES = {"b": "b", "i": "iu", "f": "iuf", "c": "iufc"}


@dataclass(frozen=True)
class Dummy:
    name: str
    dtype: np.dtype[Any]
    is_output: bool
    is_optional: bool

    def checked(self, value: Any) -> GPUArray | HostArray:
        """The GPUArray itself, or a scalar as a host array of rank 0."""
        if isinstance(value, GPUArray):
            check_device_array(self.name, value, self.dtype)
            return value
        if self.is_output:
            raise TypeError(f"{self.name} is changed, so it must be a GPUArray, not {_a(value)}")
        is_record = self.dtype.names and isinstance(value, tuple)
        if isinstance(value, list) or (not is_record and np.ndim(value)):
            raise TypeError(
                f"{self.name} is {_a(value)}, and not a GPUArray or a scalar. "
                "Send it to the GPU with pycuda.gpuarray.to_gpu"
            )
        return converted(self.name, value, self.dtype)


def check_device_array(name: str, array: GPUArray, dtype: np.dtype[Any]) -> None:
    if array.dtype != dtype:
        raise TypeError(f"{name} must have dtype {dtype}, not {array.dtype}")
    view = View.of(array)
    if any(each % dtype.alignment for each in (view.address, *view.strides)):
        raise ValueError(f"the elements of {name} are not aligned to {dtype.alignment} bytes")


def converted(name: str, value: Any, dtype: np.dtype[Any]) -> HostArray:
    """A host value may be rounded, but it may not lose its fraction or its range."""
    if dtype.names and isinstance(value, tuple | list):
        try:
            return np.array(value, dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise TypeError(f"{name} does not fit dtype {dtype}: {error}") from None
    given = np.asarray(value)
    if given.dtype == dtype:
        return given
    is_huge = isinstance(value, int) and given.dtype == object
    if ("i" if is_huge else given.dtype.kind) not in _TAKES.get(dtype.kind, ""):
        raise TypeError(f"{name} must have dtype {dtype}, not {given.dtype}")
    try:
        with np.errstate(over="raise"):
            result = given.astype(dtype)
        if dtype.kind != "i" or (result == given).all():
            return result
    except (OverflowError, FloatingPointError):
        pass
    raise ValueError(f"{name} is out of the range of {dtype}")


def _a(value: object) -> str:
    return "a host array" if isinstance(value, np.ndarray) else f"a {type(value).__name__}"
