"""Finds an extreme and its companions by parts, each of which runs the user's test in order.

    do i = 1, n                             parallel part
      if (x(i) > best) then                   $best = best
        best = x(i)                   ->      loop over its trips: the same test, on $best and $at
        at = i                                $bests(part) = $best;  $ats(part) = $at
                                            the host takes the winner among the parts

A part is one trip if that holds loops. Otherwise it is a *stripe*: every 32nd trip of a block, so
that neighbouring parts read neighbours in memory. Equals are settled by the number of the trip.
"""

from __future__ import annotations

from dataclasses import replace

from esharp.elemental.arrays import Array, Positions
from esharp.elemental.builder import Builder
from esharp.elemental.loops.folds.copies import with_steps_replaced
from esharp.elemental.loops.folds.rules import Update
from esharp.elemental.loops.folds.search import Found, Search, is_safe_with
from esharp.ir import make
from esharp.ir.entities import INDEX, INTEGER, LOGICAL
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import Index, index, narrowed, offset
from esharp.ir.loops import Body, Loop, ParallelLoop, Step, Store, When
from esharp.ir.queries import may_fault
from esharp.ir.walk import children, descendants, replaced, replaced_in

_ACROSS, _MOST_ALONG = 32, 256  # the stripes of a block, and the trips of a stripe


class Parts:
    """How the trips of a loop are shared out. It emits what the host must work out first."""

    def __init__(self, b: Builder, loop: ParallelLoop, *, is_striped: bool) -> None:
        self._loop, self.is_striped = loop, is_striped
        self.indices, self.extents = loop.indices, loop.extents
        self.turn: Expr = make.integer(1, INTEGER)  # which of its part's trips is running
        if is_striped:
            rows = _rounded_up(loop.extents[0], make.integer(_ACROSS))
            self._along = b.let("along", _clamped(rows, _MOST_ALONG))
            self.indices = b.counter("stripe"), b.counter("block")
            self.extents = make.integer(_ACROSS), b.let("blocks", _rounded_up(rows, self._along))
            self._turn = b.counter("turn", INTEGER)
            self.turn = make.variable(self._turn)
        self.at = [make.variable(each) for each in self.indices]

    def trip(self, at: Positions, turn: Expr) -> Index:
        """How many come before it in the user's loop."""
        if not self.is_striped:
            return offset(at, self.extents)
        return offset([at[0], turn, at[1]], [_ACROSS, self._along])

    def loop(self, opening: Body, body: Body, closing: Body) -> ParallelLoop:
        if self.is_striped:
            trip = self.trip(self.at, self.turn) + 1
            numbers: dict[Expr, Expr] = {make.variable(self._loop.indices[0]): trip.expr()}
            body = replaced_in(body, numbers)
            exists = make.compare(trip.expr(), "<=", self._loop.extents[0])
            first, last = make.integer(1, INTEGER), narrowed(self._along, INTEGER)
            body = (Loop(self._turn, first, last, first, (When(exists, body),)),)
        steps = (*opening, *body, *closing)
        return replace(self._loop, indices=self.indices, extents=self.extents, body=steps)


def _rounded_up(count: Expr, divisor: Expr) -> Expr:
    return make.binary("/", (index(count) + divisor - 1).expr(), divisor)


def _clamped(value: Expr, most: int) -> Expr:
    at_most = make.intrinsic("min", INDEX, value, make.integer(most))
    return make.intrinsic("max", INDEX, at_most, make.ONE)


