"""Tells the runtime which elements each trip of a kernel may read and store to.

For `b(i, j) = a(i, j - 1) + a(i, j + 1)` there are two touches. Both move with the two indices, and
that of `a` also ranges over three columns. A subscript with no such formula touches all its array.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Shape, Symbol
from esharp.ir.expressions import Designator, Expr, Intrinsic
from esharp.ir.indices import Index, extent, index, trip_count
from esharp.ir.layouts import distances
from esharp.ir.loops import (
    Accumulate,
    Declare,
    Fold,
    Leave,
    Let,
    Loop,
    ParallelLoop,
    Region,
    Step,
    Store,
    When,
)
from esharp.ir.queries import INDIRECT, divisor_of, has_component, is_object, is_simple_type
from esharp.ir.walk import accumulated_outside, all_steps, bodies, children
from esharp.partition.cost import is_uneven
from esharp.partition.evaluation import Evaluation
from esharp.partition.lanes import Schedule
from esharp.partition.locals import is_invariant
from esharp.partition.walks import ScheduledLoop
from esharp.records import frozen

_PLAIN_STEPS = (Let, Declare, Store, Accumulate, When, Loop, Region, Leave)
_NEAR = 8  # elements; touches that are no farther apart on any axis become one
_MOST_TOUCHES = 48


@frozen
class Move:
    """Along one dimension of an array: with an index of the loop, or else over `count` steps."""

    dimension: int
    step: Expr
    axis: int | None = None
    count: Expr = make.ZERO  # with an index, the period at which it wraps round, if it does
    turns: Expr = make.ZERO


@frozen
class Touch:
    array: Designator
    is_write: bool
    start: tuple[Expr, ...]  # how far the first trip's element is from the array's first
    moves: tuple[Move, ...]

    def operands(self) -> Iterator[Expr]:
        yield from self.start
        yield from (x for each in self.moves for x in (each.step, each.count, each.turns))
        yield from (extent(self.array, axis) for axis in range(self.array.rank - 1))


class _UnknownError(Exception):
    pass


def touches_of(schedule: Schedule, evaluation: Evaluation) -> list[list[Touch]] | None:
    """Those of each form. None if the loop cannot wait in a queue, or would lose by even shares."""
    loop = schedule.loop
    if schedule.split or schedule.if_few or schedule.is_tiled or isinstance(loop, ScheduledLoop):
        return None
    if is_uneven(loop) or {x.fold for x in accumulated_outside(loop.body)} & {Fold.ANY, Fold.ALL}:
        return None
    try:
        found = [_Finder(each.loop, evaluation).touches() for each in schedule.forms]
    except _UnknownError:
        return None
    return found if sum(map(len, found)) <= _MOST_TOUCHES else None


class _Finder:
    def __init__(self, loop: ParallelLoop, evaluation: Evaluation) -> None:
        self._loop, self._evaluation = loop, evaluation
        self._axes = {make.variable(each): axis for axis, each in enumerate(loop.indices)}
        self._counters: dict[Expr, Loop] = {}  # of the inner loops around the present step

    def touches(self) -> list[Touch]:
        if any(type(step) not in _PLAIN_STEPS for step in all_steps(self._loop.body)):
            raise _UnknownError
        found = (touch for step in self._loop.body for touch in self._of_step(step))
        return _merged(list(dict.fromkeys(found)))

    def _of_step(self, step: Step) -> Iterator[Touch]:
        evaluation = self._evaluation
        for expr in evaluation.of_step(step):
            place = None if evaluation.is_host_value(expr) else evaluation.place_read(expr)
            if place is None or evaluation.is_local(place.root):
                continue
            if place is not expr:  # a descriptor within an element
                raise _UnknownError
            yield from self._of_place(place, isinstance(step, Store) and place == step.target)
        if isinstance(step, Loop):
            self._counters[make.variable(step.variable)] = step
        yield from (x for body in bodies(step) for each in body for x in self._of_step(each))

    def _of_place(self, place: Designator, is_write: bool) -> Iterator[Touch]:
        count = self._evaluation.host_parts(place)
        array = make.whole(place.parts[:count])
        symbol = array.parts[-1].symbol
        if not symbol.rank or not self._evaluation.host_can_name(array.root) or is_object(symbol):
            raise _UnknownError
        if symbol.type.category is Category.CHARACTER or has_component(symbol.type, INDIRECT):
            raise _UnknownError
        if array.root.has(Attribute.PARAMETER):
            if count > 1 or not is_simple_type(symbol.type):  # gfortran may pass a copy
                raise _UnknownError
            return
        try:
            found = [self._linear(*each) for each in enumerate(distances(place.parts[:count]))]
        except _UnknownError:
            if not _has_true_bounds(symbol):
                raise
            axes = range(array.rank)
            found = [(index(0), [Move(n, make.ONE, None, extent(array, n))]) for n in axes]
        moves = (move for _, of_dimension in found for move in of_dimension)
        yield Touch(array, is_write, tuple(start.expr() for start, _ in found), tuple(moves))

    def _linear(self, dimension: int, distance: Index) -> tuple[Index, list[Move]]:
        start, moves = index(0), []
        for multiple, factors in distance.terms:
            moving = [each for each in factors if not self._is_at_hand(each)]
            step = Index([(multiple, tuple(each for each in factors if each not in moving))])
            if not moving:
                start += step
                continue
            if len(moving) > 1:
                raise _UnknownError
            first, move = self._move(moving[0])
            start += step * first
            moves.append(replace(move, dimension=dimension, step=(step * move.step).expr()))
        return start, moves

    def _move(self, factor: Expr) -> tuple[Index, Move]:
        """The factor's value at the start, and how it moves from there."""
        if factor in self._axes:
            return index(1), Move(0, make.ONE, self._axes[factor])
        if inner := self._counters.get(factor):
            stride = integer_value(inner.step)
            if stride and self._is_at_hand(inner.start) and self._is_at_hand(inner.stop):
                trips = trip_count(inner.start, inner.stop, stride)
                return index(inner.start), Move(0, make.integer(stride), None, trips)
        if isinstance(factor, Intrinsic) and factor.name == "wrap":
            position, period = children(factor)
            turns, moves = self._linear(0, index(position))
            if len(moves) == 1 and self._is_at_hand(period):
                if (move := moves[0]) == Move(0, make.ONE, move.axis) and move.axis is not None:
                    return index(0), replace(move, count=period, turns=turns.expr())
        raise _UnknownError

    def _is_at_hand(self, value: Expr) -> bool:
        """Whether the entry point can work it out from numbers that the host passes."""
        evaluation = self._evaluation
        return is_invariant(value, evaluation.changing) and all(
            evaluation.is_host_value(each) or not (evaluation.place_read(each) or divisor_of(each))
            for each in evaluation.within(value)
        )


