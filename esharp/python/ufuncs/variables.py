"""A module variable or a named constant, which Python reads and sets by copying."""

from __future__ import annotations

from typing import Any

import numpy as np

from esharp.python.arguments import HostArray
from esharp.python.ufuncs.native import Library
from esharp.python.ufuncs.operands import Operand


class Variable:
    def __init__(self, described: dict[str, Any], library: Library) -> None:
        self.name: str = described["name"]
        self._element, self._library = Operand(described["element"]), library
        self._get, self._set, self._rank = described["get"], described["set"], described["rank"]
        self._shape = None if described["shape"] is None else tuple(described["shape"])

    def get(self) -> Any:
        """A read-only copy, so that changing it is an error and not just useless."""
        shape = self._shape or (0,) * self._rank
        while True:  # until we have room for what is there
            elements = np.zeros(shape, self._element.dtype, order="F")
            *found, exists = self._access(self._get, elements)
            if not exists:
                return None
            if shape == (shape := tuple(found)):
                break
        if self._element.is_text:
            elements = np.asarray(np.char.rstrip(elements, b" "), elements.dtype)
        elements.flags.writeable = False
        return elements[()]

    def set(self, value: Any) -> None:
        if "reason" in self._set:
            raise AttributeError(f"{self.name} cannot be set: {self._set['reason']}")
        if value is None and self._shape is None:
            self._access(self._set, None)
            return
        array, dtype = self._element.converted(value), self._element.dtype
        if self._shape and not array.ndim:
            array = np.broadcast_to(array, self._shape)
        if array.ndim != self._rank or self._shape not in (None, array.shape):
            wanted = f"rank {self._rank}" if self._shape is None else f"shape {self._shape}"
            raise ValueError(f"{self.name} must have {wanted}, not shape {array.shape}")
        if self._element.is_text and array.size:
            array = np.char.ljust(array, dtype.itemsize)
        self._access(self._set, np.array(array, dtype, order="F"))

    def _access(self, accessor: dict[str, Any], elements: HostArray | None) -> list[int]:
        shape = [0] * (self._rank + 1) if elements is None else [*elements.shape, 1]
        given = np.array(shape, np.int64)
        found = np.zeros_like(given)
        addresses = [0 if each is None else each.ctypes.data for each in (given, found, elements)]
        changes, length = accessor is self._set, self._element.dtype.itemsize
        self._library.access(self.name, accessor["symbol"], changes, addresses, length)
        return list(map(int, found))
