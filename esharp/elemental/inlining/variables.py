"""What the variables of an inlined procedure hold, and how assignment changes that.

Values never change, so a copy of one costs nothing. A statement gives its variable a new value.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum

from esharp.elemental.arrays import Array
from esharp.elemental.builder import Builder
from esharp.elemental.inlining.assumptions import assume, compared
from esharp.elemental.inlining.lazy_arrays import overwritten, shared
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Symbol, Type
from esharp.ir.existence import has_storage
from esharp.ir.expressions import Designator, Expr, Literal
from esharp.ir.indices import same
from esharp.ir.queries import INDIRECT, is_polymorphic, is_simple_type, owned_components
from esharp.reasons import Reason, Refusal
from esharp.records import frozen


@frozen
class Kept:
    """All that a real variable holds as the site starts, be that no storage."""

    place: Designator


@frozen
class Structure:
    """An object that exists only as the values of its components."""

    type: Type
    components: Mapping[Symbol, Value]


class Missing(Enum):
    UNSET = "is not set"
    NO_STORAGE = "is not allocated"  # or is a null pointer
    ABSENT = "is absent"


# An Expr is a number or a logical. An Array has its lower bounds, and its `at` is an `Elements`.
Value = Kept | Structure | Array | Expr | Missing


def cannot(message: str) -> Refusal:
    return Refusal(Reason.UNSUPPORTED, message)


def type_of(value: Value) -> Type:
    assert not isinstance(value, Missing)
    return value.place.type if isinstance(value, Kept) else value.type


def opened(value: Value) -> Structure:
    """An object as its components. Of a polymorphic one, those of its declared type."""
    if isinstance(value, Structure):
        return value
    if not isinstance(value, Kept) or value.place.type.derived is None:
        raise cannot("a function that it calls uses an object that does not exist")
    place, derived = value.place, value.place.type.derived
    if not derived.is_complete:
        raise cannot(f"a component of type {derived.name} is not understood")
    return Structure(place.type, {x: Kept(make.component(place, x)) for x in derived.components})


def parents_between(of: Type, ancestor: Type) -> list[Symbol]:
    """The parent components that lead from a type to one that it extends."""
    path = []
    while of != ancestor and of.derived and of.derived.is_extension:
        path.append(of.derived.components[0])
        of = path[-1].type
    if of != ancestor:
        raise cannot("the site cannot name what an extension adds to a polymorphic object")
    return path


def as_type(value: Value, of: Type) -> Value:
    """The part of an object that a variable of this type sees, if that is not polymorphic."""
    for parent in parents_between(type_of(value), of):
        value = opened(value).components[parent]
    return opened(value) if isinstance(value, Kept) and is_polymorphic(value.place) else value


def with_component(whole: Value, path: Sequence[Symbol], value: Value) -> Value:
    if not path:
        return value
    structure, (first, *rest) = opened(whole), path
    if rest and (first.has(INDIRECT) or first.rank):
        raise cannot(f"a function that it calls stores to a part of {first.name}")
    inner = with_component(structure.components[first], rest, value)
    return replace(structure, components={**structure.components, first: inner})


def as_array(b: Builder, value: Value, name: str) -> Array:
    if isinstance(value, Kept):
        value = b.array(value.place)
    if not isinstance(value, Array):
        why = value.value if isinstance(value, Missing) else "is no array"
        raise cannot(f"{name} {why} where it is used")
    return shared(b, value, value.type) if value.rank else value


def held(b: Builder, symbol: Symbol, value: Expr) -> Expr:
    """An integer stays in view, as a DIM or a shift. gfortran must fold no other constant."""
    value = make.convert(value, symbol.type)
    if symbol.type.category is Category.INTEGER and integer_value(value) != 0:
        return b.hold(value, symbol.name)
    is_known = isinstance(value, Literal) and symbol.type.category is Category.LOGICAL
    return value if is_known else b.let(symbol.name, value)


def assigned(b: Builder, symbol: Symbol, old: Value, new: Value, *, reallocates: bool) -> Value:
    """The value of a variable after an intrinsic assignment to all of it."""
    if isinstance(new, Missing):
        raise cannot(f"what is assigned to {symbol.name} {new.value}")
    if symbol.has(Attribute.POINTER | Attribute.POLYMORPHIC):
        raise cannot(f"a function that it calls assigns to {symbol.name}, which may be any object")
    _check_intrinsic_copy(symbol.type)
    if symbol.type.derived and not symbol.rank and not symbol.has(INDIRECT):
        return as_type(new, symbol.type)
    if isinstance(new, Kept) and _becomes_a_copy(symbol, old, new, reallocates):
        if symbol.has(Attribute.ALLOCATABLE):
            assume(b, has_storage(new.place), f"{symbol.name} is allocated")
        return new
    if symbol.type.category is Category.CHARACTER and not symbol.rank and isinstance(new, Kept):
        return _string(b, symbol, new.place, reallocates)
    if not is_simple_type(symbol.type) or (symbol.has(INDIRECT) and not symbol.rank):
        raise cannot(f"a function that it calls computes the component {symbol.name}")
    if isinstance(new, Kept):
        new = as_array(b, new, symbol.name) if new.place.rank else b.scalar(new.place)
    if not symbol.rank:
        assert isinstance(new, Expr)
        return held(b, symbol, new)
    if isinstance(new, Expr):
        scalar = held(b, symbol, new)
        new = Array(symbol.type, (), lambda _: scalar)
    assert isinstance(new, Array)
    if reallocates and new.rank:
        return _reallocated(b, symbol, old, shared(b, new, symbol.type))
    before = as_array(b, old, symbol.name)
    b.note_conforming(before.extents, new.extents)
    return overwritten(b, before, new)


def _check_intrinsic_copy(of: Type) -> None:
    for each in owned_components(of.derived):
        if each.type.derived and each.type.derived.has_bound_assignment:
            message = f"a copy of the component {each.name} would call its defined assignment"
            raise Refusal(Reason.OBJECT_ORIENTED, message)


def _becomes_a_copy(symbol: Symbol, old: Value, new: Kept, reallocates: bool) -> bool:
    """Whether it is the same component of another object, and ends with the bounds of that."""
    if new.place.parts[-1].symbol is not symbol or new.place.parts[-1].subscripts:
        return False
    if not symbol.has(Attribute.ALLOCATABLE) or old == new:
        return True
    return reallocates and (old is Missing.NO_STORAGE or not symbol.rank)


def _string(b: Builder, symbol: Symbol, place: Designator, reallocates: bool) -> Value:
    if place.parts[-1].symbol.has(INDIRECT) and not place.parts[-1].subscripts:
        assume(b, has_storage(place), f"{place.parts[-1].symbol.name} has storage")
    if place.type != symbol.type or symbol.has(Attribute.ALLOCATABLE) != reallocates:
        raise cannot(f"a function that it calls converts the string {symbol.name}")
    if symbol.has(Attribute.DEFERRED_LENGTH):
        return Kept(place)
    if (length := integer_value(symbol.length)) is None:
        raise cannot(f"a function that it calls assigns to the string {symbol.name}")
    return Kept(
        b.declare(make.generated(symbol.name, symbol.type, (), make.integer(length)), place)
    )


def _reallocated(b: Builder, symbol: Symbol, old: Value, new: Array) -> Array:
    """It keeps its lower bounds if it has the new shape already."""
    lowers = new.lowers or (make.ONE,) * new.rank
    if isinstance(old, Missing):
        return replace(new, lowers=lowers)
    before = as_array(b, old, symbol.name)
    tests = [compared(x, "==", y) for x, y in zip(before.extents, new.extents, strict=True)]
    if isinstance(old, Kept) and has_storage(old.place) not in b.conditions:
        tests.append(has_storage(old.place))
    stays = make.all_of(tests)

    def lower(ours: Expr, theirs: Expr) -> Expr:
        if stays == make.TRUE or same(ours, theirs):
            return ours if stays == make.TRUE else theirs
        return b.hold(make.merge(ours, theirs, stays), "lower")

    return replace(new, lowers=tuple(map(lower, before.lowers, lowers)))
