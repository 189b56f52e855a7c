"""Tells which elements of a dummy a procedure touches, for a loop that keeps its call.

    subroutine edges(x)
      real :: x(8, 2)
      x(:, 1) = 0
      do k = 1, 8
        x(k, 2) = k

It stays inside the declared bounds of `x`, and it fills `x`: it stores to every element, and reads
none before that. Each reference gives a box of subscripts. The answer is "no" wherever a box cannot
be worked out, or two bounds cannot be compared.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from esharp.analysis.effects import CallGraph
from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import INTEGER, Attribute, Shape, Symbol
from esharp.ir.expressions import Call, Designator, Expr, Intrinsic, Opaque, Triplet
from esharp.ir.indices import Index, index, same
from esharp.ir.queries import INDIRECT, evaluated_operands, is_simple_type, scalar_symbol
from esharp.ir.statement_walk import (
    all_statements,
    expressions_of,
    inner_bodies,
    may_jump,
    operands_in,
    other_operands,
    variables_in,
)
from esharp.ir.statements import Assignment, CallStatement, Do, Forall, Jump, Statement
from esharp.ir.walk import children

Interval = tuple[Index, Index]
Box = tuple[Interval, ...]


class Coverage(NamedTuple):
    stays_inside: bool = False
    fills: bool = False


@lru_cache(maxsize=256)
def coverage(dummy: Symbol, graph: CallGraph, depth: int = 8) -> Coverage:
    scope = dummy.owner
    if scope is None or not depth or dummy.has(INDIRECT | Attribute.TARGET | Attribute.VALUE):
        return Coverage()
    operands = (x for each in scope.contained for x in operands_in(each.body))
    if dummy.name in scope.unmodelled_reads or dummy in variables_in(*operands):
        return Coverage()
    if dummy.shape is Shape.ASSUMED_SIZE:
        return Coverage()
    walk = _Walk(dummy, graph, depth)
    walk.body(scope.body, {}, is_certain=True)
    return Coverage(walk.stays_inside, walk.fills and is_simple_type(dummy.type))


def is_just_covered(dummy: Symbol, actual: Designator) -> bool:
    """Whether the two are known to have the same number of elements."""
    if not dummy.rank or dummy.shape is Shape.ASSUMED_SHAPE:
        return actual.rank == dummy.rank
    shape = constant_shape(make.variable(dummy))
    return shape is not None and shape == constant_shape(actual)


class _Walk:
    def __init__(self, dummy: Symbol, graph: CallGraph, depth: int) -> None:
        self._dummy, self._graph, self._depth = dummy, graph, depth
        self._whole = tuple(self._declared(axis) for axis in range(dummy.rank))
        self._stored: list[Box] = []
        self._may_have_left = self._is_read_early = False
        self.stays_inside = True

    @property
    def fills(self) -> bool:
        return self._is_filled() and not self._is_read_early

    def _declared(self, axis: int) -> Interval:
        declared = self._dummy.dimensions[axis]
        lower = index(declared.lower or make.ONE)
        if declared.upper is not None:
            return lower, index(declared.upper)
        whole, dim = make.variable(self._dummy), make.integer(axis + 1, INTEGER)
        return lower, lower + Intrinsic(INTEGER, 0, "size", (whole, dim)) - 1

    def body(
        self, body: Sequence[Statement], ranges: Mapping[Symbol, Interval], *, is_certain: bool
    ) -> None:
        """`is_certain`: it runs for each value in `ranges`, unless a jump has left."""
        for statement in body:
            inside = all_statements([statement])
            self._may_have_left |= any(isinstance(x, Jump) or may_jump(x) for x in inside)
            is_sure = is_certain and not self._may_have_left
            operands = expressions_of(statement)
            if self._dummy in variables_in(*other_operands(statement)):
                self.stays_inside, self._is_read_early = False, True
            if isinstance(statement, Assignment) and self._is_ours(target := statement.target):
                assert isinstance(target, Designator)
                self._read([*children(target), statement.value], ranges, is_sure=False)
                self._store(target, ranges, is_sure=is_sure and not statement.defined)
                self._is_read_early |= statement.defined is not None
            else:
                is_call = isinstance(statement, CallStatement)
                self._read(operands, ranges, is_sure=is_sure and is_call)
            self._inner(statement, ranges, is_sure=is_sure)

    def _inner(self, loop: Statement, ranges: Mapping[Symbol, Interval], *, is_sure: bool) -> None:
        counted = loop.range if isinstance(loop, Do) else None
        is_dense = False
        for each in loop.ranges if isinstance(loop, Forall) else filter(None, [counted]):
            step = integer_value(each.step) if each.step else 1
            first, last = (self._interval(x, ranges) for x in (each.start, each.stop))
            if step and first and last:
                low, high = (first[0], last[1]) if step > 0 else (last[0], first[1])
                ranges = {**ranges, each.variable: (low, high)}
                is_box = same(*first) and same(*last)
                is_dense = each is counted and abs(step) == 1 and is_box
        for body in inner_bodies(loop):
            self.body(body, ranges, is_certain=is_sure and is_dense)

    def _is_ours(self, expr: Expr) -> bool:
        return isinstance(expr, Designator) and expr.root is self._dummy

    def _read(self, roots: list[Expr], ranges: Mapping[Symbol, Interval], *, is_sure: bool) -> None:
        pending = list(roots)
        for expr in pending:  # grows as we go
            if isinstance(expr, Designator) and expr.root is self._dummy:
                self._touch(expr, ranges)
                self._is_read_early |= not self._is_filled()
            elif isinstance(expr, Opaque) and self._dummy in variables_in(expr):
                self.stays_inside, self._is_read_early = False, True
            elif isinstance(expr, Call) and any(map(self._is_ours, children(expr))):
                is_alone = sum(self._dummy in variables_in(x) for x in children(expr)) == 1
                self._passed(expr, ranges, is_sure=is_sure and is_alone and expr is roots[0])
                pending += (x for each in children(expr) for x in self._others(each))
                continue
            pending += evaluated_operands(expr)

    def _others(self, actual: Expr) -> list[Expr]:
        return children(actual) if self._is_ours(actual) else [actual]

    def _passed(self, call: Call, ranges: Mapping[Symbol, Interval], *, is_sure: bool) -> None:
        dummies = call.procedure.dummies if call.procedure.scope else []
        for dummy, actual in zip_longest(dummies, call.arguments):
            if isinstance(actual, Designator) and actual.root is self._dummy:
                found = Coverage()
                if dummy and (call.procedure.is_elemental or is_just_covered(dummy, actual)):
                    found = coverage(dummy, self._graph, self._depth - 1)
                self.stays_inside &= found.stays_inside or (dummy is not None and not dummy.rank)
                self._is_read_early |= not (found.fills and is_sure) and not self._is_filled()
                self._store(actual, ranges, is_sure=found.fills and is_sure)

    def _store(
        self, place: Designator, ranges: Mapping[Symbol, Interval], *, is_sure: bool
    ) -> None:
        box = self._touch(place, ranges)
        if box is None or not is_sure or len(place.parts) > 1 or place.substring:
            return
        if _takes_all_of_its_box(place, ranges):
            self._add(box)

    def _add(self, box: Box) -> None:
        for other in self._stored:
            if joined := _joined(box, other):
                self._stored.remove(other)
                self._add(joined)
                return
        self._stored.append(box)

    def _is_filled(self) -> bool:
        return any(_holds(each, self._whole) for each in self._stored)

    def _touch(self, place: Designator, ranges: Mapping[Symbol, Interval]) -> Box | None:
        subscripts = place.parts[0].subscripts or (Triplet(),) * len(self._whole)
        pairs = zip(subscripts, self._whole, strict=True)
        box = tuple(filter(None, (self._along(each, axis, ranges) for each, axis in pairs)))
        is_inside = len(box) == len(self._whole) and _holds(self._whole, box)
        self.stays_inside &= is_inside
        return box if is_inside else None

    def _along(
        self, subscript: Expr | Triplet, declared: Interval, ranges: Mapping[Symbol, Interval]
    ) -> Interval | None:
        if isinstance(subscript, Expr):
            return None if subscript.rank else self._interval(subscript, ranges)
        stride = integer_value(subscript.stride) if subscript.stride else 1
        if not stride:
            return None
        first = self._interval(subscript.lower, ranges) if subscript.lower else declared
        last = self._interval(subscript.upper, ranges) if subscript.upper else declared
        return first and last and ((first[0], last[1]) if stride > 0 else (last[0], first[1]))

    def _interval(self, value: Expr, ranges: Mapping[Symbol, Interval]) -> Interval | None:
        """In terms that keep their values during the call."""
        low = high = index(0)
        for multiple, factors in index(value).terms:
            counter = scalar_symbol(factors[0]) if len(factors) == 1 else None
            if counter and counter in ranges:
                least, most = ranges[counter][:: 1 if multiple > 0 else -1]
            elif all(map(self._is_steady, factors)):
                least = most = Index([(1, factors)])
            else:
                return None
            low, high = low + least * multiple, high + most * multiple
        return low, high

    def _is_steady(self, factor: Expr) -> bool:
        if isinstance(factor, Intrinsic) and factor.name == "size":
            return factor.arguments[0] == make.variable(self._dummy)
        symbol = scalar_symbol(factor)
        is_dummy = symbol is not None and symbol.has(Attribute.DUMMY)
        return is_dummy and symbol is not None and not self._graph.stores_to(symbol)


def _takes_all_of_its_box(place: Designator, ranges: Mapping[Symbol, Interval]) -> bool:
    """Each counter must step along an axis of its own, or else have a loop that surely runs."""
    unused = dict(ranges)
    for each in place.parts[0].subscripts or ():
        if isinstance(each, Triplet):
            bounds = filter(None, (each.lower, each.upper))
            if each.stride or not variables_in(*bounds).isdisjoint(ranges):
                return False
        elif counters := variables_in(each) & ranges.keys():
            counter, *others = counters
            split = index(each).split(make.variable(counter))
            if others or counter not in unused or not split or split[0].constant not in (1, -1):
                return False
            del unused[counter]
    return all(_is_at_most(low, high) for low, high in unused.values())


def _is_at_most(first: Index, second: Index) -> bool:
    gap = (second - first).constant
    return gap is not None and gap >= 0


def _holds(outer: Box, inner: Box) -> bool:
    pairs = zip(outer, inner, strict=True)
    return all(_is_at_most(a[0], b[0]) and _is_at_most(b[1], a[1]) for a, b in pairs)


def _joined(first: Box, second: Box) -> Box | None:
    """If they differ along one axis only, and leave no gap on it."""
    pairs = enumerate(zip(first, second, strict=True))
    axes = [axis for axis, (a, b) in pairs if not (same(a[0], b[0]) and same(a[1], b[1]))]
    if len(axes) != 1:
        return None
    for a, b in ((first, second), (second, first)):
        (low, end), (start, high) = a[axes[0]], b[axes[0]]
        if _is_at_most(low, start) and _is_at_most(start, end + 1) and _is_at_most(end, high):
            return (*first[: axes[0]], (low, high), *first[axes[0] + 1 :])
    return None
