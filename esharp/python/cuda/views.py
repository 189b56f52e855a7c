"""Where the elements of arrays lie on the device: whether they meet, and how to walk them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np

from esharp.python.arguments import may_meet, may_repeat_elements

_LONG_ROW = 1024  # elements: worth a launch


@dataclass(frozen=True)
class View:
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    itemsize: int

    @staticmethod
    def of(array: Any) -> View:
        pairs = zip(array.shape, array.strides, strict=True)
        strides = tuple(stride if extent > 1 else 0 for extent, stride in pairs)
        return View(int(array.gpudata or 0), array.shape, strides, array.dtype.itemsize)

    def meets(self, other: View) -> bool:
        return may_meet(self._outline(), other._outline())

    def may_repeat_elements(self) -> bool:
        return may_repeat_elements(self.shape, self.strides, self.itemsize)

    def _outline(self) -> np.ndarray[Any, Any]:
        """An array at the same addresses, which nothing may read."""
        interface = {
            "data": (self.address, True),
            "shape": self.shape,
            "strides": self.strides,
            "typestr": f"|V{self.itemsize}",
            "version": 3,
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))


@dataclass(frozen=True)
class Row:
    """Evenly spaced elements of each of some arrays: one launch."""

    count: int
    addresses: list[int]
    spacings: list[int]


def rows_of(views: Sequence[View], shape: tuple[int, ...]) -> Iterator[Row]:
    """As few as cover the shape, in the first view's order. A view of rank 0 is broadcast."""
    axes = [
        (extent, [view.strides[axis] if view.shape else 0 for view in views])
        for axis, extent in enumerate(shape)
        if extent > 1
    ]
    merged: list[tuple[int, list[int]]] = []
    for extent, strides in sorted(axes, key=lambda axis: abs(axis[1][0])):
        if merged and strides == [merged[-1][0] * each for each in merged[-1][1]]:
            merged[-1] = merged[-1][0] * extent, merged[-1][1]
        else:
            merged.append((extent, strides))
    merged.sort(key=lambda axis: -min(axis[0], _LONG_ROW))
    (count, spacings), *outer = merged or [(1, [0] * len(views))]
    for position in product(*(range(extent) for extent, _ in outer)):
        steps = list(zip(position, outer, strict=True))
        addresses = [
            view.address + sum(at * strides[number] for at, (_, strides) in steps)
            for number, view in enumerate(views)
        ]
        yield Row(count, addresses, spacings)
