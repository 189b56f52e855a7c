"""Stores an object that exists only as formulas to a real variable, component by component.

A component that would get its own value again is left alone. An array that the formulas read is
updated in place, as by an ordinary array assignment, so it must keep its shape. Any other is
reallocated if need be. For `u = u + dt * v`, all that remains may be

    parallel $i = 1:size(u%data)
      u%data($i) = u%data($i) + (dt * v%data($i))
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial

from esharp.analysis.overlap import Access, accesses, may_meet
from esharp.elemental.arrays import Array, whole_array
from esharp.elemental.assignments import store_array
from esharp.elemental.builder import Builder
from esharp.elemental.inlining.assumptions import assume, compared
from esharp.elemental.inlining.eligibility import why_type_stays
from esharp.elemental.inlining.lazy_arrays import Elements, as_operand
from esharp.elemental.inlining.variables import Kept, Missing, Value, cannot, opened, type_of
from esharp.ir import make
from esharp.ir.constants import constant_shape
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.existence import has_storage
from esharp.ir.expressions import Designator, Expr
from esharp.ir.loops import Declare, Point, Reallocate, Step, When
from esharp.ir.queries import INDIRECT, is_simple_type
from esharp.ir.walk import all_steps, symbols_in
from esharp.reasons import Reason, Refusal
from esharp.records import mutable

_MOST_COPIED_BY_HOST = 64  # elements


@mutable
class _Change:
    place: Designator
    value: Array | Expr | Missing  # for a pointer, the pointer that it is to copy
    if_allocated: Expr = make.TRUE  # unless it holds, the source has no storage

    @property
    def symbol(self) -> Symbol:
        return self.place.parts[-1].symbol

    @property
    def is_large(self) -> bool:
        if not isinstance(self.value, Array) or not is_simple_type(self.place.type):
            return False
        shape = constant_shape(self.place)
        return shape is None or math.prod(shape) > _MOST_COPIED_BY_HOST


def stored_object(b: Builder, value: Value) -> Designator:
    """A variable that holds the object."""
    of = type_of(value)
    assert of.derived is not None
    b.emit(Declare(symbol := make.generated(of.derived.name, of)))
    store_object(b, make.variable(symbol), value)
    return make.variable(symbol)


def store_object(b: Builder, target: Designator, value: Value) -> None:
    if why := why_type_stays(target.type):
        raise Refusal(Reason.OBJECT_ORIENTED, why)
    # Pointers come last, since the formulas may follow them.
    changes = sorted(
        _changes(b, target, value), key=lambda x: (x.symbol.has(Attribute.POINTER), not x.is_large)
    )
    reads = [_reads(b, each) for each in changes]
    is_read = [any(may_meet(x.place, y.place) for each in reads for y in each) for x in changes]
    is_users = not target.root.has(Attribute.GENERATED)
    for change, stays in zip(changes, is_read, strict=True) if is_users else ():
        _assume_fit(b, change, keeps_shape=stays)
    for position, (change, own) in enumerate(zip(changes, reads, strict=True)):
        if change.is_large:  # its own assignment takes a temporary if it needs one
            values = (each.place for each in own if not each.reads_bounds_only)
            if any(may_meet(each.place, x) for x in values for each in changes[:position]):
                _save(b, change)
        elif is_users and not _copies_its_like(change, len(target.parts)):
            with _without_overlap(b):
                _save(b, change)
    for change, stays in zip(changes, is_read, strict=True):
        with nullcontext() if change.is_large else _without_overlap(b):
            b.when(change.if_allocated, partial(_store, b, change, keeps_shape=stays))


@contextmanager
def _without_overlap(b: Builder) -> Iterator[None]:
    """Small components are read before the first store, and stored after the last large one."""
    start = len(b.steps)
    yield
    b.untested.update(all_steps(b.steps[start:]))


def _changes(b: Builder, place: Designator, value: Value) -> Iterator[_Change]:
    for symbol, each in opened(value).components.items():
        part = make.component(place, symbol)
        if each is Missing.UNSET or each == Kept(part):
            continue
        if symbol.type.derived and not symbol.rank and not symbol.has(INDIRECT):
            yield from _changes(b, part, each)
        elif isinstance(each, Kept):
            yield _copy(b, part, each.place)
        elif isinstance(each, Array):
            is_set = _is_set(each)
            if is_set or symbol.has(Attribute.ALLOCATABLE):
                yield _Change(part, as_operand(b, each, is_set))
        else:
            assert isinstance(each, Expr | Missing)
            yield _Change(part, each)


def _is_set(array: Array) -> bool:
    return not isinstance(array.at, Elements) or array.at.filled != ()


def _copy(b: Builder, place: Designator, source: Designator) -> _Change:
    symbol = place.parts[-1].symbol
    if symbol.has(Attribute.POINTER):
        return _Change(place, source)
    if symbol.has(Attribute.POLYMORPHIC) or (symbol.rank and symbol.has(Attribute.DEFERRED_LENGTH)):
        raise cannot(f"the component {symbol.name} would have to be copied")
    change = _Change(place, whole_array(source) if symbol.rank else source)
    last = source.parts[-1]
    may_lack = last.symbol.has(Attribute.ALLOCATABLE) and not last.subscripts
    if symbol.has(Attribute.ALLOCATABLE) and may_lack and has_storage(source) not in b.conditions:
        change.if_allocated = has_storage(source)
    return change


def _copies_its_like(change: _Change, start: int) -> bool:
    """No store to the target can spoil the same component of another such object."""
    value = change.value
    source = value.stored if isinstance(value, Array) else value
    if not isinstance(source, Designator) or source.parts[-1].subscripts:
        return False
    route = [each.symbol for each in change.place.parts[start:]]
    return [each.symbol for each in source.parts[-len(route) :]] == route


def _reads(b: Builder, change: _Change) -> list[Access]:
    value = change.value
    trial: list[Step] = [When(change.if_allocated, ())]
    if isinstance(value, Array):
        trial.append(b.space(value.extents, lambda at: b.emit(When(value.at(at), ()))))
        trial += (When(each, ()) for each in value.lowers)
    elif isinstance(value, Expr) and not change.symbol.has(Attribute.POINTER):
        trial.append(When(value, ()))
    return accesses(trial, b.graph)


def _assume_fit(b: Builder, change: _Change, *, keeps_shape: bool) -> None:
    """Steps neither free a component nor change its bounds alone. The user's statement can."""
    if not change.symbol.has(Attribute.ALLOCATABLE):
        return
    value, name = change.value, change.symbol.name
    is_allocated = has_storage(change.place)
    is_free = make.negated(is_allocated)
    if isinstance(value, Missing):
        assume(b, is_free, f"{name} is allocated")
        return
    if change.if_allocated != make.TRUE:
        assume(b, make.any_of([change.if_allocated, is_free]), f"{name} is allocated")
    if keeps_shape:
        assume(b, is_allocated, f"{name} is allocated")
    if isinstance(value, Array):
        now = whole_array(change.place)
        pairs = [*zip(now.lowers, value.lowers, strict=True)]
        pairs += zip(now.extents, value.extents, strict=True) if keeps_shape else ()
        fits = make.all_of(compared(ours, "==", theirs) for ours, theirs in pairs)
        if fits != make.TRUE:
            test = fits if keeps_shape else make.any_of([is_free, fits])
            assume(b, test, f"{name} keeps its bounds")


