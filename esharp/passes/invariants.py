"""What must hold of the result of each pass. `ir/checks.py` has the rules for lowered steps."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from esharp.elemental.lowering import Lowered
from esharp.elemental.sites import FoundSites
from esharp.ir.checks import check
from esharp.ir.loops import Body, ParallelLoop
from esharp.ir.sites import all_sites
from esharp.ir.walk import all_steps, defined_in
from esharp.partition.kernels import SimdKernel
from esharp.partition.plans import Candidate, Form, Plan, Plans
from esharp.partition.rolling import RollingLoop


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
                    loops = tuple(each.loop for each in kernel.schedule.forms)
                    yield from self._of_steps(loops, around=result.body)
            case tuple((Plan(), *_)):
                yield from _plans_are_numbered_in_order(result)
                for form in (x for plan in result for x in (plan.host, plan.serial) if x):
                    yield from self._of_steps(form.lowered.body if form.lowered else ())
                    yield from _each_loop_has_a_kernel(form)

    def _of_steps(self, body: Body, around: Body = ()) -> Iterator[str]:
        """`around`: the site's steps, if `body` holds the loops that a kernel makes of one."""
        if body not in self._valid:
            loops = [x for x in all_steps(around or body) if isinstance(x, ParallelLoop)]
            given = {each.window for each in loops if isinstance(each, RollingLoop)}
            given |= defined_in(around) - defined_in(loops) if around else set()
            if not (found := check(body, frozenset(given))):
                self._valid.add(body)
            yield from found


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
