"""The module variables that a procedure reads, which no main program has run to set."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycuda.gpuarray import GPUArray

from esharp.ir.dtypes import dtype_of
from esharp.python.arguments import HostArray, converted
from esharp.python.cuda.arguments import check_device_array


@dataclass(frozen=True)
class Bounded:
    """The value of an allocatable or pointer array whose lower bounds are not 1."""

    array: Any
    lower: int | Sequence[int]


@dataclass(frozen=True)
class Value:
    """Its elements lie in Fortran's order, with no gaps."""

    array: GPUArray | HostArray
    lowers: tuple[int, ...]

    def stride(self, axis: int) -> int:
        return int(math.prod(self.array.shape[:axis]) * self.array.dtype.itemsize)


class Variable:
    def __init__(self, name: str, described: dict[str, Any]) -> None:
        self.name, self.dtype = name, dtype_of(described["dtype"])
        self._rank, self._is_logical = described["rank"], described["is_logical"]
        self._shape = None if described["shape"] is None else tuple(described["shape"])
        self.default: HostArray | None = None
        if described["initial"] is not None:
            elements = np.frombuffer(bytes.fromhex(described["initial"]), self.dtype)
            shape = () if len(elements) == 1 else self._shape
            self.default = np.broadcast_to(elements.reshape(shape, order="F"), self._shape or ())

    def checked(self, given: Any) -> Value:
        name, lowers = self.name, (1,) * self._rank
        if isinstance(given, Bounded):
            if self._shape is not None:
                raise TypeError(f"{name} has the bounds that it is declared with")
            lower = converted(f"the lower bound of {name}", given.lower, np.dtype(np.int64))
            if lower.shape not in ((), (self._rank,)):
                raise ValueError(f"{name} has rank {self._rank}, and needs as many lower bounds")
            given, lowers = given.array, tuple(np.broadcast_to(lower, self._rank).tolist())
        array = self._on_device(given) if isinstance(given, GPUArray) else self._on_host(given)
        if array.ndim != self._rank or self._shape not in (None, array.shape):
            wanted = f"rank {self._rank}" if self._shape is None else f"shape {self._shape}"
            raise ValueError(f"{name} must have {wanted}, not shape {array.shape}")
        return Value(array, lowers)

    def _on_device(self, array: GPUArray) -> GPUArray:
        if not self._rank:
            raise TypeError(f"the module variable {self.name} must be a scalar on the host")
        check_device_array(self.name, array, self.dtype)
        if not array.flags.f_contiguous:
            raise ValueError(f"{self.name} must be contiguous, in Fortran order")
        return array

    def _on_host(self, given: Any) -> HostArray:
        if self._is_logical and np.asarray(given).dtype == bool:
            given = np.asarray(given, self.dtype)
        array = converted(self.name, given, self.dtype)
        return np.broadcast_to(array, self._shape) if self._shape and not array.ndim else array
