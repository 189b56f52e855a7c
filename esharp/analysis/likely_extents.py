"""Guesses an extent that a declaration leaves open, from what the file allocates and passes.

After `allocate(x(3, n))` and `call step(x)`, the first extent of `x` is likely to be 3, and so is
that of the assumed-shape dummy of `step`. An assignment or another file may give it a new shape, so
whoever uses a guess must test it.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from esharp.analysis.callers import Callers
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Program, Symbol
from esharp.ir.expressions import Designator, Expr, Triplet
from esharp.ir.indices import extent
from esharp.ir.make import whole
from esharp.ir.statement_walk import all_statements, procedure_scopes
from esharp.ir.statements import Allocate

Shape = tuple[int | None, ...]


class LikelyExtents:
    def __init__(self, program: Program, callers: Callers) -> None:
        self._program, self._callers = program, callers
        self._known: dict[tuple[Symbol, int], int | None] = {}

    def of(self, array: Symbol, axis: int) -> int | None:
        """None unless all that the file shows agrees."""
        if (array, axis) not in self._known:
            self._known[array, axis] = None  # for a procedure that calls itself
            found = set(self._evidence(array, axis))
            self._known[array, axis] = found.pop() if len(found) == 1 else None
        return self._known[array, axis]

    def _evidence(self, array: Symbol, axis: int) -> Iterator[int | None]:
        if array.dimensions[axis].upper is not None:
            return
        for shape in self._allocated.get(array, ()):
            yield shape[axis] if isinstance(shape, tuple) else self._of_actual(shape, axis)
        scope = array.owner
        if array.has(Attribute.DUMMY) and scope and scope.procedure:
            dummies = scope.procedure.dummies
            for call in self._callers.calls_of(scope) or ():
                actual = dict(zip(dummies, call.arguments, strict=False)).get(array)
                if actual is not None and array not in self._allocated:
                    yield self._of_actual(actual, axis)

    def _of_actual(self, actual: Expr | None, axis: int) -> int | None:
        """Of an array, or of a section that takes all of its axes up to this one."""
        if not isinstance(actual, Designator) or actual.parts[-1].symbol.rank <= axis:
            return None
        if any(each != Triplet() for each in (actual.parts[-1].subscripts or ())[: axis + 1]):
            return None
        declared = integer_value(extent(whole(actual.parts), axis))
        return declared or self.of(actual.parts[-1].symbol, axis)

    @cached_property
    def _allocated(self) -> dict[Symbol, list[Shape | Expr | None]]:
        """For each array or component, the shape or the mold of each ALLOCATE."""
        found: dict[Symbol, list[Shape | Expr | None]] = {}
        for scope in procedure_scopes(self._program):
            for each in (x for x in all_statements(scope.body) if isinstance(x, Allocate)):
                for handle, bounds in zip(each.handles, each.bounds, strict=False):
                    symbol = handle.parts[-1].symbol
                    shape = tuple(map(_extent_of, bounds)) if len(bounds) == symbol.rank else None
                    found.setdefault(symbol, []).append(shape or each.mold or each.values)
        return found


def _extent_of(bounds: tuple[Expr, ...]) -> int | None:
    first, last = integer_value(bounds[0]) if bounds[1:] else 1, integer_value(bounds[-1])
    return None if first is None or last is None else last - first + 1
