"""Drops the branches that a site's tests have ruled out, so that they need no kernels.

Fusion keeps the separate loops for the case that two extents differ. Often a test has already
required them to be equal:

    require size(a, 1) == size(b, 1)
    if size(a, 1) /= size(b, 1)
      (the loops, one by one)
    else
      (the fused loop)

Then only the fused loop stays.
"""

from __future__ import annotations

from esharp.analysis.effects import CallGraph
from esharp.ir import make
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Literal
from esharp.ir.loops import Body, Let, Measure, MeasureHidden, Reallocate, Require, Step, When
from esharp.ir.walk import all_expressions, all_steps, children


def without_settled_doubts(body: Body, graph: CallGraph) -> Body:
    equals: dict[Expr, set[Expr]] = {}
    steps: list[Step] = []
    for step in body:
        if isinstance(step, Require):
            for each in _terms(step.condition, ".and."):
                if _is_operation(each, "=="):
                    group = {x for side in children(each) for x in equals.get(side, {side})}
                    equals |= dict.fromkeys(group, group)
        if isinstance(step, When) and _is_false(step.condition, equals):
            steps += step.otherwise
        else:
            steps.append(step)
        if equals and _may_change_sizes(step, graph):
            equals = {}
        elif not isinstance(step, Require | Measure | MeasureHidden | Let):
            equals = {
                size: set(filter(_is_size_of_variable, group))
                for size, group in equals.items()
                if _is_size_of_variable(size)
            }
    return tuple(steps)


def _terms(expr: Expr, operator: str) -> list[Expr]:
    if not _is_operation(expr, operator):
        return [expr]
    return [term for each in children(expr) for term in _terms(each, operator)]


def _is_operation(expr: Expr, operator: str) -> bool:
    return isinstance(expr, Binary) and expr.operator == operator


def _is_false(doubt: Expr, equals: dict[Expr, set[Expr]]) -> bool:
    return all(
        isinstance(x, Binary) and x.operator == "/=" and x.right in equals.get(x.left, ())
        for x in _terms(doubt, ".or.")
    )


def _is_size_of_variable(expr: Expr) -> bool:
    """No store can change such a size, as it could that of a section or of a component."""
    if not isinstance(expr, Intrinsic) or expr.name != "size":
        return isinstance(expr, Literal)
    array, *others = children(expr)
    is_whole = isinstance(array, Designator) and array == make.variable(array.root)
    return is_whole and all(isinstance(each, Literal) for each in others)


def _may_change_sizes(step: Step, graph: CallGraph) -> bool:
    reallocates = any(isinstance(each, Reallocate) for each in all_steps([step]))
    return reallocates or bool(graph.impure_calls(*all_expressions([step])))
