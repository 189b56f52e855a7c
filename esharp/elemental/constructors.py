"""Lowers array constructors, and structure constructors inside a kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from esharp.elemental.arrays import Array, Positions, length_of, positions_at, whole_array
from esharp.elemental.builder import Binding, Builder
from esharp.elemental.host_values import by_gfortran, named_constant
from esharp.ir import make
from esharp.ir.constants import constant_shape
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.expressions import (
    ArrayConstructor,
    Designator,
    Expr,
    ImpliedDo,
    Intrinsic,
    Literal,
    StructureConstructor,
)
from esharp.ir.indices import Index, index, narrowed, offset, product, trip_count
from esharp.ir.members import member
from esharp.ir.queries import INDIRECT, implied_dos, is_constant
from esharp.ir.walk import item_expressions, symbols_in
from esharp.reasons import Reason, Refusal
from esharp.records import frozen

Items = Sequence[Expr | ImpliedDo]


@frozen
class Progression:
    """The values of an index of an implied DO or a FORALL."""

    variable: Symbol
    start: Expr
    step: Expr
    count: Expr

    def value(self, position: Expr) -> Expr:
        return narrowed((index(position) - 1) * self.step + self.start, self.variable.type)


def progression(
    b: Builder, variable: Symbol, start: Expr, stop: Expr, step: Expr | None
) -> Progression:
    first, last = b.hold(b.scalar(start), "first"), b.hold(b.scalar(stop), "last")
    stride = b.hold(b.scalar(step), "step") if step else make.ONE
    return Progression(variable, first, stride, b.hold(trip_count(first, last, stride), "trips"))


def array(b: Builder, expr: ArrayConstructor) -> Array:
    loops = list(implied_dos(expr.items))
    is_text = expr.type.category is Category.CHARACTER
    if (is_text or not loops) and is_constant(expr) and (table := named_constant(b, expr)):
        return table
    length = _string_length(b, expr) if is_text else None
    if (is_text and not length) or not _is_regular(b, expr, loops):
        if calls := b.graph.impure_calls(expr):
            raise b.graph.impurity(calls[0].procedure)
        b.note(Reason.PARTLY_SERIAL, "gfortran builds its array constructor")
        return by_gfortran(b, expr)
    ranges = {id(x): progression(b, x.variable, x.start, x.stop, x.step) for x in loops}
    if loops and len(expr.items) == 1 and all(len(each.items) == 1 for each in loops):
        if isinstance(item := loops[-1].items[0], Expr) and not item.rank:
            return replace(_formula(b, expr, item, list(ranges.values())[::-1]), length=length)
    return _Filler(b, expr, ranges).filled(length)


def _string_length(b: Builder, expr: ArrayConstructor) -> Expr | None:
    """With no type-spec, all items have one length, so any item that shows it will do."""
    for item in () if expr.type_spec else expr.items:
        if isinstance(item, Literal):
            return make.integer(len(str(item.value)))
        if isinstance(item, Designator) and not b.graph.impure_calls(item):
            return length_of(item) if not b.names else None
    inner = item_expressions(expr.items)
    is_single = any(isinstance(e, Intrinsic) and e.name in ("char", "achar") for e in inner)
    return make.ONE if is_single and not expr.type_spec else None


def _is_regular(b: Builder, expr: ArrayConstructor, loops: list[ImpliedDo]) -> bool:
    """Whether each trip of each implied DO gives as many elements as the others."""
    counters = {loop.variable for loop in loops}
    for loop in loops:
        bounds = [each for each in (loop.start, loop.stop, loop.step) if each]
        calls = b.graph.impure_calls(*item_expressions(loop.items))
        has_effect = not all(b.graph.may_be_in_a_loop(each.procedure) for each in calls)
        if has_effect or counters & symbols_in(*bounds):
            return False
        if any(constant_shape(each) is None for each in loop.items if isinstance(each, Expr)):
            return False
    return True


def _formula(b: Builder, expr: Expr, item: Expr, ranges: list[Progression]) -> Array:
    names: Mapping[Symbol, Binding] = b.names
    counts = [each.count for each in ranges]

    def at(positions: Positions) -> Expr:
        trips = positions_at((index(positions[0]) - 1).expr(), counts)
        values = {each.variable: each.value(n) for each, n in zip(ranges, trips, strict=True)}
        with b.binding({**names, **values}):
            return make.convert(b.scalar(item), expr.type)

    return Array(expr.type, (product(counts).expr(),), at, is_costly=True)


class _Filler:
    def __init__(self, b: Builder, expr: ArrayConstructor, ranges: dict[int, Progression]) -> None:
        self._b, self._expr, self._ranges = b, expr, ranges
        arrays = (item for item in expr.items if isinstance(item, Expr) and item.rank)
        self._arrays = {id(item): b.array(item) for item in arrays}

    def filled(self, length: Expr | None) -> Array:
        size = self._size(self._expr.items).expr()
        result = self._b.temporary("items", self._expr.type, [size], length)
        self._fill(result, self._expr.items, index(0))
        return result

    def _size(self, items: Items) -> Index:
        size = index(0)
        for item in items:
            if isinstance(item, ImpliedDo):
                size += self._size(item.items) * self._ranges[id(item)].count
            elif id(item) in self._arrays:
                size += product(self._arrays[id(item)].extents)
            else:
                size += product(constant_shape(item) or ())
        return size

    def _fill(self, result: Array, items: Items, before: Index) -> None:
        for item in items:
            if isinstance(item, ImpliedDo):
                self._repeat(result, item, before)
            elif item.rank:
                values = self._arrays.get(id(item)) or self._b.array(item)
                self._b.copy(_run_of(result, before, values.extents), values)
            else:
                self._b.store(result.place([(before + 1).expr()]), self._b.scalar(item))
            before += self._size([item])

    def _repeat(self, result: Array, loop: ImpliedDo, before: Index) -> None:
        trips, size = self._ranges[id(loop)], self._size(loop.items)

        def trip(at: Positions) -> None:
            with self._b.binding({loop.variable: trips.value(at[0])}):
                self._fill(result, loop.items, before + size * (index(at[0]) - 1))

        self._b.loop([trips.count], trip)


def _run_of(vector: Array, before: Index, extents: Sequence[Expr]) -> Array:
    return vector.mapped(extents, lambda at: [(before + offset(at, extents) + 1).expr()])


def structure(b: Builder, expr: StructureConstructor) -> Designator:
    assert expr.type.derived is not None
    result = b.variable(expr.type.derived.name, expr.type)
    for part, value in zip(expr.type.derived.components, expr.values, strict=True):
        set_component(b, make.component(result, part), value or part.initial)
    return result


def set_component(b: Builder, place: Designator, value: Expr | None) -> None:
    """With no value, it takes the defaults of its own type."""
    symbol = place.parts[-1].symbol
    if symbol.has(INDIRECT):
        reason = Reason.POINTER if symbol.has(Attribute.POINTER) else Reason.ALLOCATABLE
        raise Refusal(reason, f"it makes a structure with the {reason.value} {symbol.name}")
    if value is None:
        set_defaults(b, whole_array(place) if place.rank else place)
    elif place.rank:
        b.copy(whole_array(place), b.array(value))
    else:
        b.store(place, b.scalar(value))


def set_defaults(b: Builder, target: Designator | Array) -> None:
    if target.type.derived is None:
        return
    if isinstance(target, Array):
        space = b.space(target.extents, lambda at: set_defaults(b, target.place(at)))
        if space.body:
            b.emit_space(space)
        return
    for part in target.type.derived.components:
        set_component(b, member(target, target.type.derived, part), part.initial)
