"""Joins an object to the components that an inlined procedure names in it.

The procedure sees the object as the type of its dummy, which may be an ancestor or an extension of
the type that the caller declared. Each component must still have one designator, or two names for
it would not be seen to overlap. For `class(shape) :: s` and `type(disc) :: d`, where `disc` extends
`shape`, they are

    s%centre    s%<disc>%radius    d%shape%centre    d%radius

`<disc>` is a *view*: a part that stands for the same object, taken as that type. Only kernels can
follow one, since the host would need a SELECT TYPE, and perhaps a type that it cannot name.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from esharp.ir.entities import Attribute, DerivedType, Symbol
from esharp.ir.expressions import Designator, Part


def as_type(place: Designator, wanted: DerivedType) -> Designator:
    """The object, or the part of it, that has just this type."""
    parts = _leading_to(place, wanted)
    if parts[-1].symbol.has(Attribute.POLYMORPHIC):
        parts = (*parts, Part(wanted.view))
    return Designator(parts[-1].symbol.type, place.rank, parts)


def joined(place: Designator, seen_as: DerivedType | None, rest: Sequence[Part]) -> Designator:
    """`rest` are components of `seen_as`. The caller mends the rank if they have one."""
    if not rest:
        return replace(place, span=None)
    if seen_as is None:  # a part of a complex number
        return Designator(rest[-1].symbol.type, place.rank, (*place.parts, *rest))
    if seen_as.parent and rest[0].symbol is seen_as.components[0]:
        parent = seen_as.parent
        return joined(place, parent, rest[1:]) if rest[1:] else as_type(place, parent)
    return Designator(rest[-1].symbol.type, place.rank, (*_leading_to(place, seen_as), *rest))


def member(place: Designator, seen_as: DerivedType, component: Symbol) -> Designator:
    return replace(joined(place, seen_as, [Part(component)]), rank=component.rank or place.rank)


def _leading_to(place: Designator, wanted: DerivedType) -> tuple[Part, ...]:
    """The parts after which the components that `wanted` itself declares may follow."""
    parts = place.parts[:-1] if place.parts[-1].symbol.has(Attribute.VIEW) else place.parts
    declared = parts[-1].symbol.type.derived
    if declared is None or declared is wanted:
        return parts
    if wanted in (line := declared.ancestry()):
        return (*parts, *(Part(each.components[0]) for each in line[: line.index(wanted)]))
    # Two definitions of a SEQUENCE type are not related, and need no view.
    return (*parts, Part(wanted.view)) if declared in wanted.ancestry() else parts