def _save(b: Builder, change: _Change) -> None:
    """Its value is read now, before a store can change that."""
    value, name = change.value, change.symbol.name
    if isinstance(value, Missing):
        return
    if change.if_allocated != make.TRUE or change.symbol.has(Attribute.POINTER):
        raise cannot(f"{name} may take its value from another component of the target")
    if isinstance(value, Array) and _is_set(value):
        copy = b.temporary(name, value.type, value.extents, value.length)
        _fill(b, change, copy, value)
        change.value = replace(copy, lowers=value.lowers)
    elif isinstance(value, Expr) and not _is_ours(value):
        change.value = b.let(name, value)


def _is_ours(value: Expr) -> bool:
    return all(each.has(Attribute.GENERATED | Attribute.PARAMETER) for each in symbols_in(value))


def _fill(b: Builder, change: _Change, target: Array, value: Array) -> None:
    b.loop(
        value.extents,
        lambda at: b.store(target.place(at), value.at(at)),
        in_order=not change.is_large,
    )


def _store(b: Builder, change: _Change, *, keeps_shape: bool) -> None:
    place, value = change.place, change.value
    if change.symbol.has(Attribute.POINTER):
        b.emit(Point(place, value if isinstance(value, Designator) else None))
    elif isinstance(value, Expr):
        b.store(place, value)
    elif isinstance(value, Array):
        if change.symbol.has(Attribute.ALLOCATABLE) and not keeps_shape:
            b.emit(Reallocate(place, value.lowers, value.extents))
        if keeps_shape and change.is_large and _is_set(value):
            store_array(b, place, value)
        elif _is_set(value):
            _fill(b, change, whole_array(place), value)
