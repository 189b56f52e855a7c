"""Runs a loop that may leave early and stores only scalars, by skipping the trips that stay in it.

    do i = 1, n                     1. the user's loop runs its first few trips, as fast as ever
      k = k + b(i)                  2. stages of growing size find the first trip that may leave,
      if (a(i) > 9) exit               and add up `k` for the trips before it
    end do                          3. the user's loop resumes there

So the leaving trip, with whatever it prints or stores, is always run by the user's own text. A
stage that holds a leaving trip is run again up to that trip, if there are totals to be had. If
each trip sets a variable that is read later, the user's loop resumes one trip earlier.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from esharp.analysis.flow import DefiniteAssignment
from esharp.analysis.overlap import route_of
from esharp.analysis.propagation import substituted
from esharp.elemental.builder import Builder
from esharp.elemental.loops.definitions import without_unused_names
from esharp.elemental.loops.exits.sums import StageSums, ordered_sums
from esharp.elemental.loops.folds.regrouping import searched
from esharp.elemental.loops.folds.search import Found, Search
from esharp.elemental.loops.folds.totals import Total
from esharp.elemental.loops.harmless import Harmless
from esharp.elemental.loops.marks import is_mark, with_each
from esharp.elemental.loops.trips import Trips
from esharp.elemental.loops.uses import Uses, with_copies
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, INTEGER, LOGICAL, Attribute, Category
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index, narrowed
from esharp.ir.loops import (
    Accumulate,
    Body,
    Fold,
    Label,
    Leave,
    ParallelLoop,
    Region,
    Repeat,
    Require,
    Resume,
    Route,
    Step,
    Store,
    When,
)
from esharp.ir.queries import evaluated_operands, is_floating
from esharp.ir.statements import Do
from esharp.ir.walk import all_expressions, all_steps, children, has_loops, rewritten, symbols_in
from esharp.reasons import Reason, Refusal

_HEAD_NODES = 40_000  # about so much work is left to the user's loop, before any is shared out
_INNER_TURNS = 32  # a guess
_LONGER_IF_SUMS = 4
_MOST_IN_A_STAGE = 1 << 24
_MAY_SHARE = (
    Attribute.DUMMY | Attribute.COMMON | Attribute.ALIAS | Attribute.TARGET | Attribute.POINTER
)


def skip_to_exit(b: Builder, trips: Trips) -> None:
    """The ways out must be marked, and the scalars private."""
    stride = _stride_of(b, trips)
    search = searched(b, trips.loop) or Search(trips.loop, b.graph)
    folds = [each for each in search.folds if not each.companions and not each.rule.flag]
    loop = replace(trips.loop, body=search.loop.body)
    sums = [x for x in ordered_sums(b, loop.body) if all(x not in each.places for each in folds)]
    surely_set = _last_values(b, loop.body, [*sums, *(x for each in folds for x in each.places)])
    least = 2 if b.always_parallel else _head(loop.body)
    # A loop that adds up reals is no search, and seldom leaves.
    adds_up = sums or any(x.rule.fold is Fold.SUM and is_floating(x.total.type) for x in folds)
    head = 1 if adds_up else least
    least *= _LONGER_IF_SUMS if adds_up else 1
    if (known := index(loop.extents[0]).constant) is not None and known <= 2 * head:
        if not b.always_parallel:
            raise Refusal(Reason.SMALL, "it may end early, and has few trips")
    b.emit(*trips.before)
    stages = _Stages(b, loop.extents[0], head, least, looks_ahead=bool(surely_set))
    stages.run(lambda: stages.one(search, loop, folds, sums, surely_set))
    b.emit(Resume(head, stride, (index(stages.done) * stride).expr()), Require(make.FALSE))


def _stride_of(b: Builder, trips: Trips) -> int:
    """The header is evaluated again after the first trips, so it must be plain and steady."""
    loop = trips.statement
    if not isinstance(loop, Do) or loop.range is None or len(trips.loop.indices) > 1:
        raise Refusal(Reason.EXIT, "it may end early")
    stride = integer_value(loop.range.step) if loop.range.step else 1
    uses, bounds = Uses(trips.loop.body, b.graph), (loop.range.start, loop.range.stop)

    def is_plain(expr: Expr) -> bool:
        return not expr.rank and all(map(is_plain, evaluated_operands(expr)))

    is_steady = all(map(uses.is_steady, bounds)) and loop.range.variable not in symbols_in(*bounds)
    are_integers = all(x.span and x.type.category is Category.INTEGER for x in bounds)
    if not (stride and is_steady and are_integers and all(map(is_plain, bounds))):
        raise Refusal(Reason.EXIT, "it may end early, and its step or its bounds are not plain")
    return stride


def _last_values(b: Builder, body: Body, folded: list[Designator]) -> set[Route]:
    """The user's scalars that each trip sets. Refuses what it stores that cannot be skipped."""
    uses = Uses(body, b.graph)
    stores = (x for x in all_steps(body) if isinstance(x, Store) and x.target.root not in uses.own)
    copies = {}
    for step in (each for each in stores if each.target not in folded):
        name, route = step.target.parts[-1].symbol.name, route_of(step.target)
        if children(step.target):
            message = f"it may end early, so a later trip must not store to {name}"
            raise Refusal(Reason.EXIT, message, step.origin)
        if route not in copies and (reads := [x for x in uses.of(route) if not x.is_write]):
            message = f"it may end early, and each trip needs the {name} of the last"
            raise Refusal(Reason.EXIT, message, reads[0].step.origin)
        copies[route] = make.generated(name, step.target.type)
    surely_set = DefiniteAssignment(with_copies(body, copies)).surely_set
    return {route for route, copy in copies.items() if copy in surely_set}


