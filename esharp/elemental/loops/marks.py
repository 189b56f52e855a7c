"""Turns the ways out of a loop into marks, so that other rewrites can take its trips as whole.

    when a(i) < 0:  leave the loop          when a(i) < 0:  mark
    else:           t = a(i)          ->    t = a(i)

Once a trip has come to a mark, nothing that it or a later trip computes may be kept.
`exits/skipping.py` and `exits/stops.py` see to that.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from esharp.ir import make
from esharp.ir.entities import LOGICAL
from esharp.ir.loops import Accumulate, Body, Fold, Label, Leave, Step, When
from esharp.ir.walk import all_steps, with_bodies

EXIT, STOP = Label("exit"), Label("stop")  # no Region has these
_MARKED = make.generated("marked", LOGICAL)


def ways_out(body: Body) -> dict[Label, Leave]:
    leaves = (x for x in all_steps(body) if isinstance(x, Leave) and x.label in (EXIT, STOP))
    return {each.label: each for each in leaves}


def marked(body: Body) -> Body:
    steps: list[Step] = []
    for step in body:
        step = with_bodies(step, marked)
        if isinstance(step, Leave) and step.label in (EXIT, STOP):
            steps.append(Accumulate(_MARKED, Fold.ANY, make.TRUE, origin=step.origin))
        elif isinstance(step, When) and _is_only_a_mark(step.then):
            steps += (replace(step, otherwise=(), is_rare=True), *step.otherwise)
        elif isinstance(step, When) and _is_only_a_mark(step.otherwise):
            test = make.negated(step.condition)
            steps += (When(test, step.otherwise, is_rare=True, origin=step.origin), *step.then)
        else:
            steps.append(step)
    return tuple(steps)


def is_mark(step: Step) -> bool:
    return isinstance(step, Accumulate) and step.symbol is _MARKED


def is_a_test(step: Step) -> bool:
    """Whether it is a branch that does nothing but mark."""
    return isinstance(step, When) and not step.otherwise and _is_only_a_mark(step.then)


def _is_only_a_mark(body: Body) -> bool:
    return len(body) == 1 and is_mark(body[0])


def with_each(body: Body, instead: Callable[[Step], Body | None]) -> Body:
    """With other steps in the place of those for which `instead` has some."""
    steps: list[Step] = []
    for step in body:
        new = instead(step)
        steps += [with_bodies(step, lambda x: with_each(x, instead))] if new is None else new
    return tuple(steps)
