"""Cuts a row where a shift wraps round or runs off the end, so that no vector has to test that."""

from __future__ import annotations

from esharp.ir import make
from esharp.ir.entities import INDEX, LOGICAL, Category, Symbol
from esharp.ir.expressions import Binary, Expr, Intrinsic
from esharp.ir.indices import Index, index
from esharp.ir.loops import Body, ParallelLoop
from esharp.ir.queries import is_inquiry
from esharp.ir.walk import (
    assigned_in,
    children,
    defined_in,
    descendants,
    rewritten,
    symbols_in,
    with_children,
)
from esharp.partition.locals import is_invariant
from esharp.records import frozen

_MOST_CUTS = 32


@frozen
class Cut:
    """A test that has one answer while the first index is below `at`, and one from there on."""

    answer: Symbol
    test: Expr  # it may read the answers of earlier cuts
    at: Expr


def cut_rows(loop: ParallelLoop) -> tuple[Body, tuple[Cut, ...]]:
    """The body for a piece of a row that has no cut within it, and the cuts."""
    cutter = _Cutter(loop)
    body = rewritten(loop.body, cutter.rewrite)
    cuts = tuple(cutter.cuts.values())
    return (body, cuts) if 0 < len(cuts) <= _MOST_CUTS else (loop.body, ())


def _exact(side: Expr) -> Index:
    """The user's narrow arithmetic stays one factor, since under -fwrapv it may wrap."""
    inner = (each for each in descendants(side) if isinstance(each, Binary))
    if side.type != INDEX and any(each.type != INDEX for each in inner):
        return Index([(1, (make.convert(side, INDEX),))])
    return index(side)


class _Cutter:
    def __init__(self, loop: ParallelLoop) -> None:
        self.cuts: dict[Expr, Cut] = {}
        self._counter = make.variable(loop.indices[0])
        self._changing = assigned_in(loop.body) | defined_in(loop.body)

    def rewrite(self, expr: Expr) -> Expr:
        if is_inquiry(expr):
            return expr
        expr = with_children(expr, self.rewrite)
        if isinstance(expr, Intrinsic) and expr.name == "wrap":
            position, period = children(expr)
            if wraps := self._answer(make.compare(position, ">=", period)):
                back = make.merge(make.convert(period, INDEX), make.ZERO, wraps)
                return make.convert((index(position) - back).expr(), expr.type)
        if isinstance(expr, Binary) and expr.operator in ("<", "<=", ">", ">="):
            if all(each.type.category is Category.INTEGER for each in children(expr)):
                return make.convert(self._answer(expr) or expr, expr.type)
        return expr

    def _answer(self, test: Binary) -> Expr | None:
        if not all(is_invariant(each, self._changing) for each in children(test)):
            return None
        high, low = children(test)[:: 1 if ">" in test.operator else -1]
        margin = _exact(high) - _exact(low) - int("=" not in test.operator)  # >= 0 where it holds
        rising, falling = index(self._counter) - margin, index(self._counter) + margin + 1
        for at in (rising, falling):
            if self._counter.root not in symbols_in(*at.factors()):
                cut = Cut(make.generated("holds", LOGICAL), test, at.expr())
                return make.variable(self.cuts.setdefault(test, cut).answer)
        return None