def _head(body: Body) -> int:
    nodes = max(sum(1 for _ in all_expressions(body)), 10) * (
        _INNER_TURNS if has_loops(body) else 1
    )
    return max(_HEAD_NODES // nodes, 16)


class _Stages:
    def __init__(
        self, b: Builder, count: Expr, head: int, least: int, *, looks_ahead: bool
    ) -> None:
        """`least`: the trips of the first stage."""
        self._b, self._least, self._ahead = b, least, int(looks_ahead)
        self.done = b.variable("done", INDEX, make.integer(head))
        self._limit = b.variable("limit", INDEX, count)  # no trip after this is skipped

    def run(self, stage: Callable[[], object]) -> None:
        b, end = self._b, Label("stages")

        def next_stage() -> None:
            # The work on trips after an exit is at most half of that before it.
            share = make.binary("/", self.done, make.integer(2))
            wanted = make.intrinsic("max", INDEX, share, make.integer(self._least))
            left = (index(self._limit) - self.done - self._ahead).expr()
            most = make.integer(_MOST_IN_A_STAGE)
            self._size = b.let("size", make.intrinsic("min", INDEX, wanted, left, most))
            b.emit(When(make.compare(self._size, "<=", make.ZERO), (Leave(end),)))
            stage()

        b.emit(Region(end, (Repeat(b.collect(next_stage)),)))

    def one(
        self,
        search: Search,
        loop: ParallelLoop,
        folds: list[Found],
        sums: list[Designator],
        kept: set[Route],
    ) -> None:
        b, done, size = self._b, self.done, self._size
        none = make.fold_identity(Fold.MIN, INTEGER)
        first = b.variable("first", INTEGER, none)
        totals = [Total(b, search, each, doubts=True) for each in folds]
        ordered = StageSums(b, sums)
        # These two limits always hold. They show the tests for overlap how far the stages reach.
        skipped = make.intrinsic("max", INDEX, b.let("skipped", done), make.ZERO)
        left = (index(loop.extents[0]) - skipped).expr()
        count = make.intrinsic("min", INDEX, (index(size) + self._ahead).expr(), left)
        position = b.counter("i")
        at = make.variable(position)
        mark = Accumulate(first.root, Fold.MIN, narrowed(at, INTEGER))
        updates = {old: new for each in totals for old, new in each.updates().items()}
        counts = make.compare(narrowed(at, INTEGER), "<=", narrowed(size, INTEGER))
        own = Uses(loop.body, b.graph).own
        dropped: dict[Designator, None] = {}

        def instead(step: Step) -> Body | None:
            if step in updates:
                return updates[step]
            if isinstance(step, Store) and step.target.root not in own and step.target not in sums:
                dropped[step.target] = None
                # Only the user's loop can make a store that some trips leave out.
                return () if route_of(step.target) in kept else (mark,)
            return (mark,) if is_mark(step) else None

        def counted(step: Step) -> Body | None:
            is_total = isinstance(step, Accumulate) and step.symbol not in own and step is not mark
            is_total |= isinstance(step, Store) and step.target in sums
            return (When(counts, (step,)),) if is_total else None

        body = without_unused_names(with_each(loop.body, instead))
        ends = (index(skipped) + 1).expr(), (index(skipped) + count).expr()
        safe = Harmless(b, replace(loop, body=body), mark, ends)
        body = with_each(safe.body, counted) if self._ahead else safe.body
        trip = {loop.indices[0]: (index(skipped) + at).expr()}
        body = rewritten(body, lambda each: substituted(each, trip))
        doubts = [doubt for each in totals for doubt in each.doubts()]

        before_first = (index(done) + first - 1).expr()
        found: Body = (Store(self._limit, before_first),)
        if not totals and not sums:
            reached = (index(self._limit) - self._ahead).expr()
            found += (Store(done, make.intrinsic("max", INDEX, done, reached)),)
        commit: Body = (
            *(x.stores() for x in totals),
            *ordered.stores,
            Store(done, (index(done) + size).expr()),
        )
        if doubts:
            commit = (When(make.any_of(doubts), (Store(self._limit, done),), commit),)
        steps: Body = (
            ordered.split(replace(loop, indices=(position,), extents=(count,), body=body)),
            When(make.compare(first, "==", none), commit, found),
        )
        half = (index(done) + make.binary("/", size, make.integer(2))).expr()
        self._if_all(list(safe.host_tests), steps, Store(self._limit, half))
        # These never run. They tell the tests for overlap what the user's loop stores to.
        for place in (x for x in dropped if x.root.has(_MAY_SHARE) or len(x.parts) > 1):
            b.emit(When(make.FALSE, (Store(place, place),)))

    def _if_all(self, tests: list[Expr], steps: Body, otherwise: Step) -> None:
        b = self._b
        holds = b.variable("in_bounds", LOGICAL, make.TRUE)
        b.emit(*(When(holds, (Store(holds, each),)) for each in tests))
        b.emit(When(holds, steps, (otherwise,)))
