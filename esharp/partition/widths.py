"""Chooses how many lanes a kernel has.

A vector register holds half as many 64-bit numbers as 32-bit ones. So a kernel has half the lanes
if any 64-bit value differs from lane to lane. With 32-byte registers, `a(i) = 2 * b(i)` has 8 lanes
for real(4) and 4 for real(8). `a(i) = b(k(i), l(i))` has 4, since its addresses need 64 bits.
"""

from __future__ import annotations

from esharp.analysis.uniformity import Uniformity
from esharp.ir import make
from esharp.ir.entities import INTEGER, Category, Type
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic
from esharp.ir.indices import index
from esharp.ir.loops import Accumulate, Body, Declare, Let, Loop, Step, Store
from esharp.ir.queries import INDIRECT, is_floating
from esharp.ir.strings import is_string
from esharp.ir.walk import accumulated_outside, all_steps, children, own_expressions
from esharp.partition.evaluation import Evaluation, inquired


def has_wide_vectors(body: Body, uniformity: Uniformity, evaluation: Evaluation) -> bool:
    """`body` is that of a loop whose trips run side by side."""
    if any(each.symbol.type.kind == 8 for each in accumulated_outside(body)):
        return True  # each lane has a total of its own
    return any(map(_Widths(uniformity, evaluation).is_wide_step, all_steps(body)))


def compared_type(comparison: Binary) -> Type:
    """The type to which a comparison converts both of its operands."""
    types = [comparison.left.type, comparison.right.type]
    floating = [each for each in types if is_floating(each)]
    categories = {each.category for each in types}
    widest = Category.COMPLEX if Category.COMPLEX in categories else (floating or types)[0].category
    return Type(widest, max(each.kind for each in floating or types))


class _Widths:
    def __init__(self, uniformity: Uniformity, evaluation: Evaluation) -> None:
        self._uniformity, self._evaluation = uniformity, evaluation

    def is_wide_step(self, step: Step) -> bool:
        if isinstance(step, Declare):
            return step.symbol in self._uniformity.varying and step.symbol.type.kind == 8
        roots = own_expressions(step)
        if not self._uniformity.varies(*roots):
            return False
        match step:
            case Store(target=target, value=value):
                is_wide = target.type.kind == 8 or self._has_wide_address(target, is_load=False)
                return is_wide or self._is_wide(value)
            case Let(symbol=symbol) | Accumulate(symbol=symbol) | Loop(variable=symbol):
                return symbol.type.kind == 8 or any(map(self._is_wide, roots))
        return any(map(self._is_wide, roots))

    def _is_wide(self, expr: Expr) -> bool:
        if not self._uniformity.varies(expr):
            return False
        if expr.type.kind == 8 or inquired(expr):
            return True
        match expr:
            case Designator():
                return self._has_wide_address(expr, is_load=not is_string(expr))
            case Intrinsic(name="narrow"):
                if self._uniformity.is_linear(index(children(expr)[0]), with_guards=False):
                    return False  # the lanes count up from the first, in the narrow type
            case Intrinsic(name="btest") if children(expr)[0].type.kind == 8:
                return True
            case Binary() if expr.type.category is Category.LOGICAL:
                if compared_type(expr).kind == 8:
                    return True
        return any(map(self._is_wide, self._evaluation.operands(expr)))

    def _has_wide_address(self, place: Designator, *, is_load: bool) -> bool:
        varies = self._uniformity.varies
        if not varies(*children(place)):
            return False
        terms = (factors for each in self._evaluation.offsets(place) for _, factors in each.terms)
        moving = [found for factors in terms if (found := list(filter(varies, factors)))]
        if place.root in self._uniformity.varying:  # a local array, whose offsets have 32 bits
            narrowed = (make.intrinsic("narrow", INTEGER, f) for each in moving for f in each)
            return any(map(self._is_wide, narrowed))
        if self._uniformity.is_evenly_spaced(place, with_guards=is_load):
            return False
        first = next(n for n, part in enumerate(place.parts) if self._uniformity.moves(part))
        if any(part.symbol.has(INDIRECT) for part in place.parts[first + 1 :]):
            return True  # each lane follows a pointer of its own
        # One narrow subscript can be scaled by the instruction that gathers.
        return list(map(len, moving)) != [1] or self._is_wide(moving[0][0])
