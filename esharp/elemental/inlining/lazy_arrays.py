"""The values of an inlined procedure's arrays, which are formulas and take no storage.

An assignment to a section wraps the formula that was there. After `d = 0` and `d(2:n - 1) = e`,
element `i` of `d` is element `i - 1` of `e` if `2 <= i <= n - 1`, and else 0.

A formula is worked out again wherever it is read. So reads are counted, and an array whose
elements would cost too much that way is stored in a temporary after all.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product

from esharp.elemental.arrays import Array, Positions, rounded
from esharp.elemental.builder import Builder
from esharp.elemental.inlining.assumptions import assume, at_most, compared
from esharp.ir import make
from esharp.ir.entities import Type
from esharp.ir.expressions import Binary, Designator, Expr
from esharp.ir.indices import Index, index, same, unclamped
from esharp.ir.loops import When
from esharp.ir.walk import all_expressions
from esharp.reasons import Reason, Refusal

# The first and the last position along each dimension.
Box = tuple[tuple[Expr, Expr], ...]

# What an element may cost beyond one evaluation, in loads, before a temporary is the cheaper.
_MOST_REPEATED = 8
_DIVISION = 4
_MOST_NODES = 400  # of a formula that is written out twice


class Elements:
    """The `at` of an array. All the names that are given the same elements share it."""

    def __init__(self, b: Builder, array: Array, filled: tuple[Box, ...] | None = None) -> None:
        self.array = array
        self.filled = filled  # the parts that have been set; None if all has
        self.edges = 0  # the sections that its formula tests for
        self._reads = 0.0
        self._steps = b.steps

    def __call__(self, positions: Positions) -> Expr:
        return self.array.at(positions)

    def read(self, b: Builder, times: float = 1) -> None:
        """Storing the elements now also serves the formulas that have read them before."""
        self._reads += times
        if self._reads > 1 and b.steps is self._steps and self._is_dear(b):
            self.array, self.edges = b.materialised(self.array), 0

    def _is_dear(self, b: Builder) -> bool:
        array = self.array
        if array.is_place or (array.is_costly and self._reads >= 2):
            return not array.is_place
        trial = b.space(array.extents, lambda at: b.emit(When(array.at(at), ())))
        nodes = list(all_expressions(trial.body))
        if self.edges and self._reads < 2 and len(nodes) > _MOST_NODES:
            # Only its edges are read again. The function's own loops would store it sooner.
            raise Refusal(Reason.TOO_LARGE, "a function that it calls fills too many sections")
        repeated = (self._reads - 1) * sum(map(_weight, nodes))
        return repeated > _MOST_REPEATED or len(nodes) > _MOST_NODES


def _weight(expr: Expr) -> int:
    if isinstance(expr, Designator):
        return any(part.subscripts for part in expr.parts)
    return _DIVISION * (isinstance(expr, Binary) and expr.operator == "/")


def elements_of(array: Array) -> Elements:
    assert isinstance(array.at, Elements)
    return array.at


def shared(b: Builder, array: Array, of: Type) -> Array:
    """The values that a variable of this type has, once the array is assigned or passed to it."""
    if array.type == of and isinstance(array.at, Elements):
        return array
    if array.type == of and array.is_place:
        return replace(array, at=Elements(b, array), stored=None)
    source = as_operand(b, array) if isinstance(array.at, Elements) else array

    def at(positions: Positions) -> Expr:
        return rounded(make.convert(source.at(positions), of))

    formula = Array(of, source.extents, at, is_costly=source.is_costly)
    return replace(formula, at=Elements(b, formula), lowers=array.lowers)


def as_operand(b: Builder, array: Array, times: float = 1) -> Array:
    """For an expression that reads each element so many times."""
    elements = elements_of(array)
    elements.read(b, times)
    now = elements.array
    return replace(array, is_place=now.is_place, is_costly=now.is_costly)


def unset(b: Builder, of: Type, lowers: Sequence[Expr], extents: Sequence[Expr]) -> Array:
    """What is never set is never read by a formula, but is stored as 0."""
    zeros = Array(of, tuple(extents), lambda _: make.number(0, of))
    return replace(zeros, at=Elements(b, zeros, filled=()), lowers=tuple(lowers))


def overwritten(b: Builder, old: Array, value: Array) -> Array:
    """It keeps its bounds. `value` has its shape, or is a scalar."""
    if not value.rank:
        value = replace(value, extents=old.extents)
    return replace(shared(b, value, old.type), extents=old.extents, lowers=old.lowers)


def patched(b: Builder, old: Array, box: Box, axes: Sequence[int], value: Array) -> Array:
    """With new values in a box. `value` runs along these `axes` of it, or is a scalar."""
    # Whether each side of the box may lie within the array.
    sides = [
        (compared(first, "<=", make.ONE) != make.TRUE, not same(unclamped(last), unclamped(count)))
        for (first, last), count in zip(box, old.extents, strict=True)
    ]
    new, before = shared(b, value, old.type), elements_of(old)
    new = as_operand(b, new)
    is_partial = any(map(any, sides))
    before.read(b, is_partial)

    def inside(at: Positions) -> Expr:
        within = ((index(at[axis]) - box[axis][0] + 1).expr() for axis in axes)
        return new.at(list(within) if new.rank else [])

    def at(positions: Positions) -> Expr:
        tests = []
        for position, (first, last), (low, high) in zip(positions, box, sides, strict=True):
            tests += [at_most(b, first, position)] if low else []
            tests += [at_most(b, position, last)] if high else []
        is_inside = make.FALSE if make.FALSE in tests else make.all_of(tests)
        if is_inside in (make.TRUE, make.FALSE):
            return inside(positions) if is_inside == make.TRUE else before(positions)
        return b.choose(old, is_inside, lambda: inside(positions), lambda: before(positions))

    is_costly = new.is_costly or (is_partial and before.array.is_costly)
    formula = Array(old.type, old.extents, at, is_costly=is_costly)
    has_gaps = is_partial and before.filled is not None
    elements = Elements(b, formula, (*(before.filled or ()), box) if has_gaps else None)
    elements.edges = before.edges + 1 if is_partial else 0
    b.edges = max(b.edges, elements.edges)
    return replace(formula, at=elements, lowers=old.lowers)


def whole_box(array: Array) -> Box:
    return tuple((make.ONE, each) for each in array.extents)


def require_set(b: Builder, array: Array, wanted: Box, name: str) -> None:
    """gfortran may build a result in the caller's array, whose old values then show in any gaps."""
    boxes = elements_of(array).filled
    if boxes is None:
        return
    # Along each dimension, the places where a box starts or ends cut the array into cells.
    ranges: list[list[range]] = []
    for ends in zip(wanted, *boxes, strict=True):
        pairs = [(index(first), index(unclamped(last)) + 1) for first, last in ends]
        found = {each.expr(): each for pair in pairs for each in pair}
        cuts = sorted(found, key=lambda each: _likely_order(found[each]))
        ranges.append([range(*(cuts.index(each.expr()) for each in pair)) for pair in pairs])
        for first, second in pairwise(cuts):
            assume(b, at_most(b, first, second), f"all of {name} is set")
    cells, *covered = (set(product(*each)) for each in zip(*ranges, strict=True))
    if not cells or cells.difference(*covered):
        raise Refusal(Reason.UNSUPPORTED, f"some elements of {name} may not be set")


def _likely_order(position: Index) -> tuple[bool, int]:
    """As for a large array: 1, 2, n, n + 1."""
    return position.constant is None, sum(m for m, factors in position.terms if not factors)
