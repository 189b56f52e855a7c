"""One call: works out a kernel's parameters by their formulas, and runs it."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pycuda.gpuarray import GPUArray

from esharp.python.arguments import HostArray
from esharp.python.cuda.device import Loaded
from esharp.python.cuda.variables import Value
from esharp.python.cuda.views import Row, View, rows_of

_ARITHMETIC: dict[str, Callable[[list[int]], int]] = {
    "+": sum,
    "-": lambda pair: pair[0] - pair[1],
    "*": math.prod,
    "/": lambda pair: abs(pair[0]) // abs(pair[1]) * (-1 if pair[0] * pair[1] < 0 else 1),
    "max": max,
    "min": min,
}


class Launch:
    """The first of the arguments sets the order in which elements are taken."""

    def __init__(
        self,
        device: Loaded,
        arguments: Mapping[str, GPUArray | HostArray],
        variable: Callable[[str], Value],
    ) -> None:
        device.trim()
        self._device, self._variable = device, variable
        self._numbers = {name: number for number, name in enumerate(arguments)}
        self._views = [
            View.of(each) if isinstance(each, GPUArray) else View(self._address(each), (), (), 0)
            for each in arguments.values()
        ]

    def run(self, kernel: dict[str, Any], shape: tuple[int, ...], stream: Any) -> None:
        letters = "".join(letter for letter, _ in kernel["parameters"])
        for row in rows_of(self._views, shape):
            values = (self._value(formula, row) for _, formula in kernel["parameters"])
            parameters = struct.pack(letters, *values)
            scratch_bytes = self._value(kernel["scratch_bytes"], row)
            self._device.launch(kernel["symbol"], parameters, row.count, scratch_bytes, stream)

    def _address(self, array: GPUArray | HostArray) -> int:
        if isinstance(array, GPUArray) and array.size:
            return int(array.gpudata)
        return self._device.address_of(array.tobytes("F") if array.size else b"")

    def _value(self, formula: Any, row: Row) -> Any:
        match formula:
            case int():
                return formula
            case ["count"]:
                return row.count
            case ["vector", name]:
                return row.addresses[self._numbers[name]]
            case ["spacing", name]:
                return row.spacings[self._numbers[name]]
            case ["address", name, offset]:
                return self._address(self._variable(name).array) + self._value(offset, row)
            case ["load", name, offset, dtype]:
                whole = self._variable(name).array.tobytes()
                return np.frombuffer(whole, dtype, 1, self._value(offset, row)).item()
            case ["size", name, axis]:
                return self._variable(name).array.shape[axis]
            case ["lbound", name, axis]:
                return self._variable(name).lowers[axis]
            case ["stride", name, axis]:
                return self._variable(name).stride(axis)
            case ["table", digits]:
                return self._device.address_of(bytes.fromhex(digits))
            case ["constant", digits, dtype]:
                return np.frombuffer(bytes.fromhex(digits), dtype).item()
        operator, *operands = formula
        return _ARITHMETIC[operator]([self._value(each, row) for each in operands])
