"""Lowers FORALL: to one loop where its trips are independent, and else statement by statement."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from esharp.analysis.dependence import DependenceTest
from esharp.elemental import masks
from esharp.elemental.arrays import Positions
from esharp.elemental.assignments import assign, sweep
from esharp.elemental.builder import Builder
from esharp.elemental.constructors import Progression, progression
from esharp.elemental.nests import NO_FORALL, Nest, Trip
from esharp.ir import make
from esharp.ir.entities import INDEX
from esharp.ir.loops import ParallelLoop
from esharp.ir.queries import is_constant
from esharp.ir.statement_walk import all_statements, range_bounds
from esharp.ir.statements import Assignment, Forall, Range, Statement, Where
from esharp.ir.walk import children, symbols_in


def forall(b: Builder, statement: Forall) -> None:
    def fused() -> bool:
        space = _as_one_loop(b, statement)
        b.emit_space(space)
        inner = all_statements(statement.body)
        is_single = sum(isinstance(each, Assignment) for each in inner) == 1
        return DependenceTest(space, b.graph).of_loop(is_one_assignment=is_single).is_independent

    steps, is_right = b.capture(fused)
    # gfortran misses some dependences, such as through a subscript, a stride or an inner bound.
    b.gfortran_may_err |= not is_right or _has_hard_ranges(statement)
    if is_right:
        b.emit(*steps)
    else:
        _stepwise(b, NO_FORALL, statement)


def _has_hard_ranges(statement: Forall) -> bool:
    """gfortran also fails on a computed stride, and on an inner mask in a triangular nest."""
    strides = (each.step for each in statement.ranges if each.step)
    if any(children(each) and not is_constant(each) for each in strides):
        return True
    inner = [each for each in all_statements(statement.body) if isinstance(each, Forall)]
    used = symbols_in(*(bound for each in inner for bound in range_bounds(each.ranges)))
    return any(x.mask for x in inner) and any(x.variable in used for x in statement.ranges)


def _as_one_loop(b: Builder, statement: Forall) -> ParallelLoop:
    ranges = [_progression(b, each) for each in _in_storage_order(statement)]

    def trip(at: Positions) -> None:
        pairs = zip(ranges, at, strict=True)
        with b.binding({each.variable: each.value(n) for each, n in pairs}):
            mask = b.scalar(statement.mask) if statement.mask else make.TRUE
            b.when(mask, lambda: _body(b, statement.body))

    return b.space([each.count for each in ranges], trip)


def _progression(b: Builder, of: Range) -> Progression:
    return progression(b, of.variable, of.start, of.stop, of.step)


def _in_storage_order(statement: Forall) -> list[Range]:
    """The index that moves the first target's first subscript should vary fastest."""
    inner = (each for each in all_statements(statement.body) if isinstance(each, Assignment))
    targets = (each.target for each in inner if children(each.target))
    subscripts = [symbols_in(each) for each in children(next(targets, make.ZERO))]

    def first_use(of: Range) -> int:
        uses = (n for n, names in enumerate(subscripts) if of.variable in names)
        return next(uses, len(subscripts))

    return sorted(statement.ranges, key=first_use)


def _body(b: Builder, body: Sequence[Statement]) -> None:
    for statement in body:
        if isinstance(statement, Forall):
            forall(b, statement)
        elif isinstance(statement, Where):
            masks.where(b, statement)
        else:
            assign(b, masks.assignment_in(statement), reallocates=False)


def _stepwise(b: Builder, outer: Nest, statement: Forall) -> None:
    nest = _ranged(b, outer, _in_storage_order(statement))
    if mask := statement.mask:
        saved = nest.saved(b, "mask", masks.SAVED_MASK, lambda: b.scalar(mask))
        unmasked = nest.run
        nest = replace(
            nest, run=lambda trip: unmasked(lambda n: b.when(saved.at(n), lambda: trip(n)))
        )
    for each in statement.body:
        if isinstance(each, Forall):
            _stepwise(b, nest, each)
        elif isinstance(each, Where):
            masks.stepwise(b, nest, each)
        else:
            sweep(b, nest, masks.assignment_in(each))


def _ranged(b: Builder, outer: Nest, ranges: Sequence[Range]) -> Nest:
    bounds = [_saved_bounds(b, outer, each) for each in ranges]
    box = outer.largest(b, lambda trip: [each(trip).count for each in bounds])

    def run(body: Trip) -> None:
        def inner_loops(trip: Positions) -> None:
            inner = [each(trip) for each in bounds]

            def one(at: Positions) -> None:
                pairs = zip(inner, at, strict=True)
                with b.binding({each.variable: each.value(n) for each, n in pairs}):
                    body((*trip, *at))

            b.loop([each.count for each in inner], one)

        outer.run(inner_loops)

    return Nest((*outer.box, *box), run)


def _saved_bounds(b: Builder, outer: Nest, of: Range) -> Callable[[Positions], Progression]:
    """An index's values for each outer trip, as they are before the body changes anything."""
    if not outer.box:
        fixed = _progression(b, of)
        return lambda _: fixed
    start = outer.saved(b, "firsts", INDEX, lambda: _progression(b, of).start)
    count = outer.saved(b, "trips", INDEX, lambda: _progression(b, of).count)
    steps = of.step and outer.saved(b, "steps", INDEX, lambda: _progression(b, of).step)
    return lambda trip: Progression(
        of.variable, start.at(trip), steps.at(trip) if steps else make.ONE, count.at(trip)
    )
