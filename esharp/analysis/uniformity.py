"""Which variables may differ between lanes, and which regions some lanes may leave alone."""

from __future__ import annotations

from esharp.ir.entities import Symbol
from esharp.ir.expressions import Expr
from esharp.ir.loops import Accumulate, Body, Declare, Label, Leave, Let, Loop, Region, Store, When
from esharp.ir.walk import bodies, own_expressions, symbols_in

# The constructs around a step: whether each parts the lanes, and the label of a Region.
_Around = tuple[tuple[bool, Label | None], ...]


class Uniformity:
    """All is taken to be uniform until something shows that it is not."""

    def __init__(self, body: Body = (), lane_index: Symbol | None = None) -> None:
        self.varying: set[Symbol] = {lane_index} if lane_index else set()
        self.divergent: set[Label] = set()
        self._declared_at: dict[Symbol, int] = {}
        found = -1
        while found != len(self.varying) + len(self.divergent):
            found = len(self.varying) + len(self.divergent)
            self._walk(body, ())

    def varies(self, *roots: Expr) -> bool:
        return not self.varying.isdisjoint(symbols_in(*roots))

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