class Location:
    """One fold's variables in a part, and the arrays in which the parts leave them."""

    def __init__(self, b: Builder, search: Search, found: Found, parts: Parts) -> None:
        self._b, self._search, self._found, self._parts = b, search, found, parts
        self._rule = found.rule
        self._first = None if self._rule.takes_unordered else self._first_total()
        self.opening = b.collect(self._declare)
        self._arrays: dict[Designator, Array] = {
            each: b.temporary(f"{each.root.name}_of_part", each.type, parts.extents)
            for each in (self._turn, self._best, *self._kept, *filter(None, [self._has_nan]))
        }
        self.closing: Body = tuple(Store(x.place(parts.at), own) for own, x in self._arrays.items())

    def _first_total(self) -> Expr:
        """After a NaN in an earlier part, a term below this could win, so some rules have none."""
        b, total = self._b, self._search.outside(self._found.total)
        if not may_fault(total):
            return b.let("first", total)
        first = b.variable("first", total.type, make.number(0, total.type))
        has_parts = make.all_of(make.compare(each, ">", make.ZERO) for each in self._parts.extents)
        b.when(has_parts, lambda: b.store(first, total))
        return first

    def _declare(self) -> None:
        b, of = self._b, self._found.total.type
        self._turn = b.variable("turn", INTEGER, make.integer(0, INTEGER))  # of its last update
        self._best = b.variable("best", of, self._first or make.intrinsic("nan", of))
        self._has_nan = None if self._first else b.variable("has_nan", LOGICAL, make.FALSE)
        sources = self._sources(self._found.updates[0])
        self._kept = [b.variable("kept", x.type, make.number(0, x.type)) for x in sources]

    def _sources(self, update: Update) -> list[Expr]:
        """What an update must keep. A value that may fault waits until its trip has won."""
        found: list[Expr] = []
        for each in update.companions:
            is_safe = is_safe_with(each.value, update)
            found += [each.value] if is_safe else self._scalars_in(each.value)
        return found

    def _scalars_in(self, value: Expr) -> list[Expr]:
        places = (x for x in descendants(value) if isinstance(x, Designator) and not x.rank)
        varying = (x for x in places if not children(x) and not self._search.is_unchanged(x))
        return list(dict.fromkeys(varying))

    def updates(self) -> dict[Step, Body]:
        return {each.step: self._update(each) for each in self._found.updates}

    def _update(self, update: Update) -> Body:
        b, sources = self._b, self._sources(update)

        def offer(term: Expr) -> None:
            value = b.let("term", term)
            taken = [Store(self._best, value), Store(self._turn, self._parts.turn)]
            taken += map(Store, self._kept, sources)
            b.emit(When(self._rule.takes(value, self._best), tuple(taken)))
            if self._has_nan:
                b.store(self._has_nan, make.any_of([self._has_nan, make.is_nan(value)]))

        guard = make.all_of(update.guards)
        return b.collect(lambda: b.when(guard, lambda: list(map(offer, update.terms))))

    def winner(self) -> Designator | None:
        """Emits the host's search of the parts. Gives the variable that tells of a NaN, if any."""
        b, parts = self._b, self._parts
        self._trip = b.variable("trip", INDEX, make.ZERO)
        self._won = {
            own: b.variable(own.root.name, own.type, make.number(0, own.type))
            for own in self._arrays
        }

        def visit(at: Positions) -> None:
            part = {own: array.place(at) for own, array in self._arrays.items()}
            trip = (parts.trip(at, part[self._turn]) + 1).expr()
            term, best = part[self._best], self._won[self._best]
            strictly = replace(self._rule, takes_equal=False, takes_unordered=False)
            is_preferred = make.compare(trip, ">" if self._rule.takes_equal else "<", self._trip)
            reasons = [
                make.compare(self._trip, "==", make.ZERO),
                strictly.takes(term, best),
                make.all_of([make.compare(term, "==", best), is_preferred]),
            ]
            taken = [Store(self._won[x], part[x]) for x in (self._best, *self._kept)]
            if nan := self._has_nan:
                reasons += [part[nan], make.is_nan(best)]
                taken.append(Store(self._won[nan], make.any_of([self._won[nan], part[nan]])))
            take = When(make.any_of(reasons), (Store(self._trip, trip), *taken))
            b.emit(When(make.compare(part[self._turn], ">", make.integer(0, INTEGER)), (take,)))

        b.loop(parts.extents, visit, in_order=True)
        return self._has_nan and self._won[self._has_nan]

    def stores(self) -> Step:
        """The winner's, to the user's variables."""
        update, best = self._found.updates[0], self._won[self._best]
        outside, kept = self._search.outside, (self._won[each] for each in self._kept)
        values: list[Expr] = [best] if update.stores_total else []
        for each in update.companions:
            if is_safe_with(each.value, update):
                values.append(next(kept))
            else:
                copies: dict[Expr, Expr] = {x: next(kept) for x in self._scalars_in(each.value)}
                values.append(replaced(each.value, copies))
        steps: Body = tuple(map(Store, map(self._search.place_outside, self._found.places), values))
        if self._has_nan:
            takes = self._rule.takes(best, outside(update.total))
            steps = (When(make.any_of([self._won[self._has_nan], takes]), steps),)
        return When(make.compare(self._trip, ">", make.ZERO), steps)


def by_parts(
    loop: ParallelLoop, parts: Parts, locations: list[Location], others: dict[Step, Body]
) -> ParallelLoop:
    """`others`: the new steps of the folds that need no parts."""
    updates = others | {old: new for each in locations for old, new in each.updates().items()}
    opening = tuple(step for each in locations for step in each.opening)
    closing = tuple(step for each in locations for step in each.closing)
    return parts.loop(opening, with_steps_replaced(loop.body, updates), closing)
