"""Rewrites the plan of one site, so that its kernels may leave their loops in the queue.

Each kernel learns its touches. A `Settle` goes ahead of each of the host's steps that could see an
array, and of each loop that cannot wait. So `a = b`, where `a` is allocatable, becomes

    if .not. allocated(a) .or. size(a, 1) /= size(b, 1)
      settle
    reallocate a from [lbound(b, 1)] shape [size(b, 1)]
    parallel i = 1:size(b, 1)
      a(i) = b(i)
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from esharp.analysis.facts import Facts
from esharp.analysis.same_bits import sameness_of
from esharp.elemental.lowering import Lowered
from esharp.ir import make
from esharp.ir.entities import Attribute
from esharp.ir.expressions import Designator, Expr, Intrinsic
from esharp.ir.indices import extent, product
from esharp.ir.interface import Argument, Passing
from esharp.ir.layouts import element_count
from esharp.ir.loops import (
    Body,
    Declare,
    Finish,
    Let,
    Measure,
    MeasureHidden,
    ParallelLoop,
    Reallocate,
    Require,
    Resume,
    Settle,
    Step,
    Store,
    When,
)
from esharp.ir.queries import evaluated_operands, is_simple_type
from esharp.ir.sites import Site
from esharp.ir.statements import Assignment
from esharp.ir.walk import all_steps, children, own_expressions, with_bodies
from esharp.partition.chains.quiet import LoudError, Quiet, Watches
from esharp.partition.digests import digest_with
from esharp.partition.kernels import SimdKernel
from esharp.partition.measuring import Trait
from esharp.partition.plans import Plan
from esharp.partition.touches import touches_of

LEAST_ELEMENTS = 1 << 14  # of a loop that starts a chain, as in runtime/team/chains.c
# The guard of a site that has a kernel only in case it joins a chain.
NEVER = make.compare(make.ZERO, ">=", make.ONE)
# The runtime answers these from addresses alone.
_OF_ADDRESSES = ("overlap", "apart", "all_apart", "apart_or_in_step", "one_to_one")


def may_chain(facts: Facts) -> bool:
    """On a GPU the data stay in its memory anyway, and ranks must exchange halos between loops."""
    return facts.options.is_for_cpu_alone and not facts.options.entries


def may_edge_a_chain(facts: Facts, site: Site) -> bool:
    """Whether a small site sets the boundary of a large array. As written, it would end a chain."""
    statement = site.statement
    if not site.may_be_hot or not may_chain(facts) or not isinstance(statement, Assignment):
        return False
    if not isinstance(target := statement.target, Designator) or not target.rank:
        return False
    array = target.parts[-1].symbol
    is_large = (element_count(array).constant or LEAST_ELEMENTS) >= LEAST_ELEMENTS
    return target.rank < array.rank and is_large and _has_one_answer(facts, site)


def _has_one_answer(facts: Facts, site: Site) -> bool:
    """Only then may it depend on the state of the queue whether the user's statement runs."""
    same = sameness_of(facts, site)
    return same is not None and not same.hides_flags


def may_be_large(loop: ParallelLoop) -> bool:
    count = product(loop.extents).constant
    return count is None or count >= LEAST_ELEMENTS


def chained(facts: Facts, quiet: Quiet, plan: Plan) -> Plan | None:
    """None if it must run at once."""
    site, form = plan.site, plan.host
    if (
        form is None
        or form.lowered is None
        or not form.kernels
        or not _may_wait(site, form.lowered)
    ):
        return None
    try:
        watched = quiet.values([*form.lowered.conditions, *filter(None, [form.guard])])
        # A size that is out of date can only pick the slower code.
        if any(map(children, watched)) or quiet.values(form.lowered.conditions):
            return None
    except LoudError:
        return None
    by_call = {id(each.call): each for each in plan.kernels}
    kernels: dict[ParallelLoop, SimdKernel] = {}
    for loop, call in form.kernels.items():
        kernel = by_call[id(call)]
        if isinstance(kernel, SimdKernel) and (waiting := _with_touches(kernel)):
            kernels[loop] = by_call[id(call)] = waiting
    if not kernels:
        return None
    body = _Settler(quiet, site, kernels).body(form.lowered.body)
    # What hides its flags as the site ends would miss its own, and lose those of earlier loops.
    hides_flags = form.contest and Trait.HIDES_FLAGS in form.contest.traits
    form = replace(
        form,
        contest=None if hides_flags else form.contest,
        lowered=replace(form.lowered, body=body),
        kernels={**form.kernels, **{loop: each.call for loop, each in kernels.items()}},
        is_chained=True,
        follows_queue=form.guard is not None and _has_one_answer(facts, site),
    )
    return replace(plan, host=form, kernels=tuple(by_call.values()))


def _may_wait(site: Site, lowered: Lowered) -> bool:
    """The site's own arrays are gone once it ends."""
    if not site.may_be_hot or site.is_header or lowered.cases:
        return False
    if any(each.is_do and (each.share or not each.members()) for each in site.parts):
        return False
    return not any(
        isinstance(step, Resume) or (isinstance(step, Let | Declare) and _is_bulky(step))
        for step in _on_the_host(lowered.body)
    )


