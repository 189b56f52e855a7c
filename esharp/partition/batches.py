"""Decides how the three parts of a split loop run: see `elemental/loops/ordered/splitting.py`.

On the SIMD tier one kernel holds them all, and runtime/team/relay.c overlaps the batches. The host
need only find how many records a trip may make. Threads and GPUs get plain steps:

    do batch = 0, n - 1, size
      declare terms(first:last)
      parallel i = 1:last - first + 1
        terms(batch + i) = x(batch + i) * y(batch + i)
      do trip = first, last
        s = s + terms(trip)
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from esharp.elemental.arrays import at_least_one
from esharp.elemental.loops.ordered.registers import is_always_there, taken_and_given_back
from esharp.ir import make
from esharp.ir.entities import INDEX, Attribute, Category, Symbol
from esharp.ir.expressions import Expr
from esharp.ir.indices import Index, extent, index, product
from esharp.ir.layouts import layout_of
from esharp.ir.loops import (
    Append,
    Body,
    Declare,
    Let,
    Loop,
    OrderedLoop,
    ParallelLoop,
    Repeat,
    Require,
    Split,
    Step,
    When,
)
from esharp.ir.queries import complex_holder, is_named
from esharp.ir.walk import (
    all_steps,
    assigned_in,
    children,
    defined_in,
    replaced_in,
    targets_in,
    with_bodies,
)

_MOST_BYTES_OF_A_TRIP = 2 << 20  # beyond this, the user's loop runs
_WORTH_A_LIGHT_SUM = 30_000
_BYTES_IN_CACHE, _BYTES_FOR_A_GPU = 256 << 10, 16 << 20  # of a batch's records


def in_batches(body: Body, run: Callable[[OrderedLoop], Body]) -> Body:
    splits = (each.split for each in all_steps(body) if isinstance(each, OrderedLoop))
    ahead: list[Step] = []
    for zero in dict.fromkeys(each.idle_zero for each in splits if each.idle_zero):
        exists = make.compare(make.variable(zero), "==", make.number(0, zero.type))
        ahead += Let(zero, make.intrinsic("idle_zero", zero.type)), Require(exists)
    return *ahead, *_in_batches(body, run, is_first=True)


def _in_batches(body: Body, run: Callable[[OrderedLoop], Body], *, is_first: bool) -> Body:
    """`is_first`: nothing of the user's has been stored yet, so the user's loop can still run."""
    steps: list[Step] = []
    for step in body:
        if isinstance(step, OrderedLoop) and step.split.sizing:
            size = _bytes_of_a_trip(step.split).expr()
            fits = make.compare(size, "<=", make.integer(_MOST_BYTES_OF_A_TRIP))
            steps += step.split.sizing
            if is_first:
                steps += Require(fits), *run(step)
            else:
                steps.append(When(fits, run(step), make.loop_nest(step)))
        elif isinstance(step, OrderedLoop):
            steps += run(step)
        elif isinstance(step, ParallelLoop):
            steps.append(step)
        else:
            runs_once = is_first and isinstance(step, When)
            steps.append(with_bodies(step, partial(_in_batches, run=run, is_first=runs_once)))
        is_first = is_first and all(x.has(Attribute.GENERATED) for x in assigned_in([step]))
    return tuple(steps)


def as_relay(loop: OrderedLoop, can_name: Callable[[Symbol], bool]) -> Body:
    """The kernel gets copies of the scalars. With their addresses taken, the user's own code
    around the site could no longer keep them in registers.
    """
    split = loop.split
    stored = dict.fromkeys(targets_in(split.lead + split.trail))
    copies = {
        each: make.variable(make.generated(each.parts[-1].symbol.name, each.type))
        for each in stored
        if loop.keeps_order_of(each) and not each.root.has(Attribute.GENERATED)
        if is_always_there(each) and not children(each) and is_named(each, can_name)
        if complex_holder(each) is None and each.type.category is not Category.COMPLEX
    }
    values: dict[Expr, Expr] = dict(copies.items())
    lead, trail = (replaced_in(each, values) for each in (split.lead, split.trail))
    before, after = taken_and_given_back(copies)
    return *before, replace(loop, split=replace(split, lead=lead, trail=trail)), *after


def least_work_of_sums(body: Body) -> int:
    """In cycles. A light sum gains only once it is large beside its terms, or has threads."""
    loops = (each for each in all_steps(body) if isinstance(each, OrderedLoop))
    return _WORTH_A_LIGHT_SUM * any(each.split.is_light for each in loops)


def values_of_a_trip(table: Symbol) -> Index:
    return product(extent(make.variable(table), axis) for axis in range(table.rank - 1))


def _bytes_of_a_trip(split: Split) -> Index:
    sizes = (values_of_a_trip(each) * layout_of(each.type).size for each in split.tables)
    return sum(sizes, index(0))


def on_host(loop: OrderedLoop, *, may_use_gpu: bool) -> Body:
    """A batch is some values of the last index. Threads need many trips, however large."""
    room = _BYTES_FOR_A_GPU if may_use_gpu else _BYTES_IN_CACHE
    split, (*inner, outer) = loop.split, loop.indices
    slab, count = product(loop.extents[:-1]), loop.extents[-1]
    size, before, trips, own = (
        make.variable(make.generated(each, INDEX))
        for each in ("size", "batch", "trips", outer.name)
    )
    slab_bytes = at_least_one((_bytes_of_a_trip(split) * slab).expr())
    fitting = make.binary("/", make.integer(room), slab_bytes)
    sizing = Let(size.root, make.intrinsic("max", INDEX, fitting, make.integer(1 if inner else 16)))
    position = (index(before) + own).expr()
    middle = (
        Let(outer, position),
        *replaced_in(without_appends(split.middle), {make.variable(outer): position}),
    )
    batch = (
        Let(trips.root, make.intrinsic("min", INDEX, size, (index(count) - before).expr())),
        Let(split.first, (slab * before + 1).expr()),
        Let(split.last, (slab * (index(before) + trips)).expr()),
        *map(Declare, split.tables),
        *split.lead,
        ParallelLoop((*inner, own.root), (*loop.extents[:-1], trips), middle),
        *split.trail,
    )
    batches = Loop(before.root, make.ZERO, (index(count) - 1).expr(), size, batch)
    return sizing, When(make.compare(slab.expr(), ">", make.ZERO), (batches,)) if inner else batches


def without_appends(body: Body) -> Body:
    """With the steps of each Append in its place, so that no loop around one can have lanes."""
    steps = (with_bodies(each, without_appends) for each in body)
    return tuple(x for each in steps for x in (each.body if isinstance(each, Append) else (each,)))


def packs_own_tables(body: Body) -> bool:
    """Whether it appends to tables that it declares, and not to those of a split loop."""
    appends = [each for each in all_steps(body) if isinstance(each, Append)]
    tables = {each.root for each in targets_in(appends) if each.root.rank}
    return bool(tables) and not tables.isdisjoint(defined_in(body))


def in_order_parts(split: Split) -> ParallelLoop:
    """What a kernel runs beside the middle, as a loop that owns the tables and a batch's ends."""
    body = (*map(Declare, split.tables), *split.lead, *split.trail)
    return ParallelLoop((split.first, split.last), (make.ONE, make.ONE), body)


def without_append(loop: Loop) -> Loop | None:
    """The rest of a loop, if lanes along it can make its records in order. Else None."""
    appends = [each for each in all_steps(loop.body) if isinstance(each, Append)]
    if not appends:
        return loop
    inner = (each for each in all_steps(loop.body) if isinstance(each, Loop | Repeat))
    if any(isinstance(step, Append) for each in inner for step in all_steps(each.body)):
        return None

    def rest(body: Body) -> Body:
        return tuple(with_bodies(each, rest) for each in body if not isinstance(each, Append))

    return replace(loop, body=rest(loop.body))
