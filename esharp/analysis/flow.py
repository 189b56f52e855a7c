"""Definite assignment: which scalars some lowered steps surely set, and which they may read first.

After `when c: t = 1`, the variable `t` is not surely set, so a later read of it may see the value
that it had before the steps. Such a variable cannot be private to a trip of a loop.
"""

from __future__ import annotations

from esharp.analysis.liveness import is_set_by_call
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index
from esharp.ir.loops import (
    Accumulate,
    Body,
    Invoke,
    Label,
    Leave,
    Loop,
    ParallelLoop,
    Region,
    Repeat,
    Step,
    Store,
)
from esharp.ir.queries import scalar_symbol
from esharp.ir.walk import all_steps, assigned_in, bodies, own_expressions, symbols_in


def mentions(step: Step) -> set[Symbol]:
    """The variables that a step itself reads or sets, but not those of its bodies."""
    found = symbols_in(*own_expressions(step))
    return found | {step.symbol} if isinstance(step, Accumulate) else found


def mentioned_in(body: Body) -> set[Symbol]:
    return set().union(*map(mentions, all_steps(body)))


def changed_in(body: Body) -> set[Symbol]:
    """The variables that it stores to or folds into."""
    totals = {each.symbol for each in all_steps(body) if isinstance(each, Accumulate)}
    return totals | assigned_in(body)


class DefiniteAssignment:
    """What a body does with scalars, on every path through it."""

    def __init__(self, body: Body) -> None:
        self.read_unset: set[Symbol] = set()  # may be read with the value it had before the body
        self._at_leaves: dict[Label, set[Symbol]] = {}
        at_end = self._walk(body, set())
        self.surely_set = _on_each_path(at_end, *self._at_leaves.values()) or set()

    def _walk(self, body: Body, before: set[Symbol]) -> set[Symbol] | None:
        """None if no path comes to its end."""
        known = set(before)
        for step in body:
            targets = _set_by(step)
            read = [each for each in _operands(step) if not any(each is t for t in targets)]
            self.read_unset |= symbols_in(*read) - known
            if isinstance(step, Accumulate) and step.symbol not in known:
                self.read_unset.add(step.symbol)
            known.update(each.root for each in targets)
            if isinstance(step, Leave):
                self._at_leaves[step.label] = known & self._at_leaves.get(step.label, known)
                return None
            ends = [self._walk(inner, known) for inner in bodies(step)]
            if isinstance(step, Repeat):
                return None
            if isinstance(step, Region):
                ends.append(self._at_leaves.pop(step.label, None))
            elif isinstance(step, Loop) and not surely_has_trips(step):
                continue
            if ends and not isinstance(step, ParallelLoop):
                if (after := _on_each_path(*ends)) is None:
                    return None
                known = after
        return known


def _on_each_path(*ends: set[Symbol] | None) -> set[Symbol] | None:
    reached = [each for each in ends if each is not None]
    return set.intersection(*reached) if reached else None


def surely_has_trips(loop: Loop) -> bool:
    span, step = (index(loop.stop) - loop.start).constant, index(loop.step).constant
    return span is not None and step is not None and step != 0 and span * step >= 0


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
        targets = [actual for dummy, actual in pairs if is_set_by_call(dummy)]
    return [each for each in targets if isinstance(each, Designator) and scalar_symbol(each)]


def escaping_leaves(body: Body) -> list[Leave]:
    """The Leaves that go to a Region outside the body."""
    steps = list(all_steps(body))
    labels = {step.label for step in steps if isinstance(step, Region)}
    return [step for step in steps if isinstance(step, Leave) and step.label not in labels]
