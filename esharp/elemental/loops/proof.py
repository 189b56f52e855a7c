"""Proves that the trips of a loop may run in any order, or tells the user what prevents it."""

from __future__ import annotations

from esharp.analysis.dependence import DependenceTest, Distinct
from esharp.elemental.builder import Builder
from esharp.ir.loops import ParallelLoop
from esharp.reasons import Reason, Refusal


def obstacle_to_any_order(b: Builder, loop: ParallelLoop) -> Refusal | None:
    """None if the trips are independent wherever the tests of `preconditions/` pass."""
    verdict = DependenceTest(loop, b.graph).of_loop()
    places = [each.write for each in verdict.dependences]
    places += (each.place for each in verdict.conditions if isinstance(each, Distinct))
    if not places:
        return None
    message = f"one trip may use what another stores to {places[0].root.name}"
    return Refusal(Reason.DEPENDENCE, message)