def _is_bulky(step: Let | Declare) -> bool:
    return bool(step.symbol.rank) or not is_simple_type(step.symbol.type)


def _on_the_host(body: Body) -> Iterator[Step]:
    inside = {
        x
        for each in all_steps(body)
        if isinstance(each, ParallelLoop)
        for x in all_steps(each.body)
    }
    return (each for each in all_steps(body) if each not in inside)


def _with_touches(kernel: SimdKernel) -> SimdKernel | None:
    evaluation, call = kernel.evaluation, kernel.call
    if kernel.is_cold or call.views or (touches := touches_of(kernel.schedule, evaluation)) is None:
        return None
    operands = [x for form in touches for each in form for x in each.operands()]
    needed = evaluation.within(*operands)
    passed = {each.actual for each in call.arguments if each.passing is Passing.VALUE}
    more = dict.fromkeys(x for x in needed if evaluation.is_host_value(x) and x not in passed)
    arguments = [replace(each, is_kept=bool(each.actual.rank)) for each in call.arguments]
    taken = {each.name for each in arguments}
    names = (name for n in range(len(taken) + len(more)) if (name := f"bound{n + 1}") not in taken)
    arguments += (Argument(next(names), each, Passing.VALUE) for each in more)
    call = replace(call, arguments=tuple(arguments))
    digest = digest_with(kernel.digest, evaluation, call, operands)
    call = replace(call, name=call.name.replace(kernel.digest[:12], digest[:12]))
    return replace(kernel, call=call, digest=digest, touches=touches)


class _Settler:
    def __init__(self, quiet: Quiet, site: Site, kernels: dict[ParallelLoop, SimdKernel]) -> None:
        self._quiet, self._kernels = quiet, kernels
        self._statements = {each.source: each.statement for each in site.parts}
        # Since the last loop: None if the queue has been run, and else what has been watched.
        self._watched: Watches | None = {}

    def body(self, steps: Body) -> Body:
        return tuple(each for step in steps for each in self._step(step))

    def _step(self, step: Step) -> Iterator[Step]:
        if self._watched is not None:
            try:
                watches = self._watches(step)
            except LoudError:
                self._watched = None
                yield Settle()
            else:
                known = self._watched
                new = {x: y for x, y in watches.items() if y > known.get(x, -1) or children(x)}
                self._watched = known | new
                yield from (Settle(*each) for each in new.items())
        if isinstance(step, Reallocate) and self._watched is not None:
            yield from _settled_if_it_moves(step)
        if isinstance(step, When):
            step = with_bodies(step, self._branch)
        if any(each in self._kernels for each in all_steps([step])):
            self._watched = {}
            if not isinstance(step, When | ParallelLoop):  # a loop of the host's goes round again
                step = with_bodies(step, lambda inner: (*self.body(inner), Settle()))
                self._watched = {}  # it may be left from anywhere
        yield step

    def _branch(self, steps: Body) -> Body:
        before = self._watched
        steps = self.body(steps)
        self._watched = before
        return steps

    def _watches(self, step: Step) -> Watches:
        quiet = self._quiet
        match step:
            case ParallelLoop() if step in self._kernels:
                actuals = [each.actual for each in self._kernels[step].call.arguments]
                if all(_has_fixed_place(each) for each in actuals if each.rank):
                    return quiet.values([*(x for x in actuals if not x.rank), *step.extents])
            case Store():
                return quiet.store(step.target, step.value)
            case Finish() if isinstance(found := self._statements.get(step.source), Assignment):
                if step.replacements:
                    raise LoudError
                return quiet.assignment(found)
            case Reallocate() if _has_fixed_place(step.target):
                return quiet.values([*step.lowers, *step.extents])
            case Let() | Declare() | When() | Require() | Measure() | MeasureHidden():
                return quiet.values(x for each in own_expressions(step) for x in _values_in(each))
        raise LoudError


def _has_fixed_place(array: Expr) -> bool:
    """Whether no element has to be read to find it."""
    return isinstance(array, Designator) and not any(x.symbol.rank for x in array.parts[:-1])


def _values_in(test: Expr) -> Iterator[Expr]:
    """What a test reads. One of overlap reads only the subscripts of its arrays."""
    if isinstance(test, Intrinsic) and test.name in _OF_ADDRESSES:
        for each in children(test):
            is_span = isinstance(each, Designator) and each.root.has(Attribute.GENERATED)
            if _has_fixed_place(each) and not is_span:
                yield from children(each)
            elif test.name == "overlap" and not is_span:
                yield each
    elif test.type.category is make.TRUE.type.category and not isinstance(
        test, Intrinsic | Designator
    ):
        yield from (x for each in evaluated_operands(test) for x in _values_in(each))
    else:
        yield test


def _settled_if_it_moves(step: Reallocate) -> Body:
    """As the host tests it: a size is asked only of an array that is allocated."""
    sizes = ((extent(step.target, axis), each) for axis, each in enumerate(step.extents))
    moves = make.any_of(make.compare(ours, "/=", wanted) for ours, wanted in sizes)
    is_empty = make.compare(product(step.extents).expr(), "==", make.ZERO)
    exists = make.intrinsic("allocated", make.TRUE.type, step.target)
    return (When(exists, (When(make.any_of([moves, is_empty]), (Settle(),)),)),)
