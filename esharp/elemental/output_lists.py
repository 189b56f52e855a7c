"""Reductions under the implied DO of an output list. They are found for all trips beforehand."""

from __future__ import annotations

from esharp.analysis.overlap import may_touch
from esharp.elemental.arrays import Positions
from esharp.elemental.builder import Builder
from esharp.elemental.constructors import progression
from esharp.ir import make
from esharp.ir.entities import Category
from esharp.ir.expressions import Designator, Expr, ImpliedDo
from esharp.ir.indices import index
from esharp.ir.queries import implied_dos, is_simple_type
from esharp.ir.statements import InputOutput
from esharp.ir.walk import descendants, item_expressions
from esharp.reasons import Reason, Refusal


def tabulated(b: Builder, statement: InputOutput, piece: Expr) -> Designator:
    """A table with the value of a piece in each trip; gives the element for the present trip."""
    loops = list(implied_dos(statement.loops))
    around = [loop for loop in loops if _holds(loop, piece)]
    bounds = [each for loop in around for each in (loop.start, loop.stop, loop.step) if each]
    is_regular = bool(around) and not b.graph.impure_calls(*bounds)
    is_regular &= not piece.rank and is_simple_type(piece.type)
    for loop in loops:
        counter = make.variable(loop.variable)
        is_regular &= counter.type.category is Category.INTEGER
        is_regular &= not may_touch(counter, bounds, b.graph)
        if not any(each.variable is loop.variable for each in around):
            is_regular &= not may_touch(counter, [piece], b.graph)
        is_regular &= loop.variable not in b.graph.read_by_calls(piece)
    if not is_regular:
        message = "an array expression under an implied DO cannot be evaluated ahead of the output"
        raise Refusal(Reason.IMPLIED_DO, message)

    ranges = [progression(b, x.variable, x.start, x.stop, x.step) for x in reversed(around)]
    table = b.temporary("results", piece.type, [each.count for each in ranges])

    def trip(at: Positions) -> None:
        with b.binding({each.variable: each.value(n) for each, n in zip(ranges, at, strict=True)}):
            b.store(table.place(at), b.scalar(piece))

    b.loop(table.extents, trip)
    distances = (((index(make.variable(r.variable)) - r.start).expr(), r.step) for r in ranges)
    trips = (gone if step == make.ONE else make.binary("/", gone, step) for gone, step in distances)
    return table.place([(index(each) + 1).expr() for each in trips])


def _holds(loop: ImpliedDo, piece: Expr) -> bool:
    return any(each is piece for each in descendants(*item_expressions(loop.items)))
