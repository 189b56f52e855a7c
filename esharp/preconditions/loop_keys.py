"""Tests that the trips of a DO loop have different elements of an array, by looking at subscripts.

For `a(order(i))` the runtime looks at `order` itself. Otherwise a dry run notes the subscript of
each trip, or the range that an inner loop takes it through, as in `do k = ia(i), ia(i + 1) - 1`.
Every access to the array counts, under whichever condition it is made.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from esharp.analysis.dependence import Distinct, Proof
from esharp.analysis.overlap import route_of
from esharp.ir import make
from esharp.ir.entities import INDEX, LOGICAL
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index
from esharp.ir.loops import Body, Let, ParallelLoop, Step, Store
from esharp.ir.walk import children, defined_in, descendants, symbols_in
from esharp.preconditions.ahead import Ahead, may_divide_by_zero
from esharp.preconditions.checklist import Checklist
from esharp.preconditions.dry_runs import add_dry_run, dry_run_of
from esharp.preconditions.extents import Axis
from esharp.preconditions.stores import MOST_KEY, NO_KEY, cell_of, key_of, table_for, vector_along
from esharp.preconditions.touches import Touch, touches_of
from esharp.reasons import Reason, Refusal

Keyed = tuple[Touch, Expr]  # an access, and the number that stands for its subscripts


def require_distinct(checklist: Checklist, proof: Proof, ahead: Ahead) -> None:
    touches = touches_of((proof.loop,), ahead, checklist.graph) if proof.distinct else []
    done: set[object] = set()
    for distinct in proof.distinct:
        ours = [each for each in touches if route_of(each.place) == route_of(distinct.place)]
        if not distinct.is_range and (vector := _vector(proof.loop, distinct, ours)):
            checklist.require(make.intrinsic("distinct", LOGICAL, vector))
            continue
        keys = [(x, key_of([Axis(x, *at) for at in distinct.keys])) for x in ours]
        if (meaning := frozenset(x.meaning_of(ahead.resolved(y)) for x, y in keys)) not in done:
            done.add(meaning)
            if not _dry_run(checklist, keys, _trial(keys)) and not distinct.is_range:
                keys = _unmasked(proof.loop, keys[0], touches) or keys
            _by_dry_run(checklist, proof.loop, distinct, keys)


def _unmasked(loop: ParallelLoop, keyed: Keyed, touches: Sequence[Touch]) -> list[Keyed]:
    """The key at the start of each trip, if every trip reads all that it is made of."""
    touch, key = keyed[0], keyed[0].ahead.resolved(keyed[1])
    plain = (x for x in touches if len(x.context.counters) == len(loop.indices))
    certain = {each.place for each in plain if not each.context.is_conditional}
    for each in descendants(key):
        is_element = isinstance(each, Designator) and children(each)
        if (is_element and each not in certain) or may_divide_by_zero(each):
            return []
    is_ready = symbols_in(key).isdisjoint(defined_in(loop.body))
    return [(replace(touch, step=loop.body[0]), key)] if is_ready else []


def _trial(keys: Sequence[Keyed]) -> list[Body]:
    return [(Let(make.generated("key", INDEX), key),) for _, key in keys]


def _dry_run(
    checklist: Checklist, keys: Sequence[Keyed], probes: Sequence[Body]
) -> ParallelLoop | None:
    by_step: dict[Step, Body] = {}
    for (touch, _), probe in zip(keys, probes, strict=True):
        by_step[touch.step] = by_step.get(touch.step, ()) + probe
    return dry_run_of(keys[0][0], by_step, checklist.graph)


def _vector(loop: ParallelLoop, distinct: Distinct, touches: list[Touch]) -> Designator | None:
    if len(loop.indices) > 1 or len(distinct.keys) > 1:
        return None
    for touch in (each for each in touches if len(each.context.counters) == 1):
        subscript = Axis(touch, *distinct.keys[0]).subscript
        assert isinstance(subscript, Expr)
        if vector := vector_along(index(subscript), make.variable(loop.indices[0]), touch):
            return vector
    return None


def _by_dry_run(
    checklist: Checklist, loop: ParallelLoop, distinct: Distinct, keys: list[Keyed]
) -> None:
    touch = keys[0][0]

    def dry_run(probes: Sequence[Body]) -> ParallelLoop:
        if found := _dry_run(checklist, keys, probes):
            return found
        checklist.try_later()
        name, where = touch.place.parts[-1].symbol.name, touch.step.origin
        message = f"two trips may store to one element of {name} at {where}, and its subscripts"
        raise Refusal(Reason.DEPENDENCE, f"{message} cannot be tested first; compute them apart")

    trial = dry_run(_trial(keys))
    at = cell_of(trial)
    for counter, count in zip(loop.indices, loop.extents, strict=True):
        if make.variable(counter) not in at:
            checklist.require_at_least_zero(index(1) - touch.ahead.resolved(count))
    names = ("lows", "highs") if distinct.is_range else ("keys",)
    tables = [table_for(checklist, touch, name, trial) for name in names]
    cells = [make.element(each, at) for each in tables]
    if distinct.is_range:
        start: Body = (Store(cells[0], MOST_KEY), Store(cells[1], NO_KEY))
        ends = list(zip(cells, ("min", "max"), strict=True))
        probes = [
            tuple(Store(x, make.intrinsic(end, INDEX, x, key)) for x, end in ends)
            for _, key in keys
        ]
    else:
        start, probes = (Store(cells[0], NO_KEY),), [(Store(cells[0], key),) for _, key in keys]
    found = dry_run(probes)
    add_dry_run(checklist, touch, replace(found, body=(*start, *found.body)))
    name = "disjoint" if distinct.is_range else "distinct"
    checklist.require(make.intrinsic(name, LOGICAL, *tables), touch.guards)
