"""Tells which two names may stand for the same memory in a program that breaks the standard.

`analysis/overlap.py` answers that for a program that keeps it.
"""

from __future__ import annotations

from esharp.analysis.overlap import may_meet, selected, through_pointer
from esharp.analysis.visibility import procedure_scope
from esharp.ir.entities import Attribute, Category, Symbol, Type
from esharp.ir.expressions import Designator
from esharp.ir.queries import INDIRECT, is_built_in_place, is_simple_type


def may_be_associated(write: Designator, other: Designator) -> bool:
    """As when one array is passed for two dummies, or a module's array for one."""
    first, second = selected(write), selected(other)
    if may_meet(first, second):
        return False
    if first.root is second.root and not (through_pointer(first) or through_pointer(second)):
        return False
    return _may_stand_for(first, second) or _may_stand_for(second, first)


def are_neighbours(write: Designator, other: Designator) -> bool:
    """Whether a walk past the end of one may reach the other: in COMMON, or in a structure."""
    first, second = selected(write), selected(other)
    if any(part.symbol.has(INDIRECT) for each in (first, second) for part in each.parts[-1:]):
        return False
    in_common = first.root.has(Attribute.COMMON) and second.root.has(Attribute.COMMON)
    return (in_common or first.root is second.root) and not may_meet(first, second)


def _may_stand_for(name: Designator, other: Designator) -> bool:
    """Whether `name` borrows its memory, and could have it from `other`."""
    if not _is_borrowed(name):
        return False
    if _is_lone_scalar(name) or _is_lone_scalar(other):
        # A work array may hold data of any type, but a scalar is passed for its own.
        if _of_parts(name.type) != _of_parts(other.type):
            if is_simple_type(name.type) and is_simple_type(other.type):
                return False
        has_neighbours = _is_borrowed(other) or other.root.has(Attribute.COMMON)
        if not _is_lone_scalar(name) and not has_neighbours and len(other.parts) == 1:
            return False
    return through_pointer(name) or _is_borrowed(other) or _outlives(other.root, name.root)


def _of_parts(of: Type) -> Type:
    """Old code passes reals in pairs for complex numbers."""
    return Type(Category.REAL, of.kind) if of.category is Category.COMPLEX else of


def _is_borrowed(place: Designator) -> bool:
    root = place.root
    is_dummy = root.has(Attribute.DUMMY) and not root.has(Attribute.VALUE)
    return is_dummy or is_built_in_place(root) or through_pointer(place)


def _is_lone_scalar(place: Designator) -> bool:
    return is_simple_type(place.type) and not any(part.symbol.rank for part in place.parts)


def _outlives(variable: Symbol, dummy: Symbol) -> bool:
    """Whether the variable was there for a caller to pass."""
    if variable.owner is None or dummy.owner is None:
        return False
    home = procedure_scope(dummy.owner)
    if variable.has(Attribute.COMMON | Attribute.ALIAS) or not variable.owner.is_within(home):
        return True
    is_recursive = home.procedure is not None and home.procedure.is_recursive
    return variable.has(Attribute.SAVE) and (is_recursive or variable.has(Attribute.TARGET))
