"""Tells whether a call that has no interface agrees with a body, so that the two can be joined."""

from __future__ import annotations

from esharp.ir.entities import UNKNOWN, Attribute, Category, Procedure, Shape, Symbol
from esharp.ir.expressions import Call, Designator, Expr
from esharp.ir.queries import INDIRECT

CALLING_CONVENTION = Attribute.VALUE | Attribute.OPTIONAL | Attribute.POLYMORPHIC | INDIRECT


def fits(call: Call, body: Procedure) -> bool:
    """Whether a call with no interface passes what the body takes."""
    result = body.result or Symbol("", UNKNOWN)
    if body.is_elemental or len(call.arguments) != len(body.dummies):
        return False
    if call.type != result.type or result.rank or result.has(CALLING_CONVENTION):
        return False
    # The caller decides how long a string is that it gets back.
    is_string = result.type.category is Category.CHARACTER
    return not is_string and all(map(_takes, body.dummies, call.arguments))


def _takes(dummy: Symbol, actual: Expr | None) -> bool:
    if actual is None or dummy.has(CALLING_CONVENTION) or dummy.type != actual.type:
        return False
    if not dummy.rank:
        return not actual.rank
    is_element = isinstance(actual, Designator) and actual.parts[-1].symbol.rank > 0
    return dummy.shape in (Shape.EXPLICIT, Shape.ASSUMED_SIZE) and (actual.rank > 0 or is_element)
