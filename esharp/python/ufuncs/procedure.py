"""An elemental procedure that takes NumPy arrays."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from esharp.errors import EsharpError
from esharp.python.arguments import (
    Conversions,
    HostArray,
    by_name,
    conversions,
    may_meet,
    may_repeat_elements,
)
from esharp.python.ufuncs.native import Library
from esharp.python.ufuncs.operands import Operand
from esharp.report import Note, Tier

Arrays = dict[Operand, HostArray | None]  # those that are present; None is yet to be allocated


@dataclass(frozen=True)
class _Entry:
    handle: int
    is_serial: bool
    takes_absent: bool


class Procedure:
    """Its arguments broadcast. Keywords name dummy arguments, in any case.

    A function returns its result, and a subroutine what it changes. `out=` takes arrays for those.
    """

    def __init__(self, described: dict[str, Any], library: Library) -> None:
        self.name = self.__name__ = str(described["name"])
        first = described["entries"][0]
        #: The tier that it runs on with all its arguments, and the reasons for that.
        self.tier: Tier = first["tier"]
        self.reasons = tuple(Note(**each) for each in first["notes"])
        self._library = library
        self._dummies = {each["name"]: Operand(each) for each in described["arguments"]}
        self._result = described["result"] and Operand(described["result"], is_result=True)
        changed = [each for each in self._dummies.values() if each.is_output]
        self._outputs: list[Operand] = [self._result] if self._result else changed
        self._operands: list[Operand] = [*filter(None, [self._result]), *self._dummies.values()]
        self._out = "out"
        while self._out in self._dummies:
            self._out += "_"
        listed = {
            None if each["absent"] is None else tuple(each["absent"]): each
            for each in described["entries"]
        }
        self._entries: dict[tuple[str, ...] | None, _Entry | str] = {
            absent: each.get("reason")
            or _Entry(
                library.entry(each["symbol"], each["tier"], *described["place"]),
                each["tier"] == "serial",
                absent is None,
            )
            for absent, each in listed.items()
        }

    @property
    def dtypes(self) -> dict[str, np.dtype[Any]]:
        """Of the dummy arguments, in order."""
        return {name: each.dtype for name, each in self._dummies.items()}

    @property
    def result_dtype(self) -> np.dtype[Any] | None:
        return self._result.dtype if self._result else None

    def __repr__(self) -> str:
        kind = "function" if self._result else "subroutine"
        return f"<elemental {kind} {self.name}({', '.join(self._dummies)}), {self.tier}>"

    def __call__(self, /, *values: Any, **keywords: Any) -> Any:
        return self._run(self._bind(self._named(values, keywords)))

    def _named(self, values: Sequence[Any], keywords: Mapping[str, Any]) -> dict[Operand, Any]:
        named = by_name(self.name, self._dummies, [self._out], values, keywords)
        out = named.pop(self._out, None)
        given = {self._dummies[name]: value for name, value in named.items()}
        if out is None:
            return given
        outs = out if isinstance(out, tuple) else (out,)
        # Optional outputs at the end may be left off.
        if len(outs) > len(self._outputs) or not all(
            x.is_optional for x in self._outputs[len(outs) :]
        ):
            count = len(self._outputs)
            raise TypeError(f"{self.name} has {count} output{'s' * (count != 1)}, not {len(outs)}")
        for operand, value in zip(self._outputs, outs, strict=False):
            if value is not None:
                if operand in given:
                    raise TypeError(f"{self.name} got two values for {operand.name}")
                given[operand] = value
        return given

    def _bind(self, given: Mapping[Operand, Any]) -> Arrays:
        arrays: Arrays = {}
        for each in self._operands:
            if each in given:
                arrays[each] = each.checked(given[each])
            elif each.is_optional:
                continue
            elif each.is_output and not each.is_input and each.dtype.itemsize:
                arrays[each] = None
            else:
                raise TypeError(f"{self.name} needs the argument {each.name}")
        if not given:
            raise TypeError(f"{self.name} needs an argument")
        return arrays

    def _fit(
        self, values: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[Conversions, Arrays]:
        arrays = self._bind(given := self._named(values, keywords))
        return conversions((value, each.dtype) for each, value in given.items()), arrays

    def _run(self, arrays: Arrays) -> Any:
        absent = tuple(name for name, each in self._dummies.items() if each not in arrays)
        entry = self._entries.get(absent) or self._entries[None]
        if isinstance(entry, str):
            raise EsharpError(f"{self.name} cannot be called without {', '.join(absent)}: {entry}")
        _check_outputs({x: its for x, its in arrays.items() if x.is_output and its is not None})
        # NumPy broadcasts, allocates, joins axes, and copies an output that would spoil an input.
        with _iterator(arrays, "C" if entry.is_serial else "K") as iterator:
            if iterator.itersize:
                views = dict(zip(arrays, iterator.itviews, strict=True))
                self._library.call(self.name, entry.handle, self._packed(entry, views))
            made = dict(zip(arrays, iterator.operands, strict=True))
        results = tuple(
            _unboxed(made[each]) if arrays[each] is None else arrays[each]
            for each in self._outputs
            if each in arrays
        )
        return results if len(results) > 1 else results[0] if results else None

    def _packed(self, entry: _Entry, views: Mapping[Operand, HostArray]) -> bytes:
        operands = self._operands if entry.takes_absent else views
        shape = next(iter(views.values())).shape or (1,)
        words = [len(shape), len(operands), *shape]
        for each in operands:
            words += each.packed(views.get(each), len(shape))
        return struct.pack(f"{len(words)}q", *words)


def _check_outputs(outputs: Mapping[Operand, HostArray]) -> None:
    for each, array in outputs.items():
        if not array.flags.forc and may_repeat_elements(array.shape, array.strides, array.itemsize):
            raise ValueError(f"{each.name} is changed, so its elements must not overlap")
    for first, second in combinations(outputs, 2):
        if may_meet(outputs[first], outputs[second]):
            raise ValueError(
                f"{first.name} and {second.name} are changed, so they must not overlap"
            )


def _iterator(arrays: Arrays, order: Any) -> np.nditer:
    uses: Any = [
        ("writeonly", "allocate", "no_subtype")
        if array is None
        else ("readwrite", "no_broadcast", "overlap_assume_elementwise")
        if each.is_output
        else ("readonly", "overlap_assume_elementwise")
        for each, array in arrays.items()
    ]
    dtypes = [each.dtype if array is None else None for each, array in arrays.items()]
    flags: Any = "copy_if_overlap", "zerosize_ok"
    try:
        return np.nditer(list(arrays.values()), flags, uses, dtypes, order)
    except ValueError as error:
        if "broadcast" not in str(error) and "reduction" not in str(error):
            raise
        shapes = (f"{x.name} has {its.shape}" for x, its in arrays.items() if its is not None)
        rule = "the inputs must broadcast to one shape, which each output must have"
        raise ValueError(f"{rule}, but {', '.join(shapes)}") from None


def _unboxed(array: HostArray) -> Any:
    return array if array.ndim else array[()]
