"""Definite assignment: which scalars some lowered steps surely set, and which they may read first.

After `when c: t = 1`, the variable `t` is not surely set, so a later read of it may see the value
that it had before the steps. Such a variable cannot be private to a trip of a loop.
"""

from __future__ import annotations

from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.loops import Accumulate, Body, Invoke, Leave, Region, Step, Store, When
from esharp.ir.queries import scalar_symbol
from esharp.ir.walk import all_steps, bodies, own_expressions, symbols_in


def mentions(step: Step) -> set[Symbol]:
    """The variables that a step itself reads or sets, but not those of its bodies."""
    found = symbols_in(*own_expressions(step))
    return found | {step.symbol} if isinstance(step, Accumulate) else found


class DefiniteAssignment:
    """What a body does with scalars, on every path through it."""

    def __init__(self, body: Body) -> None:
        self.read_unset: set[Symbol] = set()  # may be read with the value it had before the body
        self.surely_set = self._walk(body, frozenset()) or frozenset()

    def _walk(self, body: Body, known: frozenset[Symbol]) -> frozenset[Symbol]:
        for step in body:
            targets = _set_by(step)
            read = [each for each in _operands(step) if not any(each is t for t in targets)]
            self.read_unset |= symbols_in(*read) - known
            if isinstance(step, Accumulate) and step.symbol not in known:
                self.read_unset.add(step.symbol)
            known |= {each.root for each in targets}
            results = [self._walk(inner, known) for inner in bodies(step)]
            if isinstance(step, When):
                known = results[0] & results[1]
            elif isinstance(step, Region):
                known = DefiniteAssignment(_before_any_leave(step.body)).surely_set | known
        return known


def _operands(step: Step) -> list[Expr]:
    if isinstance(step, Invoke):
        return [each for each in step.call.arguments if each]
    return list(own_expressions(step))


def _set_by(step: Step) -> list[Designator]:
    targets: list[Expr | None] = []
    if isinstance(step, Store):
        targets = [step.target]
    elif isinstance(step, Invoke):
        pairs = zip(step.call.procedure.dummies, step.call.arguments, strict=False)
        targets = [actual for dummy, actual in pairs if dummy.is_intent_out]
    return [each for each in targets if isinstance(each, Designator) and scalar_symbol(each)]


def _before_any_leave(body: Body) -> Body:
    for count, step in enumerate(body):
        if escaping_leaves((step,)):
            return body[:count]
    return body


def escaping_leaves(body: Body) -> list[Leave]:
    """The Leaves that go to a Region outside the body."""
    steps = list(all_steps(body))
    labels = {step.label for step in steps if isinstance(step, Region)}
    return [step for step in steps if isinstance(step, Leave) and step.label not in labels]
