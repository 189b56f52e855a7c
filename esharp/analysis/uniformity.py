"""Finds what differs from lane to lane in a loop whose trips run side by side.

A variable is *varying* if its value depends on the lane index, or if only some lanes assign it.
Otherwise it is *uniform*. A region is *divergent* if some lanes may leave it while others go on. In

    loop i
      let k = 2 * n
      if a(i) > 0
        t = k

`k` is uniform, and `t` is varying.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from esharp.ir.entities import Category, Symbol
from esharp.ir.expressions import Designator, Expr, Intrinsic, Part
from esharp.ir.indices import Index, index
from esharp.ir.layouts import subscripts_of
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Label,
    Leave,
    Let,
    Loop,
    Region,
    Repeat,
    Store,
    Transfer,
    When,
)
from esharp.ir.make import ZERO
from esharp.ir.queries import INDIRECT, scalar_symbol
from esharp.ir.walk import (
    all_steps,
    bodies,
    children,
    names_any,
    own_expressions,
    symbols_in,
)

_PIECEWISE = ("wrap", "quotient", "remainder")
# In most vectors, each of these moves as one of its first so many arguments does.
_KEEP_STEPS = {"min": None, "max": None, "merge": 2, "mod": 1, "modulo": 1, "abs": 1, "wrap": 1}
# The constructs around a step: whether each parts the lanes, and the label of a Region.
_Around = tuple[tuple[bool, Label | None], ...]


class Uniformity:
    """All is taken to be uniform until something shows that it is not."""

    def __init__(self, body: Body = (), lane_index: Symbol | None = None) -> None:
        self.lane_index = lane_index
        self.varying: set[Symbol] = {lane_index} if lane_index else set()
        self.divergent: set[Label] = set()
        self._declared_at: dict[Symbol, int] = {}
        self._body = body
        found = -1
        while found != len(self.varying) + len(self.divergent):
            found = len(self.varying) + len(self.divergent)
            self._walk(body, ())

    def varies(self, *roots: Expr) -> bool:
        return bool(self.varying) and names_any(self.varying, *roots)

    def moves(self, part: Part) -> bool:
        return self.varies(*subscripts_of(part))

    def is_linear(self, subscript: Index, *, with_guards: bool = True) -> bool:
        """Whether it takes even steps. `with_guards`, that need hold only within a period."""
        for _, factors in subscript.terms:
            moving = list(filter(self.varies, factors))
            if len(moving) > 1 or not all(self._is_linear(each, with_guards) for each in moving):
                return False
        return True

    def _is_linear(self, factor: Expr, with_guards: bool) -> bool:
        if with_guards and isinstance(factor, Intrinsic) and factor.name in _PIECEWISE:
            inner, period = children(factor)
            return not self.varies(period) and self.is_linear(index(inner))
        return scalar_symbol(factor) is self.lane_index

    def is_evenly_spaced(self, place: Designator, *, with_guards: bool = True) -> bool:
        """Whether each lane's address is the same distance from the last one's."""
        has_moved = False
        for part in place.parts:
            if has_moved and part.symbol.has(INDIRECT):
                return False
            moving = list(filter(self.varies, subscripts_of(part)))
            if not all(self.is_linear(index(each), with_guards=with_guards) for each in moving):
                return False
            has_moved |= bool(moving)
        return True

    def likely_step(self, place: Designator) -> int | None:
        """How far apart most vectors' lanes are, where only run time can tell: 0, 1 or None.

        Neighbouring lanes mostly take the same branches. So they are one element apart in
        `a(min(i + 1, n))`, and share `a(k)` if a branch has chosen `k` among uniform values.
        """
        *others, first = (
            *(each for part in place.parts[:-1] for each in subscripts_of(part)),
            *reversed(subscripts_of(place.parts[-1]) or [ZERO]),
        )
        if any(self._step_of(each, self._steps) != 0 for each in others):
            return None
        return self._step_of(first, self._steps)

    def _step_of(self, expr: Expr, steps: Mapping[Symbol | None, int | None]) -> int | None:
        if not self.varies(expr):
            return 0
        if expr.type.category is not Category.INTEGER:
            return None
        if isinstance(expr, Designator):
            return steps.get(scalar_symbol(expr))
        if isinstance(expr, Intrinsic) and expr.name in _KEEP_STEPS:
            found = [self._step_of(x, steps) for x in children(expr)[: _KEEP_STEPS[expr.name]]]
            return None if None in found else max(filter(None, found), default=0)
        total = 0
        for multiple, factors in index(expr).terms:
            step = [None if x == expr else self._step_of(x, steps) for x in factors]
            if None in step or (any(step) and len(factors) > 1):
                return None
            total += multiple * any(step)
        return total if total in (0, 1) else None

    @cached_property
    def _steps(self) -> dict[Symbol | None, int | None]:
        steps: dict[Symbol | None, int | None] = {self.lane_index: 1}
        loops = (step for step in all_steps(self._body) if isinstance(step, Loop | Repeat))
        in_each_trip = {step for loop in loops for step in loop.body}
        for step in all_steps(self._body):
            if isinstance(step, Let | Store | Accumulate):
                symbol = step.target.root if isinstance(step, Store) else step.symbol
                old, new = steps.get(symbol, 0), self._step_of(step.value, steps)
                # The lanes that are still in a loop have counted the same trips.
                counts = symbol in symbols_in(step.value) and step not in in_each_trip
                counts |= isinstance(step, Accumulate)
                is_lost = old is None or new is None or (counts and not new)
                steps[symbol] = None if is_lost else old or new
        return steps

    def _walk(self, body: Body, around: _Around) -> None:
        for step in body:
            varies = self.varies(*own_expressions(step))
            match step:
                case Declare():
                    self._declared_at[step.symbol] = len(around)
                case Let() if varies:
                    self.varying.add(step.symbol)
                case Store():
                    self._assign(step.target.root, varies, around)
                case Accumulate():
                    self._assign(step.symbol, varies, around)
                case Transfer(body=(Store(target=target, value=Designator() as source),)):
                    self.varying |= {target.root, source.root} & self._declared_at.keys()
                case Loop() if self.varies(step.start, step.step):
                    self.varying.add(step.variable)
                case Leave():
                    inside = [label for _, label in around].index(step.label) + 1
                    if any(parts for parts, _ in around[inside:]):
                        self.divergent.add(step.label)
            label = step.label if isinstance(step, Region) else None
            parts = label in self.divergent or (varies and isinstance(step, When | Loop))
            for inner in bodies(step):
                self._walk(inner, (*around, (parts, label)))

    def _assign(self, symbol: Symbol, varies: bool, around: _Around) -> None:
        # A variable from outside the lanes is memory that they share.
        if symbol in self._declared_at:
            if varies or any(parts for parts, _ in around[self._declared_at[symbol] :]):
                self.varying.add(symbol)
