"""What `--fp loose` allows beyond the folds of scalars: it regroups sums into arrays.

    do i = 1, n                         parallel block
      h(bin(i)) = h(bin(i)) + w(i)        parts(:, block) = 0
                                          its share of the trips, adding to parts(bin(i), block)
                                        parallel k
                                          h(k) = h(k) + sum(parts(k, :))

The blocks depend on the sizes alone. This serves a loop that stores nothing else, so if a subscript
is outside the declared bounds, the user's loop can still run.
"""

from __future__ import annotations

from dataclasses import replace

from esharp.elemental.builder import Builder
from esharp.elemental.loops.accumulations import exposed, terms_of
from esharp.elemental.loops.marks import with_each
from esharp.elemental.loops.ordered.dataflow import Dataflow, Unsplittable
from esharp.elemental.loops.trips import Trips
from esharp.elemental.loops.work import work_of
from esharp.ir import make
from esharp.ir.entities import INDEX, LOGICAL, Shape
from esharp.ir.existence import existence_tests
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import extent, index, lower_bound, product
from esharp.ir.loops import Accumulate, Body, Fold, Let, Loop, Require, Step, Store, When
from esharp.ir.queries import is_floating, is_named
from esharp.ir.walk import all_steps, children, defined_in, descendants

_MOST_BLOCKS, _CYCLES_FOR_AN_ELEMENT = 64, 16  # the work that repays one element of a block's copy


def with_short_sums_unrolled(b: Builder, trips: Trips) -> Trips:
    """`f(:, i) = f(:, i) + d` is then a fold for each element."""
    own = defined_in(trips.loop.body)

    def has_sum(loop: Step) -> bool:
        stores = (x for x in all_steps([loop]) if isinstance(x, Store) and terms_of(x))
        return any(is_floating(x.target.type) and x.target.root not in own for x in stores)

    return trips.with_body(exposed(trips.loop.body, has_sum)) if b.is_loose else trips


def with_arrays_by_blocks(b: Builder, trips: Trips) -> Trips | None:
    if not b.is_loose or not (arrays := _summed_arrays(b, trips.loop.body)):
        return None
    loop, count = trips.loop, trips.loop.extents[0]

    def prepare() -> tuple[Expr, Designator, dict[Designator, Designator]]:
        b.emit(*(Require(test) for each in arrays for test in existence_tests(each)))
        sizes = sum((product(_extents(each)) for each in arrays), index(1))
        work = index(count) * int(work_of(loop.body))
        repaid = make.binary("/", work.expr(), (sizes * _CYCLES_FOR_AN_ELEMENT).expr())
        blocks = b.let("blocks", make.intrinsic("min", INDEX, repaid, make.integer(_MOST_BLOCKS)))
        b.emit(Require(make.compare(blocks, ">", make.ONE)))
        parts = {x: b.temporary("parts", x.type, [*_extents(x), blocks]) for x in arrays}
        wholes = {x: make.whole(y.place([make.ONE] * (x.rank + 1)).parts) for x, y in parts.items()}
        return blocks, b.variable("strays", LOGICAL, make.FALSE), wholes

    before, (blocks, strays, parts) = b.capture(prepare)
    block = make.variable(b.counter("block"))

    def in_block(step: Step) -> Body | None:
        if not isinstance(step, Store) or make.whole(step.target.parts) not in parts:
            return None
        whole = make.whole(step.target.parts)
        places = (index(x) - lower_bound(whole, n) + 1 for n, x in enumerate(children(step.target)))
        lets = [Let(make.generated("at", INDEX), each.expr()) for each in places]
        at = [make.variable(each.symbol) for each in lets]
        own = make.element(parts[whole], [*at, block])
        adds = (Store(own, make.binary("+", own, term)) for _, term in terms_of(step) or ())
        is_outside = make.any_of(
            test
            for each, size in zip(at, _extents(whole), strict=True)
            for test in (make.compare(each, "<", make.ONE), make.compare(each, ">", size))
        )
        stray = Accumulate(strays.root, Fold.ANY, make.TRUE)
        return *lets, When(is_outside, (stray,), tuple(adds), is_rare=True)

    def clear(whole: Designator) -> Body:
        zero = make.number(0, whole.type)
        space = b.space(
            _extents(whole), lambda at: b.store(make.element(parts[whole], [*at, block]), zero)
        )
        return make.loop_nest(space, is_independent=True)

    first, last = (make.binary("/", ((index(block) - n) * count).expr(), blocks) for n in (1, 0))
    body = with_each(loop.body, in_block)
    share = Loop(loop.indices[0], (index(first) + 1).expr(), last, make.ONE, body)
    steps = (*(step for each in arrays for step in clear(each)), share)
    totals = (_added_up(b, whole, own, blocks) for whole, own in parts.items())
    return replace(
        trips,
        before=trips.before + before,
        loop=replace(loop, indices=(block.root,), extents=(blocks,), body=steps),
        after=(Require(make.negated(strays)), *totals, *trips.after),
    )


def _summed_arrays(b: Builder, body: Body) -> list[Designator]:
    """All that it stores to, if it only adds to those, and their sizes are known."""
    try:
        uses = Dataflow(body, b.graph)
    except Unsplittable:
        return []
    arrays: dict[Designator, None] = {}
    for route, writers in list(uses.writers.items()):
        for step in () if route[0] in uses.own else writers:
            if isinstance(step, Accumulate):
                continue
            if not isinstance(step, Store) or not (terms := terms_of(step)):
                return []
            whole, others = make.whole(step.target.parts), descendants(step.value)
            reads = [x for x in others if isinstance(x, Designator) and uses.route(x) == route]
            if sum(not each.rank for each in reads) > 1 or {*uses.readers[route]} - {*writers}:
                return []
            if any(fold is not Fold.SUM for fold, _ in terms) or children(whole) or not whole.rank:
                return []
            if route[-1].shape is Shape.ASSUMED_SIZE or not is_named(whole, b.outlook.can_name):
                return []
            arrays[whole] = None
    return list(arrays)


def _extents(whole: Designator) -> list[Expr]:
    return [extent(whole, axis) for axis in range(whole.rank)]


def _added_up(b: Builder, whole: Designator, parts: Designator, blocks: Expr) -> Step:
    def element(at: list[Expr]) -> None:
        zero, block = make.number(0, whole.type), b.counter("block")
        total = b.variable("total", whole.type, zero)
        term = make.element(parts, [*at, make.variable(block)])
        add = Accumulate(total.root, Fold.SUM, term, in_order=True)
        b.emit(Loop(block, make.ONE, blocks, make.ONE, (add,)))
        subscripts = ((index(x) + lower_bound(whole, n) - 1).expr() for n, x in enumerate(at))
        place = make.element(whole, subscripts)
        store = Store(place, make.binary("+", place, total))
        b.emit(When(make.compare(total, "/=", zero), (store,)))  # the others may not exist

    return b.space(_extents(whole), lambda at: element(list(at)))
