"""Lets statements that differ only in their numbers share one kernel.

Long programs repeat a statement with other coefficients, and each kernel takes gcc about 60 ms.
Where a file has many such statements, their literals become operands. The loop of `a = 3.5 * b`
and that of `a = 4.5 * b` both become

    let $constant = ...
    parallel $i = 1:n
      a($i) = $constant * b($i)

and kernels that differ only in names are compiled once. Divisors, exponents, subscripts and integer
arithmetic keep their literals, since the code for those is faster when the number is known.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from esharp.elemental.sites import FoundSites
from esharp.ir import make
from esharp.ir.entities import Category
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Literal
from esharp.ir.loops import Body, Let, ParallelLoop, Step
from esharp.ir.queries import is_constant
from esharp.ir.sites import Site, outside_do_loops
from esharp.ir.statement_walk import expressions_in
from esharp.ir.walk import descendants, rewritten, with_bodies, with_children

_MANY = 8
_AS_FAST_WITH_ANY_NUMBER = {"+", "-", "*", "<", "<=", ">", ">=", "==", "/="}


def repeated_sites(sites: FoundSites) -> frozenset[Site]:
    """Those whose statement comes with many sets of literals. This decides only speed."""
    alike: dict[object, dict[Site, object]] = defaultdict(dict)
    for site in outside_do_loops(sites.roots):
        nodes = list(descendants(*expressions_in(site.statements)))
        numbers = tuple(each.value for each in nodes if isinstance(each, Literal))
        alike[tuple(map(_operation, nodes))][site] = numbers
    groups = (each for each in alike.values() if len(set(each.values())) >= _MANY)
    return frozenset(site for each in groups for site in each)


def _operation(expr: Expr) -> object:
    if isinstance(expr, Binary):
        return expr.operator
    return expr.name if isinstance(expr, Intrinsic) else (type(expr), expr.type, expr.rank)


def with_literals_as_operands(body: Body) -> Body:
    lets: list[Let] = []

    def operand(literal: Expr) -> Expr:
        lets.append(Let(make.generated("constant", literal.type), literal))
        return make.variable(lets[-1].symbol)

    def within(expr: Expr) -> Expr:
        if isinstance(expr, Designator) or is_constant(expr):
            return expr
        if _is_real_operation(expr):
            return with_children(
                expr, lambda x: operand(x) if isinstance(x, Literal) else within(x)
            )
        return with_children(expr, within)

    def outermost(expr: Expr) -> Expr:
        is_number = isinstance(expr, Literal) and expr.type.category is Category.REAL
        return operand(expr) if is_number else within(expr)

    def in_step(step: Step) -> Step:
        if isinstance(step, ParallelLoop):
            return replace(step, body=rewritten(step.body, outermost))
        return with_bodies(step, lambda inner: tuple(map(in_step, inner)))

    steps = tuple(map(in_step, body))
    return (*lets, *steps)


def _is_real_operation(expr: Expr) -> bool:
    if not isinstance(expr, Binary) or expr.operator not in _AS_FAST_WITH_ANY_NUMBER:
        return False
    return Category.REAL in (expr.left.type.category, expr.right.type.category)
