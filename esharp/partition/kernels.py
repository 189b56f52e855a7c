"""Makes a parallel loop into a kernel of the SIMD tier, or says why it cannot be one.

The input is a loop whose calls are inlined. Its schedules are tried from the best down. The first
that is legal gets its lanes, is outlined, and is hashed. The output holds no text: for `a = 2 * b`
it says "lanes across the elements, 8 of them; takes b, a and the extent; writes a".
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from esharp.analysis.effects import CallGraph
from esharp.analysis.facts import Facts
from esharp.analysis.uniformity import Uniformity
from esharp.ir import make
from esharp.ir.entities import Scope, Symbol
from esharp.ir.expressions import Expr
from esharp.ir.indices import Index, extreme_of, index, trip_count
from esharp.ir.interface import KernelCall
from esharp.ir.layouts import element_count, layout_of
from esharp.ir.loops import Body, Declare, Loop, ParallelLoop
from esharp.ir.symbols import accessor_name, is_hidden, tagged
from esharp.ir.walk import accumulated_outside, all_steps
from esharp.options import Machine
from esharp.partition.batches import in_order_parts, values_of_a_trip
from esharp.partition.cost import Costs
from esharp.partition.digests import kernel_digest
from esharp.partition.evaluation import Evaluation, is_known
from esharp.partition.lanes import Schedule, schedules
from esharp.partition.legality import check_kernel, check_local_arrays
from esharp.partition.locals import is_invariant
from esharp.partition.outline import Outline
from esharp.partition.touches import Touch
from esharp.partition.widths import has_wide_vectors
from esharp.reasons import Reason, Refusal
from esharp.records import frozen

_MANY_BYTES = 1 << 19  # of the work arrays of one element


@frozen
class KernelSetting:
    """What all the kernels of one translation share."""

    graph: CallGraph
    machine: Machine
    is_strict: bool
    must_vectorise: bool
    unit: str = ""
    # Of its submodules, in other files. They export only what their own procedures read.
    parents: frozenset[Scope] = frozenset()
    is_do_loop: bool = False  # whether the site is one
    may_spread: bool = False  # over MPI ranks
    keeps_axes: bool = False  # a rank gives one chunk to either this kernel or a device's

    def accessor_of(self, variable: Symbol) -> str:
        if variable.owner in self.parents and is_hidden(variable):
            message = f"a procedure that it calls reads {variable.name}, which the site hides"
            raise Refusal(Reason.INACCESSIBLE, message)
        return accessor_name(variable, self.unit)

    def schedules(self, loop: ParallelLoop) -> list[Schedule]:
        lanes = self.machine.vector_bytes // 4
        return schedules(
            loop,
            self.graph,
            lanes,
            must_vectorise=self.must_vectorise,
            is_do_loop=self.is_do_loop,
            is_strict=self.is_strict,
            keeps_axes=self.keeps_axes,
        )


def kernel_setting(facts: Facts) -> KernelSetting:
    options = facts.options
    return KernelSetting(
        facts.graph,
        facts.machine,
        is_strict=options.fp == "strict",
        must_vectorise=options.always_parallel,
        unit=options.unit,
        parents=facts.imported_parents,
        may_spread=options.distribute,
        keeps_axes=options.distribute and bool(options.devices),
    )


@frozen
class Sizes:
    """Of one element. From these, a kernel that has two forms chooses one. 0 stands for unknown."""

    own_bytes: Expr  # of its work arrays
    most_trips: Expr  # of its inner loops


@frozen
class SimdKernel:
    setting: KernelSetting
    schedule: Schedule
    evaluation: Evaluation
    lanes: int
    cycles: Expr  # of one element in scalar code
    sizes: Sizes
    call: KernelCall  # the host passes the number of the site before these arguments
    digest: str
    is_cold: bool = False  # it takes so little of a run that a quick build matters more
    touches: Sequence[Sequence[Touch]] = ()  # of each form, if its loop may wait in a chain


@frozen
class HiddenSpan:
    """A routine that measures a module variable, for a site that cannot name it."""

    call: KernelCall


Kernel = SimdKernel | HiddenSpan


class HiddenSpans:
    """Gathers those of one site."""

    def __init__(self, setting: KernelSetting) -> None:
        self._setting = setting
        self.spans: tuple[HiddenSpan, ...] = ()

    def routine(self, variable: Symbol) -> str:
        accessor = self._setting.accessor_of(variable)
        stem = variable.name[:32].replace("$", "_")
        name = tagged(f"esharp_span_{stem}", accessor + self._setting.unit)
        self.spans += (HiddenSpan(KernelCall(name, (), ((variable, accessor),))),)
        return name


def simd_kernel(loop: ParallelLoop, costs: Costs, setting: KernelSetting) -> SimdKernel:
    """If no schedule is legal, raises the `Refusal` of the best one."""
    refusals = []
    for schedule in setting.schedules(loop):
        try:
            return _kernel(schedule, costs.of_element(loop).expr(), costs, setting)
        except Refusal as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _kernel(schedule: Schedule, cycles: Expr, costs: Costs, setting: KernelSetting) -> SimdKernel:
    rolling, machine = schedule.rolling, setting.machine
    loops = [each.loop for each in schedule.forms]
    loops += [in_order_parts(schedule.split)] if schedule.split else []
    evaluation = Evaluation(loops, costs.host_can_name, rolling.window if rolling else None)
    check_kernel(evaluation)

    lanes = machine.vector_bytes // 4
    widths = [has_wide_vectors(*each, evaluation) for each in _in_lanes(schedule, lanes, machine)]
    sizes = Sizes(_own_bytes(schedule, evaluation), _most_trips(schedule, evaluation))
    if schedule.if_few and sizes.own_bytes == make.ZERO:
        is_long = (index(schedule.loop.extents[0]).constant or 0) >= schedule.few
        is_never_taken = is_long and index(sizes.most_trips).constant is not None
        if is_never_taken or (schedule.short and any(widths) and not widths[0]):
            # The next schedule is this one without it.
            raise Refusal(Reason.UNSUPPORTED, "its second form would cost more than it saves")
    if any(widths):
        lanes //= 2
    for body, uniformity in _in_lanes(schedule, lanes, machine):
        check_local_arrays(body, uniformity, lanes)
    for loop in loops:
        check_local_arrays(loop.body, Uniformity(), 1)

    outline = Outline(evaluation, setting.accessor_of)
    counts = {f"extent{axis}": each for axis, each in enumerate(schedule.loop.extents, 1)}
    counts |= {"cycles": cycles} | ({"reach": rolling.reach} if rolling else {})
    for table in schedule.split.tables if schedule.split else ():
        counts[f"rows{table.rank}"] = values_of_a_trip(table).expr()
    counts |= {"own_bytes": sizes.own_bytes, "most_trips": sizes.most_trips}
    for name, count in counts.items():
        outline.add_count(name, count)
    for fold in accumulated_outside(schedule.loop.body):
        outline.add_result(make.variable(fold.symbol))

    call = outline.call("")
    settings = (
        lanes,
        machine.vector_bytes,
        sorted(machine.vector_math),
        sorted(machine.loaded_math),
        setting.is_strict,
        schedule.few,
        schedule.short,
        setting.may_spread,
    )
    digest = kernel_digest(schedule, evaluation, call, counts.values(), settings)
    call = replace(call, name=tagged(f"esharp_kernel_{digest[:12]}", setting.unit))
    return SimdKernel(setting, schedule, evaluation, lanes, cycles, sizes, call, digest)


def _own_bytes(schedule: Schedule, evaluation: Evaluation) -> Expr:
    steps = all_steps(schedule.loop.body if schedule.if_few else ())
    arrays = (step.symbol for step in steps if isinstance(step, Declare) and step.symbol.rank)
    sizes = (element_count(each) * layout_of(each.type).size for each in arrays)
    total = sum((each for each in sizes if _is_at_hand(each, evaluation)), index(0))
    return make.ZERO if (total.constant or _MANY_BYTES) < _MANY_BYTES else total.expr()


def _most_trips(schedule: Schedule, evaluation: Evaluation) -> Expr:
    steps = all_steps(schedule.if_few.loop.body if schedule.if_few and schedule.short else ())
    loops = [step for step in steps if isinstance(step, Loop)]
    trips = [index(trip_count(each.start, each.stop, each.step)) for each in loops]
    if not trips or not all(_is_at_hand(each, evaluation) for each in trips):
        return make.ZERO
    return extreme_of(trips, 1).expr()


def _is_at_hand(value: Index, evaluation: Evaluation) -> bool:
    """Whether the host can evaluate it, even if no trip would."""
    leaves = (x for x in evaluation.within(*value.factors()) if not evaluation.operands(x))
    is_passed = all(is_known(each) or evaluation.is_host_value(each) for each in leaves)
    return is_passed and all(is_invariant(x, evaluation.changing) for x in value.factors())


def _in_lanes(
    schedule: Schedule, lanes: int, machine: Machine
) -> Iterator[tuple[Body, Uniformity]]:
    """The body of each loop whose trips run side by side, and what varies in it."""
    for form in schedule.forms:
        if form.has_outer_lanes:
            body, _ = form.cut_rows(lanes, machine.vector_bytes)
            yield body, Uniformity(body, form.loop.indices[0])
        for step in all_steps(form.loop.body):
            if isinstance(step, Loop) and step.has_lanes:
                yield step.body, Uniformity(step.body, step.variable)
