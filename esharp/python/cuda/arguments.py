"""Checks what Python gives for a dummy argument."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from pycuda.gpuarray import GPUArray

from esharp.python.arguments import HostArray, converted, described_value
from esharp.python.cuda.views import View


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
            raise TypeError(
                f"{self.name} is changed, so it must be a GPUArray, not {described_value(value)}"
            )
        is_record = self.dtype.names and isinstance(value, tuple)
        if isinstance(value, list) or (not is_record and np.ndim(value)):
            raise TypeError(
                f"{self.name} is {described_value(value)}, and not a GPUArray or a scalar. "
                "Send it to the GPU with pycuda.gpuarray.to_gpu"
            )
        return converted(self.name, value, self.dtype)


def check_device_array(name: str, array: GPUArray, dtype: np.dtype[Any]) -> None:
    if array.dtype != dtype:
        raise TypeError(f"{name} must have dtype {dtype}, not {array.dtype}")
    view = View.of(array)
    if any(each % dtype.alignment for each in (view.address, *view.strides)):
        raise ValueError(f"the elements of {name} are not aligned to {dtype.alignment} bytes")
