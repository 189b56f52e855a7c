"""Finds the counters that pack: each goes up by one at one place, and says where to store.

    when x(i) > 0
      m = m + 1             the counter
      b(m) = x(i)           one of its stores; so is `c(k, m) = ...` in a loop over `k` just here

The stores will be made after the loop. So the loop may not otherwise use `b`, unless it packs in
place, and reads `b(i)` ahead of them.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.overlap import route_of
from esharp.elemental.builder import Builder
from esharp.elemental.loops.uses import Use, Uses
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import Index, index, lower_bound
from esharp.ir.loops import Body, Loop, ParallelLoop, Repeat, Step, Store
from esharp.ir.queries import is_simple_type, may_fault
from esharp.ir.walk import all_steps, bodies, children, descendants, replaced, symbols_in
from esharp.records import frozen


class Packed(NamedTuple):
    step: Store
    loops: tuple[Loop, ...]  # around it, innermost first; each counts from 1 to a steady bound
    is_early: bool  # it comes before the counter goes up


@frozen
class Counter:
    step: Store
    stores: tuple[Packed, ...]

    @property
    def place(self) -> Designator:
        return self.step.target

    def target(self, store: Packed, count: Index) -> Designator:
        """Where it goes, the time that the counter reaches this count."""
        found = replaced(store.step.target, {self.place: (count - store.is_early).expr()})
        assert isinstance(found, Designator)
        return found


def counters_of(b: Builder, loop: ParallelLoop) -> list[Counter]:
    stores = (each for each in all_steps(loop.body) if isinstance(each, Store))
    if not any(map(_goes_up, stores)):
        return []
    return list(_counters_in(loop.body, Uses(loop.body, b.graph)))


def _goes_up(step: Store) -> bool:
    place = step.target
    if place.type.category is not Category.INTEGER or place.root.has(Attribute.GENERATED):
        return False
    return not children(place) and (index(step.value) - place).constant == 1


def _counters_in(body: Body, uses: Uses) -> Iterator[Counter]:
    for position, step in enumerate(body):
        if isinstance(step, Store) and _counts(step, uses):
            stores = (
                Packed(store, loops, at < position)
                for at, each in enumerate(body)
                for store, loops in _stores(each, (), uses)
                if _is_placed_by(store.target, step.target, loops, uses)
                if not escaping_leaves(body[min(at, position) : max(at, position)])
            )
            yield Counter(step, tuple(stores))
        for inner in bodies(step):
            yield from _counters_in(inner, uses)


def _counts(step: Store, uses: Uses) -> bool:
    place = step.target
    if not _goes_up(step) or may_fault(place):
        return False
    found = uses.of(route_of(place))
    is_plain = all(each.place == place and not each.is_hidden for each in found)
    is_read = any(each.step is not step for each in found)  # else it is only a fold
    return is_plain and is_read and sum(each.is_write for each in found) == 1


def _stores(
    step: Step, loops: tuple[Loop, ...], uses: Uses
) -> Iterator[tuple[Store, tuple[Loop, ...]]]:
    if isinstance(step, Store) and step.target.root not in uses.own:
        yield step, loops
    elif isinstance(step, Loop) and integer_value(step.start) == integer_value(step.step) == 1:
        if _is_steady(step.stop, uses) and not escaping_leaves(step.body):
            yield from (x for each in step.body for x in _stores(each, (step, *loops), uses))


def _is_steady(expr: Expr, uses: Uses) -> bool:
    """And is so simple that it may be evaluated where the user's loop would not."""
    return uses.is_steady(expr) and not may_fault(expr)


def _is_placed_by(place: Designator, counter: Expr, loops: tuple[Loop, ...], uses: Uses) -> bool:
    if not is_simple_type(place.type) or counter not in descendants(*children(place)):
        return False
    known: dict[Expr, Expr] = {make.variable(each.variable): make.ONE for each in loops}
    return all(uses.is_steady(replaced(x, known | {counter: make.ONE})) for x in children(place))


def tests_of_reads(
    counter: Counter, loop: ParallelLoop, uses: Uses, first: Index
) -> list[Expr] | None:
    """What must hold for no read to meet an earlier store. None if that is not known.

    `first`: the counter's value after it first goes up.
    """
    own = {each.step for each in counter.stores}
    order = {step: number for number, step in enumerate(all_steps(loop.body))}
    in_loops = (x.body for x in order if isinstance(x, Loop | Repeat))
    is_once_a_trip = not any(counter.step in all_steps(each) for each in in_loops)
    tests: dict[Expr, None] = {}
    for store in counter.stores:
        for use in uses.of(route_of(store.step.target)):
            if use.is_write and use.step in own:
                continue
            if use.is_write or not is_once_a_trip:
                return None
            if (
                gap := _lead_of(use, counter.target(store, first), counter, store, loop, uses)
            ) is None:
                return None
            is_ahead = order[use.step] <= order[store.step] and not store.loops
            may_meet = is_ahead or _is_a_copy(store.step, use.place)
            tests[make.compare(gap.expr(), ">=" if may_meet else ">", make.ZERO)] = None
    return list(tests)


def _lead_of(
    read: Use, first: Designator, counter: Counter, store: Packed, loop: ParallelLoop, uses: Uses
) -> Index | None:
    """How far the first trip's read is ahead of the first store, if no later one is nearer."""
    ours, theirs = children(store.step.target), children(read.place)
    if read.is_hidden or read.place.rank or route_of(read.place) != route_of(first):
        return None
    if sum(bool(part.subscripts) for part in first.parts) != 1 or len(ours) != len(theirs):
        return None
    stored, trip = index(ours[-1]).split(counter.place), make.variable(loop.indices[0])
    moving = index(theirs[-1]).split(trip)
    if not stored or not moving or stored[0].constant != 1 or (moving[0].constant or 0) < 1:
        return None
    if not all(_is_steady(each.expr(), uses) for each in (stored[1], moving[1])):
        return None
    ranked = next(n for n, part in enumerate(first.parts, 1) if part.subscripts)
    whole = make.whole(first.parts[:ranked])
    for axis, (mine, other) in enumerate(zip(ours[:-1], theirs[:-1], strict=True)):
        above = (index(other) - lower_bound(whole, axis)).constant
        if counter.place.root in symbols_in(mine) or (
            mine != other and (above is None or above < 0)
        ):
            return None
    return moving[0] + moving[1] - children(first)[-1]


def _is_a_copy(store: Store, read: Designator) -> bool:
    """Whether the store changes nothing if it goes to the column that is read."""
    source = store.value
    if not isinstance(source, Designator) or route_of(source) != route_of(store.target):
        return False
    is_in_line = children(source)[:-1] == children(store.target)[:-1]
    return is_in_line and children(source)[-1] == children(read)[-1]
