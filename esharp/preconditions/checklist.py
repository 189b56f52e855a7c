"""Collects the tests of one checkpoint, with the steps that prepare for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field

from esharp.analysis.effects import CallGraph
from esharp.ir import make
from esharp.ir.entities import LOGICAL
from esharp.ir.expressions import Expr, Literal
from esharp.ir.indices import Index
from esharp.ir.loops import Body, Declare, Step, Store, When
from esharp.ir.walk import with_children
from esharp.preconditions.ahead import guards_of
from esharp.records import mutable


class TooEarly(Exception):
    """A test needs a value that the site computes after this checkpoint."""


@mutable
class Checklist:
    graph: CallGraph
    is_last_chance: bool  # no later checkpoint is left to try
    given: Sequence[Expr] = ()  # the host has tested these already
    equals: dict[Expr, Expr] = field(default_factory=dict)
    is_incomplete: bool = False
    steps: list[Step] = field(default_factory=list)
    _tests: dict[Expr, tuple[Expr, ...]] = field(default_factory=dict)  # each with its guards
    _slacks: list[Index] = field(default_factory=list)  # each must be at least 0

    def require(self, test: Expr, guards: Sequence[Expr] = ()) -> None:
        """It counts as passed where a guard fails, or what it reads does not exist."""
        self._tests[test] = self.still_open([*guards_of(test), *guards])

    def require_equal(self, first: Expr, second: Expr, guards: Sequence[Expr]) -> None:
        """Unless it follows from the others."""
        ours, theirs = (self.equals.get(each, each) for each in (first, second))
        if ours == theirs:
            return
        self.require(test := make.compare(first, "==", second), guards)
        if not self._tests[test]:
            kept, other = (theirs, ours) if isinstance(theirs, Literal) else (ours, theirs)
            self.equals = {x: kept if y == other else y for x, y in self.equals.items()}
            self.equals[other] = kept

    def simplified(self, expr: Expr) -> Expr:
        """With one name for all extents that have been found equal."""
        return self.equals.get(expr) or with_children(expr, self.simplified)

    def require_at_least_zero(self, value: Index) -> None:
        if value.constant is not None:
            if value.constant < 0:
                self.require(make.FALSE)
            return
        gaps = [(each - value).constant for each in self._slacks]
        if all(gap is None or gap > 0 for gap in gaps):
            pairs = zip(self._slacks, gaps, strict=True)
            self._slacks = [*(each for each, gap in pairs if gap is None), value]

    def leave_out(self, earlier: Checklist) -> None:
        self._tests = {x: y for x, y in self._tests.items() if x not in earlier._tests}

    def still_open(self, guards: Sequence[Expr]) -> tuple[Expr, ...]:
        return tuple(each for each in dict.fromkeys(guards) if each not in self.given)

    def try_later(self) -> None:
        self.is_incomplete = True
        if not self.is_last_chance:
            raise TooEarly

    def finished(self) -> tuple[Body, Expr]:
        """The steps, and the condition that holds after them if all tests pass."""
        for slack in self._slacks:
            more = Index(term for term in slack.terms if term[0] > 0)
            self.require(make.compare((more - slack).expr(), "<=", more.expr()))
        by_guards: dict[tuple[Expr, ...], list[Expr]] = {(): []}
        for test, guards in self._tests.items():
            by_guards.setdefault(guards, []).append(test)
        unguarded = make.all_of(by_guards.pop(()))
        if not by_guards:
            return tuple(self.steps), unguarded
        is_safe = make.variable(make.generated("is_safe", LOGICAL))
        steps = [*self.steps, Declare(is_safe.root), Store(is_safe, unguarded)]
        for guards, tests in by_guards.items():
            steps += guarded(guards, (Store(is_safe, make.all_of([is_safe, *tests])),))
        return tuple(steps), is_safe


def guarded(guards: Sequence[Expr], body: Body) -> Body:
    """One at a time, since a later guard may need an earlier one to hold."""
    for guard in reversed(guards):
        body = (When(guard, body),)
    return body
