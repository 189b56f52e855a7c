"""Checks what Python gives for an argument, a result or a variable."""

from __future__ import annotations

from typing import Any

import numpy as np

from esharp.ir.dtypes import dtype_of
from esharp.python.arguments import HostArray, converted, described_value
from esharp.python.ufuncs.native import IS_LOGICAL, IS_READ, IS_TEXT, IS_WRITTEN


class Operand:
    def __init__(self, described: dict[str, Any], *, is_result: bool = False) -> None:
        self.name: str = "out" if is_result else described["name"]
        self.dtype = dtype_of(described["dtype"])
        self.is_input: bool = described["is_input"]
        self.is_output: bool = described["is_output"] or is_result
        self.is_optional: bool = described["is_optional"]
        self.is_text: bool = described["is_text"]
        self._bytes: int | None = described["bytes"]
        # An intent(out) argument is read too, so that what a procedure leaves alone stays.
        self._flags = IS_READ * (not is_result) | IS_WRITTEN * self.is_output
        self._flags |= IS_LOGICAL * (self.dtype == bool) | IS_TEXT * self.is_text

    def checked(self, value: Any) -> HostArray:
        """An array is taken as it is, or not at all. Scalars and lists are converted."""
        if type(value) is not np.ndarray or value.dtype != self.dtype:
            value = self._unusual(value)
        if self.is_output and not value.flags.writeable:
            raise ValueError(f"{self.name} is changed, so it must not be read-only")
        array: HostArray = value
        return array

    def _unusual(self, value: Any) -> HostArray:
        name, dtype = self.name, self.dtype
        if isinstance(value, np.ndarray):
            if type(value) is not np.ndarray and np.ma.isMaskedArray(value):
                raise TypeError(f"{name} is a masked array, and its mask would be lost")
        elif self.is_output:
            raise TypeError(
                f"{name} is changed, so it must be an array, not {described_value(value)}"
            )
        elif isinstance(value, int | float | complex | str | bytes | list | tuple | np.generic):
            return self.converted(value)
        array = np.asarray(value)
        if not array.ndim and not self.is_output:
            return self.converted(array)
        if self.is_text and array.dtype.kind == "S":
            return self._fitting(array)
        if array.dtype != dtype:
            wanted = f"S{self._bytes or ''} (bytes)" if self.is_text else dtype
            raise TypeError(f"{name} must have dtype {wanted}, not {array.dtype}")
        return array

    def converted(self, value: Any) -> HostArray:
        if not self.is_text:
            return converted(self.name, value, self.dtype)
        array = np.asarray(value)
        if array.dtype.kind not in "SU":
            raise TypeError(f"{self.name} must be a string, not of dtype {array.dtype}")
        return self._fitting(np.char.encode(array, "utf-8") if array.dtype.kind == "U" else array)

    def _fitting(self, strings: HostArray) -> HostArray:
        if self._bytes and strings.itemsize > self._bytes:
            raise TypeError(
                f"{self.name} has length {self._bytes}, and so no dtype {strings.dtype}"
            )
        if self._bytes and strings.itemsize < self._bytes and self.is_output:
            raise TypeError(f"{self.name} must have dtype S{self._bytes}, not {strings.dtype}")
        return strings

    def packed(self, array: HostArray | None, rank: int) -> tuple[int, ...]:
        """As `unpack` in runtime/python/calls.c reads it."""
        if array is None:
            return 0, 0, 0, 1, self._flags & IS_TEXT, *[0] * rank
        sizes = array.itemsize, self._bytes or array.itemsize, self.dtype.alignment
        return array.ctypes.data, *sizes, self._flags, *(array.strides or (0,))
