"""Gives the variables of an inlined call their first values.

A dummy takes that of its argument, with the bounds that it declares. A local or a result has its
defaults, and is otherwise unset. A structure constructor makes its object in the same way.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from graphlib import TopologicalSorter

from esharp.analysis.effects import own_variables
from esharp.elemental.arrays import Array
from esharp.elemental.inlining.assumptions import assume
from esharp.elemental.inlining.eligibility import (
    is_null,
    why_type_stays,
)
from esharp.elemental.inlining.frames import Frame
from esharp.elemental.inlining.lazy_arrays import unset
from esharp.elemental.inlining.variables import (
    Kept,
    Missing,
    Structure,
    Value,
    as_array,
    as_type,
    assigned,
    cannot,
    held,
    type_of,
)
from esharp.ir import make
from esharp.ir.entities import Attribute, Scope, Shape, Symbol, Type
from esharp.ir.existence import has_storage
from esharp.ir.expressions import Designator, Expr, StructureConstructor
from esharp.ir.indices import same, trip_count
from esharp.ir.queries import INDIRECT, is_polymorphic, is_simple_type, is_whole_array
from esharp.ir.walk import declared_sizes, symbols_in


class Declarations(Frame):
    def declare(self, first: Sequence[Symbol], scope: Scope, given: dict[Symbol, Value]) -> None:
        """The bounds of one array may ask for those of another."""
        symbols = list(dict.fromkeys([*first, *own_variables(scope)]))
        read = {each: symbols_in(*declared_sizes(each)) - {each} for each in symbols}
        needs = {each: [other for other in symbols if other in read[each]] for each in symbols}
        for each in TopologicalSorter(needs).static_order():
            self.values[each] = (
                self._received(each, given[each]) if each in given else self._new(each)
            )

    def bounds(self, bounds: Sequence[tuple[Expr | None, Expr | None]]) -> list[tuple[Expr, ...]]:
        """The lower bounds, and the extents."""
        lowers = tuple(self.integer(lower) if lower else make.ONE for lower, _ in bounds)
        uppers = (self.integer(upper) if upper else make.ZERO for _, upper in bounds)
        return [lowers, tuple(trip_count(x, y, 1) for x, y in zip(lowers, uppers, strict=True))]

    def _new(self, symbol: Symbol) -> Value:
        """A variable or a component as it comes into being."""
        initial = symbol.initial
        if symbol.has(Attribute.POINTER):
            if initial and not is_null(initial):
                raise cannot(f"the pointer {symbol.name} starts with a target")
            return Missing.NO_STORAGE if initial else Missing.UNSET
        if symbol.has(Attribute.ALLOCATABLE):
            return Missing.NO_STORAGE
        value: Value = Missing.UNSET
        if symbol.rank and is_simple_type(symbol.type):
            bounds = self.bounds([(each.lower, each.upper) for each in symbol.dimensions])
            value = unset(self.b, symbol.type, *bounds)
        elif symbol.type.derived and not initial:
            if symbol.rank:
                raise cannot(f"{symbol.name} is an array of structures")
            value = self._new_object(symbol.type)
        if initial:
            return assigned(self.b, symbol, value, self.value(initial), reallocates=False)
        return value

    def _new_object(self, of: Type) -> Structure:
        assert of.derived is not None
        if why := why_type_stays(of):
            raise cannot(why)
        return Structure(of, {each: self._new(each) for each in of.derived.components})

    def constructed(self, expr: StructureConstructor) -> Value:
        whole = self._new_object(expr.type)
        values = dict(whole.components)
        for symbol, each in zip(whole.components, expr.values, strict=True):
            if each and symbol.has(Attribute.POINTER):
                values[symbol] = self.pointing_at(each)
            elif each:
                new = self.right_side(each)
                if isinstance(new, Kept) and new.place.parts[-1].symbol.has(Attribute.ALLOCATABLE):
                    source = make.whole(new.place.parts)
                    assume(self.b, has_storage(source), f"{symbol.name} is given storage")
                is_new = symbol.has(Attribute.ALLOCATABLE)
                values[symbol] = assigned(self.b, symbol, values[symbol], new, reallocates=is_new)
        return replace(whole, components=values)

    def _received(self, dummy: Symbol, actual: Value) -> Value:
        b = self.b
        if actual is Missing.ABSENT or dummy.has(Attribute.ALLOCATABLE):
            return actual
        if dummy.has(Attribute.OPTIONAL):
            # An argument that has no storage counts as absent.
            if actual is Missing.NO_STORAGE:
                return Missing.ABSENT
            if isinstance(actual, Kept) and actual.place.parts[-1].symbol.has(INDIRECT):
                assume(b, has_storage(make.whole(actual.place.parts)), f"{dummy.name} is present")
            elif isinstance(actual, Designator) and actual.parts[-1].symbol.has(INDIRECT):
                assume(b, has_storage(make.whole(actual.parts)), f"{dummy.name} is present")
        if dummy.rank:
            return self._as_declared(dummy, as_array(b, actual, dummy.name))
        if dummy.type.derived and not isinstance(actual, Missing):
            return actual if dummy.has(Attribute.POLYMORPHIC) else as_type(actual, dummy.type)
        if isinstance(actual, Kept) and is_simple_type(dummy.type):
            actual = b.scalar(actual.place)
        return held(b, dummy, actual) if isinstance(actual, Expr) else actual

    def _as_declared(self, dummy: Symbol, actual: Array) -> Array:
        if actual.rank != dummy.rank or actual.type != dummy.type:
            raise cannot(f"{dummy.name} has another rank or type than its argument")
        lowers, extents = self.bounds([(each.lower, each.upper) for each in dummy.dimensions])
        if dummy.shape is Shape.ASSUMED_SHAPE:
            return replace(actual, lowers=lowers)
        # Elements are associated in order, so that each column must be as long as the argument's.
        if not all(map(same, extents[:-1], actual.extents)):
            raise cannot(f"{dummy.name} may reshape its argument")
        return replace(actual, lowers=lowers, extents=extents)

    def reset(self, dummy: Symbol) -> None:
        """As INTENT(OUT) does."""
        value = self.values[dummy]
        if value is Missing.ABSENT:
            return
        if isinstance(value, Kept) and is_polymorphic(value.place):
            raise cannot(f"the type of {dummy.name} is not known")
        if dummy.has(Attribute.ALLOCATABLE):
            self.values[dummy] = Missing.NO_STORAGE
        elif dummy.type.derived:
            self.values[dummy] = self._new_object(type_of(value))

    def right_side(self, expr: Expr) -> Value:
        value = self.value(expr)
        if isinstance(value, Array) and not is_whole_array(expr):
            return replace(value, lowers=())
        return value

    def pointing_at(self, target: Expr) -> Value:
        """Only a copy of another object's pointer can be followed."""
        if is_null(target):
            return Missing.NO_STORAGE
        is_pointer = isinstance(target, Designator) and target.parts[-1].symbol.has(
            Attribute.POINTER
        )
        value = self.whole(target) if isinstance(target, Designator) and is_pointer else None
        if value is None:
            raise cannot("a function that it calls gives a pointer a new target")
        return value
