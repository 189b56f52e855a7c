"""Tells where an element that is held in a variable must not be stored back unless it has changed.

    subroutine clamp(a, n)
      ...
      if (a(i, j) < 0) a(i, j) = 0

A caller may pass a PARAMETER here if it has no negative element, and that lies in read-only memory.
A pointer or an associate name may lead there too.
"""

from __future__ import annotations

from esharp.elemental.loops.ordered.registers import differ
from esharp.ir.entities import Attribute
from esharp.ir.expressions import Designator, Expr
from esharp.ir.loops import Body, Step, Store, When
from esharp.ir.queries import INDIRECT

_NAMES_OTHER_MEMORY = Attribute.DUMMY | Attribute.POINTER | Attribute.ALIAS


def may_be_read_only(place: Designator, body: Body) -> bool:
    """`body`: steps that all run. One store to an array shows that the rest of it can take one."""
    indirect = [n for n, part in enumerate(place.parts) if part.symbol.has(INDIRECT)]
    last = indirect[-1] if indirect else 0  # the part that names its block of memory
    holder = place.parts[last].symbol
    if holder.has(Attribute.ALLOCATABLE) or not holder.has(_NAMES_OTHER_MEMORY):
        return False

    def is_in_block(target: Designator) -> bool:
        symbols = [part.symbol for part in target.parts[last:]]
        is_there = target.parts[:last] == place.parts[:last] and symbols[:1] == [holder]
        return is_there and not any(each.has(INDIRECT) for each in symbols[1:])

    return not any(isinstance(each, Store) and is_in_block(each.target) for each in body)


def stored_back(place: Designator, value: Expr, body: Body) -> Step:
    if may_be_read_only(place, body) and place.type.kind <= 8:
        return When(differ(place, value), (Store(place, value),))
    return Store(place, value)
