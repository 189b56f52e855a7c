"""Tells where an element that is held in a variable must not be stored back unless it has changed.

    subroutine clamp(a, n)
      ...
      if (a(i, j) < 0) a(i, j) = 0

A caller may pass a PARAMETER here if it has no negative element, and that lies in read-only memory.
"""

from __future__ import annotations

from esharp.elemental.loops.ordered.registers import differ
from esharp.ir.entities import Attribute
from esharp.ir.expressions import Designator, Expr
from esharp.ir.loops import Body, Step, Store, When


def may_be_read_only(place: Designator, body: Body) -> bool:
    """`body`: steps that all run. One store to an array shows that the rest of it can take one."""
    if not place.root.has(Attribute.DUMMY):
        return False
    if any(part.symbol.has(Attribute.ALLOCATABLE) for part in place.parts):
        return False
    return not any(isinstance(each, Store) and each.target.root is place.root for each in body)


def stored_back(place: Designator, value: Expr, body: Body) -> Step:
    if may_be_read_only(place, body) and place.type.kind <= 8:
        return When(differ(place, value), (Store(place, value),))
    return Store(place, value)
