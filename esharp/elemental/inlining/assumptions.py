"""Lets the interpreter take for granted what only the running program knows.

Each assumption becomes a test that the host makes before the site. If one fails, the user's own
statement runs, and calls the functions.
"""

from __future__ import annotations

from esharp.elemental.builder import Builder
from esharp.ir import make
from esharp.ir.constants import known_truth
from esharp.ir.entities import INDEX, Attribute
from esharp.ir.expressions import Binary, Expr
from esharp.ir.indices import index
from esharp.ir.queries import scalar_symbol
from esharp.ir.walk import has_at_most, symbols_in, with_children
from esharp.reasons import Reason, Refusal

_MOST_NODES = 400


def assume(b: Builder, condition: Expr, what: str) -> None:
    """`what` ends the sentence "the site cannot test beforehand whether ..."."""
    if known_truth(condition):
        return
    refusal = Refusal(Reason.UNSUPPORTED, f"the site cannot test beforehand whether {what}")
    if b.steps is not b.opening_steps or b.is_wanted != make.TRUE:
        raise refusal

    def spelt_out(expr: Expr) -> Expr:
        symbol = scalar_symbol(expr)
        value = b.let_values.get(symbol) if symbol else None
        whole = with_children(expr, spelt_out) if value is None else spelt_out(value)
        if not has_at_most(whole, _MOST_NODES):
            raise refusal
        return whole

    test = spelt_out(condition)
    if known_truth(test) is False or any(x.has(Attribute.GENERATED) for x in symbols_in(test)):
        raise refusal
    b.conditions[test] = None


def compared(left: Expr, operator: str, right: Expr) -> Expr:
    """Of integers, with `==` or `<=`. A constant if their difference is one."""
    gap = (index(right) - left).constant
    if gap is None:
        return make.compare(left, operator, right)
    return make.TRUE if gap == 0 or (gap > 0 and operator == "<=") else make.FALSE


def at_most(b: Builder, left: Expr, right: Expr) -> Expr:
    """The test `left <= right`, or its answer if that follows from one assumption."""
    slack = index(right) - left
    for each in b.conditions if slack.constant is None else ():
        if isinstance(each, Binary) and each.operator == "<=" and each.left.type == INDEX:
            known = index(each.right) - each.left
            if (more := (slack - known).constant) is not None and more >= 0:
                return make.TRUE
            if (total := (slack + known).constant) is not None and total < 0:
                return make.FALSE
    return compared(left, "<=", right)
