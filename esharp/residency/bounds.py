"""Which declared bounds a program may go past and still work, as old programs do."""

from __future__ import annotations

from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Shape, Symbol
from esharp.ir.expressions import Designator

_IN_OTHER_STORAGE = Attribute.DUMMY | Attribute.COMMON | Attribute.ALIAS


def is_unfenced(whole: Designator) -> bool:
    """Whether more of the same storage may lie around a variable or a component."""
    symbol = whole.parts[-1].symbol
    if symbol.shape not in (Shape.EXPLICIT, Shape.ASSUMED_SIZE) or symbol.has(Attribute.GENERATED):
        return False
    if symbol.has(Attribute.ALLOCATABLE | Attribute.POINTER | Attribute.VALUE):
        return False
    return len(whole.parts) > 1 or symbol.has(_IN_OTHER_STORAGE)


def may_be_passed(whole: Designator, axis: int) -> bool:
    """Past the end of a column comes the next column."""
    symbol = whole.parts[-1].symbol
    has_columns = symbol.shape is Shape.EXPLICIT
    has_columns |= symbol.has(Attribute.ALLOCATABLE | Attribute.CONTIGUOUS | Attribute.PARAMETER)
    has_columns &= not symbol.has(Attribute.GENERATED)
    return is_unfenced(whole) or (has_columns and axis < symbol.rank - 1)


def hides_its_size(dummy: Symbol) -> bool:
    """Old programs declare a(n, 1) for a dummy of any size."""
    last = dummy.dimensions[-1].upper
    return dummy.shape is Shape.EXPLICIT and last is not None and integer_value(last) == 1


def has_end(whole: Designator, axis: int) -> bool:
    symbol = whole.parts[-1].symbol
    return symbol.shape is not Shape.ASSUMED_SIZE or axis < symbol.rank - 1
