"""Finds where a vast array of constant size is allocated, and at once set to zero.

gfortran makes one calloc of the two statements. The pages that the program never uses then take no
memory. They would if a kernel wrote to them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute
from esharp.ir.expressions import Designator, Expr, Intrinsic, Literal
from esharp.ir.queries import is_simple_type
from esharp.ir.statements import Allocate, Assignment, Statement
from esharp.ir.walk import children

_VAST_BYTES = 32 << 20


def zeroed_when_allocated(body: Sequence[Statement]) -> Iterator[Statement]:
    fresh: list[tuple[object, ...]] = []
    for statement in body:
        if isinstance(statement, Allocate):
            fresh += (_path(each) for each in statement.handles if _is_vast(each, statement))
        elif fresh and isinstance(statement, Assignment) and _stores_zeros(statement):
            if isinstance(statement.target, Designator) and _path(statement.target) in fresh:
                yield statement
        else:
            fresh = []


def _path(place: Designator) -> tuple[object, ...]:
    return tuple(part.symbol for part in place.parts)


def _is_vast(array: Designator, allocation: Allocate) -> bool:
    """We are not told which bounds are this array's, so it is given the largest."""
    bounds = [integer_value(each) for each in allocation.expressions]
    largest = sorted((abs(each) for each in bounds if each is not None), reverse=True)
    if None in bounds or not is_simple_type(array.type):
        return False
    return math.prod(largest[: array.parts[-1].symbol.rank]) * array.type.kind >= _VAST_BYTES


def _stores_zeros(statement: Assignment) -> bool:
    target = statement.target
    if statement.defined or not isinstance(target, Designator):
        return False
    return not children(target) and _is_zero(statement.value)


def _is_zero(value: Expr) -> bool:
    if isinstance(value, Intrinsic) and value.name in ("cmplx", "real", "dble"):
        return all(map(_is_zero, children(value)))
    if isinstance(value, Designator) and not value.rank and value.root.has(Attribute.PARAMETER):
        return value.root.initial is not None and _is_zero(value.root.initial)
    return isinstance(value, Literal) and is_simple_type(value.type) and float(value.value) == 0
