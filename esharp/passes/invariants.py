"""What must hold of the result of each pass. `ir/checks.py` has the rules for lowered steps."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from esharp.elemental.lowering import Lowered
from esharp.elemental.sites import FoundSites
from esharp.ir.checks import check
from esharp.ir.entities import Symbol
from esharp.ir.loops import Body, ParallelLoop
from esharp.ir.sites import all_sites
from esharp.ir.walk import all_steps, defined_in
from esharp.partition.kernels import SimdKernel
from esharp.partition.plans import Candidate, Form, Plan, Plans
from esharp.partition.rolling import RollingLoop
from esharp.partition.walks import FROM_RUNTIME


class Invariants:
    def __init__(self) -> None:
        # Steps never change, so a body that a pass hands on as it was needs no second check.
        self._valid: set[Body] = set()

    def breaches(self, result: object) -> Iterator[str]:
        match result:
            case FoundSites():
                yield from _sites_follow_the_text(result)
            case Lowered():
                yield from self._of_steps(result.body)
            case Candidate():
                yield from self._of_steps(result.body)
                for kernel in (each for each in result.kernels if isinstance(each, SimdKernel)):
                    for form in kernel.schedule.forms:
                        given = _outside_loops(result.body) | {x.root for x in FROM_RUNTIME}
                        yield from check(form.walk, frozenset(given).union(form.loop.indices[2:]))
            case tuple((Plan(), *_)):
                yield from _plans_are_numbered_in_order(result)
                for form in (x for plan in result for x in (plan.host, plan.serial) if x):
                    yield from self._of_steps(form.lowered.body if form.lowered else ())
                    yield from _each_loop_has_a_kernel(form)

    def _of_steps(self, body: Body) -> Iterator[str]:
        if body not in self._valid:
            if not (found := check(body, frozenset(_windows(body)))):
                self._valid.add(body)
            yield from found


def _windows(body: Body) -> set[Symbol]:
    return {each.window for each in all_steps(body) if isinstance(each, RollingLoop)}


def _outside_loops(body: Body) -> set[Symbol]:
    """The generated variables that a kernel may take from the host, or from the runtime."""
    loops = (each for each in all_steps(body) if isinstance(each, ParallelLoop))
    return (defined_in(body) - defined_in(loops)) | _windows(body)


def _sites_follow_the_text(sites: FoundSites) -> Iterator[str]:
    for first, second in pairwise(all_sites(sites.roots)):
        if second.source.start < first.source.start:
            yield f"the site at {second.source.location} is out of order"


def _plans_are_numbered_in_order(plans: Plans) -> Iterator[str]:
    number = 0
    for plan in plans:
        if plan.host and plan.host.number not in (None, number):
            yield f"the site at {plan.site.source.location} has another's number"
        number += len(plan.site.profiled)


def _each_loop_has_a_kernel(form: Form) -> Iterator[str]:
    if form.lowered and form.kernels is not None:
        for step in all_steps(form.lowered.body):
            if isinstance(step, ParallelLoop) and step not in form.kernels:
                yield "a parallel loop has no kernel"