def _has_true_bounds(array: Symbol) -> bool:
    """Old programs declare `a(1)`, and mean all the storage that follows it."""
    if array.has(Attribute.COMMON | Attribute.ALIAS):
        return False
    return array.shape in (Shape.DEFERRED, Shape.ASSUMED_SHAPE) or not array.has(Attribute.DUMMY)


def _merged(touches: list[Touch]) -> list[Touch]:
    """The points of a stencil become one touch, which ranges over the box around them."""
    boxes: list[tuple[Touch, list[int], list[int]]] = []  # with the least and greatest offsets
    for touch in touches:
        for first, lows, highs in boxes:
            if (offsets := _offsets(first, touch)) is not None:
                lows[:], highs[:] = map(min, lows, offsets), map(max, highs, offsets)
                break
        else:
            boxes.append((touch, [0] * len(touch.start), [0] * len(touch.start)))
    return [_widened(*each) for each in boxes]


def _offsets(first: Touch, other: Touch) -> list[int] | None:
    if replace(other, start=first.start) != first:
        return None
    gaps = [(index(b) - a).constant for a, b in zip(first.start, other.start, strict=True)]
    near = [each for each in gaps if each is not None and abs(each) <= _NEAR]
    return near if len(near) == len(gaps) else None


def _widened(touch: Touch, lows: list[int], highs: list[int]) -> Touch:
    start = tuple((index(each) + low).expr() for each, low in zip(touch.start, lows, strict=True))
    widths = enumerate(high - low + 1 for low, high in zip(lows, highs, strict=True))
    ranges = [Move(n, make.ONE, None, make.integer(width)) for n, width in widths if width > 1]
    moves = sorted([*touch.moves, *ranges], key=lambda x: (x.axis is None, x.dimension))
    return replace(touch, start=start, moves=tuple(moves))
