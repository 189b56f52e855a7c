"""Keeps the real sums of a loop that may leave early, for the stages of `skipping.py`.

    $s = s
    parallel i:  when overlaps(i): mark;  $s = $s + e(i)        split, as any loop with a sum is
    if no trip came to a mark:  s = $s

So a stage that holds the leaving trip changes nothing of the user's.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from esharp.analysis.overlap import route_of
from esharp.elemental.builder import Builder
from esharp.elemental.loops.accumulations import terms_of
from esharp.elemental.loops.ordered.registers import is_always_there, taken_and_given_back
from esharp.elemental.loops.ordered.splitting import ordered_loop
from esharp.elemental.loops.uses import Uses
from esharp.ir import make
from esharp.ir.expressions import Designator, Expr
from esharp.ir.loops import Body, ParallelLoop, Store
from esharp.ir.queries import is_floating, is_named
from esharp.ir.walk import all_steps, children, replaced_in
from esharp.reasons import Reason, Refusal


def ordered_sums(b: Builder, body: Body) -> list[Designator]:
    """The user's real scalars that it only accumulates into."""
    stores = (x for x in all_steps(body) if isinstance(x, Store) and is_floating(x.target.type))
    updates = Counter(x.target for x in stores if not children(x.target) and terms_of(x))
    uses = Uses(body, b.graph)
    return [
        place
        for place, count in updates.items()
        if place.root not in uses.own and is_named(place, b.outlook.can_name)
        if is_always_there(place) and not uses.may_reach(place)
        if len(uses.of(route_of(place))) == 2 * count
    ]


class StageSums:
    def __init__(self, b: Builder, places: list[Designator]) -> None:
        """Emits their copies."""
        self._b = b
        self._copies = {
            x: make.variable(make.generated(x.parts[-1].symbol.name, x.type)) for x in places
        }
        taken, self.stores = taken_and_given_back(self._copies)
        b.emit(*taken)

    def split(self, loop: ParallelLoop) -> ParallelLoop:
        if not self._copies:
            return loop
        copies: dict[Expr, Expr] = dict(self._copies.items())
        if split := ordered_loop(self._b, replace(loop, body=replaced_in(loop.body, copies))):
            return split
        name = next(iter(self._copies)).parts[-1].symbol.name
        raise Refusal(Reason.EXIT, f"it may end early, and does little else than add to {name}")
