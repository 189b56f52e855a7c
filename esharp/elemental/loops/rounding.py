"""Tells whether two passes over the same trips must come to the same bits under `--fp fast`.

One pass may fuse `a * b + c`, or take `exp` from the vector library, where the other does not. That
matters if the first makes room for what the second stores.
"""

from __future__ import annotations

from esharp.ir.constants import integer_value
from esharp.ir.entities import Category
from esharp.ir.expressions import Binary, Call, Expr, Intrinsic, Unary
from esharp.ir.loops import Accumulate, Body
from esharp.ir.queries import MATHEMATICAL, is_floating
from esharp.ir.walk import all_expressions, all_steps, with_children


def unfused(expr: Expr) -> Expr:
    expr = with_children(expr, unfused)
    return Unary(expr.type, 0, "()", expr) if _is_real(expr, "*", "/", "**") else expr


def rounds_alike(body: Body, *, is_unfused: bool = False) -> bool:
    sums = (x for x in all_steps(body) if isinstance(x, Accumulate) and is_floating(x.symbol.type))
    nodes = list(all_expressions(body))
    if any(sums) or any(map(_may_differ, nodes)):
        return False
    has_product = any(_is_real(each, "*", "/", "**") for each in nodes)
    return is_unfused or not (has_product and any(_is_real(each, "+", "-") for each in nodes))


def _is_real(expr: Expr, *operators: str) -> bool:
    return isinstance(expr, Binary) and expr.operator in operators and is_floating(expr.type)


def _may_differ(expr: Expr) -> bool:
    if isinstance(expr, Binary) and expr.operator == "**":
        return is_floating(expr.type) and integer_value(expr.right) != 2
    is_function = isinstance(expr, Intrinsic) and expr.name in MATHEMATICAL
    return is_function or isinstance(expr, Call) or expr.type.category is Category.COMPLEX
