"""Sums up some statements, so that a loop can be turned down before any of it is lowered.

    do i = 1, n
      call relax(a(:, i))       ! a call, whose own survey counts too
      print *, i                ! an effect: the loop stays serial
    end do

What runs only as the program stops is left out, and so is a branch that a constant rules out.
"""

from __future__ import annotations

from collections.abc import Sequence

from esharp.analysis.purity import effect_of
from esharp.analysis.stops import statements_that_return
from esharp.ir.entities import Category
from esharp.ir.expressions import Call
from esharp.ir.source import Location
from esharp.ir.statement_walk import expressions_of, other_operands
from esharp.ir.statements import Statement
from esharp.ir.walk import children, descendants
from esharp.records import frozen


@frozen
class Survey:
    size: int  # in statements
    operations: int  # on numbers other than integers, which are mostly subscripts
    calls: tuple[Call, ...]
    effect: tuple[str, Location] | None  # the first that is neither a store nor a call


def survey_of(body: Sequence[Statement]) -> Survey:
    statements = list(statements_that_return(body))
    roots = (x for each in statements for x in (*expressions_of(each), *other_operands(each)))
    nodes = list(descendants(*roots))
    calls = tuple(each for each in nodes if isinstance(each, Call))
    operations = sum(x.type.category is not Category.INTEGER and bool(children(x)) for x in nodes)
    effects = ((effect_of(each), each.source.location) for each in statements)
    effect = next((each for each in effects if each[0]), None)
    return Survey(len(statements), operations, calls, effect)
