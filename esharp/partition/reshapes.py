"""Spares RESHAPE its divisions, where the source has no gaps.

Lowering finds an element's subscripts by dividing its number by the extents, and a kernel then
multiplies them out again. Here `a(remainder(k, n) + 1, quotient(k, n) + 1)` becomes `a(k + 1, 1)`.
No test sees that subscript, which runs on from column to column, since all have been made.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from esharp.elemental.arrays import positions_at, whole_array
from esharp.ir import make
from esharp.ir.expressions import Designator, Expr, Intrinsic
from esharp.ir.indices import index
from esharp.ir.layouts import is_contiguous
from esharp.ir.loops import Body
from esharp.ir.queries import is_inquiry
from esharp.ir.walk import assigned_in, children, descendants, rewritten, with_children


def without_divisions(
    body: Body, may_run_on: Callable[[Designator], bool] = lambda _: True
) -> Body:
    """`may_run_on` says of a whole array whether its subscripts may be changed so."""
    stored = assigned_in(body)

    def rewrite(expr: Expr) -> Expr:
        expr = expr if is_inquiry(expr) else with_children(expr, rewrite)
        if not isinstance(expr, Designator) or expr.root in stored or expr.root.rank < 2:
            return expr
        first, *rest = expr.parts
        element = make.designator([first])
        if element.rank or not is_contiguous(first.symbol) or not may_run_on(make.whole([first])):
            return expr
        for each in descendants(children(element)[0]):
            if isinstance(each, Intrinsic) and each.name == "remainder":
                array, before = whole_array(make.whole([first])), children(each)[0]
                if array.place(positions_at(before, array.extents)) == element:
                    flat = array.place([(index(before) + 1).expr(), *[make.ONE] * (array.rank - 1)])
                    return replace(expr, parts=(*flat.parts, *rest))
        return expr

    return rewritten(body, rewrite)
