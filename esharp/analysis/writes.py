"""What a statement or a call stores to, as regions of variables.

A region is a designator whose subscripts keep one value during a call of its procedure. In

    subroutine clear(a, j)
      integer, intent(in) :: j
      do i = 1, size(a, 1)
        a(i, j) = 0

the region is `a(:, j)`. To a caller that says `call clear(b(2:, :), k)`, it is `b(2:, :)`.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from esharp.ir import make
from esharp.ir.entities import Attribute, Procedure, Shape, Symbol
from esharp.ir.expressions import Call, Designator, Expr, Opaque, Part, Triplet
from esharp.ir.statements import Action, Assignment, Do, Statement
from esharp.ir.walk import descendants


def stores_of(statement: Statement) -> list[Expr]:
    """Without those of its bodies, and of the procedures that it calls."""
    if isinstance(statement, Assignment) and not statement.defined:
        return [statement.target]
    if isinstance(statement, Do) and statement.range:
        return [make.variable(statement.range.variable)]
    return [*statement.handles, *statement.outputs] if isinstance(statement, Action) else []


def passed_up(call: Call, regions: Iterable[Designator]) -> Iterator[Expr]:
    """The callee's regions, in the caller's terms."""
    actuals = dict(zip(call.procedure.dummies, call.arguments, strict=False))
    for place in regions:
        dummy = place.root
        if dummy not in actuals:
            yield region(place, ())
        elif isinstance(actual := actuals[dummy], Designator):
            # A dummy with declared bounds may go on past the end of its argument.
            may_go_on = dummy.rank and dummy.shape in (Shape.EXPLICIT, Shape.ASSUMED_SIZE)
            yield make.variable(actual.root) if may_go_on else actual
        elif isinstance(actual, Call) and _gives_pointer(actual):
            yield actual


def _gives_pointer(call: Call) -> bool:
    return call.procedure.result is not None and call.procedure.result.has(Attribute.POINTER)


def steady_dummies(procedure: Procedure) -> list[Symbol]:
    """Those that keep one value during a call."""
    intents = Attribute.INTENT_IN | Attribute.INTENT_OUT
    return [x for x in procedure.dummies if x.attributes & intents == Attribute.INTENT_IN]


def region(place: Designator, steady: Container[Symbol]) -> Designator:
    """It has `:` for each subscript that reads any variable but the `steady` ones."""

    def is_plain(subscript: Expr | Triplet) -> bool:
        bounds = [subscript] if isinstance(subscript, Expr) else vars(subscript).values()
        return all(
            each.root in steady or each.root.has(Attribute.PARAMETER)
            if isinstance(each, Designator)
            else not isinstance(each, Call | Opaque)
            for each in descendants(*filter(None, bounds))
        )

    def widened(part: Part) -> Part:
        subscripts = tuple(x if is_plain(x) else Triplet() for x in part.subscripts or ())
        is_whole = all(each == Triplet() for each in subscripts)
        return replace(part, subscripts=None if is_whole else subscripts)

    parts = tuple(map(widened, place.parts))
    return Designator(place.type, sum(map(_rank, parts)), parts)


def _rank(part: Part) -> int:
    if part.subscripts is None:
        return part.symbol.rank
    return sum(isinstance(each, Triplet) or each.rank > 0 for each in part.subscripts)
