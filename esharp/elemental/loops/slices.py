"""Cuts out of a trip just what decides whether some of its steps run. That stores nothing.

    let $t = a(i) * 2                       let $t = a(i) * 2
    b(i) = $t + 1                 ->        let $b = $t + 1
    c(i) = sqrt($t)                         when $b < 0:  wanted
    when b(i) < 0:  wanted

The slice runs before the loop. So whatever it reads of an array that the loop stores to must be
either the value from before the loop, or one that the same trip has just stored.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from esharp.analysis.dependence import DependenceTest, Distinct
from esharp.analysis.flow import mentions
from esharp.analysis.overlap import may_meet, route_of
from esharp.analysis.propagation import places_read
from esharp.elemental.builder import Builder
from esharp.elemental.loops.uses import Uses, are_related
from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index
from esharp.ir.loops import (
    Body,
    Invoke,
    Label,
    Leave,
    Let,
    Loop,
    ParallelLoop,
    Region,
    Repeat,
    Step,
    Store,
)
from esharp.ir.queries import is_simple_type
from esharp.ir.walk import (
    all_steps,
    bodies,
    changed_by,
    children,
    defined_in,
    own_expressions,
    replaced,
    symbols_in,
    targets_in,
    with_bodies,
    with_own_expressions,
)

_MOST_ROUNDS = 12


class NoSlice(Exception):
    """It would need a value that the loop stores to `place`."""

    def __init__(self, place: Designator | None) -> None:
        super().__init__()
        self.name = place.parts[-1].symbol.name if place else "what it computes"


def slice_of(
    b: Builder, loop: ParallelLoop, is_wanted: Callable[[Step], bool], *, runs_after: bool = False
) -> Body:
    """If it `runs_after` the loop, it may read nothing that the loop has changed."""
    own, uses = defined_in(loop.body), Uses(loop.body, b.graph)
    stale: dict[Step, list[Designator]] = {}
    body = _Forwarding(b, own, stale).body(loop.body, {}, [])
    body, kept = _needed(body, defined_in(body), is_wanted)
    for step in kept:
        for place in stale.get(step, ()):
            raise NoSlice(place)
    read = (x for step in all_steps(body) for x in _places_read(step) if x.root not in own)
    if changed := [each for each in read if uses.changes(each)]:
        carried = changed if runs_after else _carried(b, loop)
        for place in changed:
            if not children(place) or any(may_meet(each, place) for each in carried):
                raise NoSlice(place)
    return body


def _carried(b: Builder, loop: Loop | ParallelLoop) -> list[Designator]:
    """The stores that another of its trips may see."""
    verdict = DependenceTest(loop, b.graph).of_loop()
    repeated = (each.place for each in verdict.conditions if isinstance(each, Distinct))
    return [*(each.write for each in verdict.dependences), *repeated]


def _places_read(step: Step) -> list[Designator]:
    expressions = list(own_expressions(step))
    if isinstance(step, Store):
        expressions[:1] = children(step.target)
    return list(places_read(*expressions))


class _Forwarding:
    """Turns each store of the user's into a name, which later reads of that element take."""

    def __init__(self, b: Builder, own: set[Symbol], stale: dict[Step, list[Designator]]) -> None:
        self._b, self._own, self._stale = b, own, stale

    def _carried_by(self, loop: Loop | Repeat) -> list[Designator]:
        return _carried(self._b, loop) if isinstance(loop, Loop) else targets_in([loop])

    def body(self, body: Body, outer: dict[Expr, Expr], stored: list[Designator]) -> Body:
        """`stored` gains what the trip may have stored to so far."""
        names, steps = dict(outer), []
        for old in body:
            targets = targets_in([old])
            if isinstance(old, Loop | Repeat):
                names = _without(names, targets)
                stored.extend(x for x in self._carried_by(old) if x.root not in self._own)
            step = old
            if isinstance(old, Store) and old.target.root not in self._own:
                step = Let(make.generated(old.target.root.name, old.target.type), old.value)
            if names and not isinstance(step, Invoke) and _places_read(step):
                step = _reading(step, names)
            doubtful = [x for x in _places_read(step) if any(_may_be(y, x) for y in stored)]
            step = with_bodies(step, partial(self.body, outer=names, stored=stored))
            self._stale[step] = doubtful
            steps.append(step)
            names = _without(names, targets)
            if not bodies(old):
                stored.extend(x for x in targets if x.root not in self._own and x not in stored)
            if isinstance(old, Store) and isinstance(step, Let) and is_simple_type(old.target.type):
                names[old.target] = make.variable(step.symbol)
        return tuple(steps)


def _reading(step: Step, names: dict[Expr, Expr]) -> Step:
    target = step.target if isinstance(step, Store) else None
    return with_own_expressions(step, lambda x: x if x is target else replaced(x, names))


def _without(names: dict[Expr, Expr], targets: list[Designator]) -> dict[Expr, Expr]:
    roots = {each.root for each in targets}
    return {
        place: name
        for place, name in names.items()
        if isinstance(place, Designator) and roots.isdisjoint(symbols_in(*children(place)))
        if not any(_may_be(each, place) for each in targets)
    }


def _may_be(stored: Designator, read: Designator) -> bool:
    if stored.root is not read.root or not are_related(route_of(stored), route_of(read)):
        return False
    if route_of(stored) != route_of(read) or len(children(stored)) != len(children(read)):
        return True
    pairs = [(index(a), index(b)) for a, b in zip(children(stored), children(read), strict=True)]
    return not any(a.constant is not None and (a - b).constant for a, b in pairs)


def _needed(
    body: Body, own: set[Symbol], is_wanted: Callable[[Step], bool]
) -> tuple[Body, list[Step]]:
    """The slice, and the steps that it is made from."""
    needed: set[Symbol] = set()
    labels: set[Label] = set()
    kept: list[Step] = []

    def cut(steps: Body) -> Body:
        found = []
        for old in reversed(steps):
            step = with_bodies(old, cut)
            if bodies(step):
                is_kept = any(bodies(step))
                if is_kept and isinstance(step, Region):
                    labels.add(step.label)
            elif isinstance(step, Leave):
                is_kept = step.label in labels
            else:
                is_kept = is_wanted(step) or any(x.root in needed for x in changed_by(step))
            if is_kept:
                needed.update(mentions(step) & own)
                found.append(step)
                kept.append(old)
        return tuple(reversed(found))

    for _ in range(_MOST_ROUNDS):
        known = len(needed) + len(labels)
        kept.clear()
        result = cut(body)
        if known == len(needed) + len(labels):
            return result, kept
    raise NoSlice(None)
