"""Outlines a loop for the GPU, or says why it cannot run there.

The input is a parallel loop or a matrix product. The output is an *offer*, which holds no text: the
kernel's forms, its operands, and its footprint, which is the elements that it may touch. For

    parallel i = 1:n
      a(i) = b(i + 1)

the offer says "a thread for each i; reads n elements of b from the second; fills n of a".
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import field, replace

from esharp.ir import make
from esharp.ir.entities import Category, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import Index, extent, index, trip_count
from esharp.ir.interface import DONE, Argument, KernelCall, Passing
from esharp.ir.layouts import distances, is_contiguous
from esharp.ir.loops import MatrixProduct, ParallelLoop, Step
from esharp.ir.queries import variable_in
from esharp.ir.symbols import tagged
from esharp.ir.walk import accumulated_outside
from esharp.partition.cost import UNKNOWN_TRIPS, Costs
from esharp.partition.evaluation import Evaluation
from esharp.partition.kernels import KernelSetting
from esharp.partition.lanes import schedules_along_first_axis
from esharp.partition.legality import (
    check_copyable,
    check_gpu_operations,
    check_gpu_rounding,
    check_kernel,
)
from esharp.partition.outline import Outline
from esharp.reasons import Reason, Refusal
from esharp.records import frozen
from esharp.residency.accesses import Access, accesses_in
from esharp.residency.footprints import Footprint, Link, Touch, linked_storage, links_of
from esharp.residency.invariants import LaunchInvariants
from esharp.residency.local_arrays import Home, homes_of_arrays, shared_loops
from esharp.residency.rank_offers import RankOffer
from esharp.residency.walks import Walk, walk_for
from esharp.residency.windows import Windows, packable, windows_of

_WARP = 32
_MOST_PARAMETERS = 500  # of 8 bytes, beside the context, in the 4,096 that every GPU takes
_FEW_PARAMETERS = 100  # which any device takes, if a pointer counts as two


class GpuForm:
    """One function of a kernel. The narrow form gives an element a thread, the wide one a block."""

    def __init__(self, loop: ParallelLoop, evaluation: Evaluation, *, checks_bounds: bool) -> None:
        self.loop, self.accesses = loop, accesses_in(loop.body, evaluation)
        self.invariants = LaunchInvariants(loop, evaluation, {x.operand for x in self.accesses})
        self.footprint = Footprint(loop, self.invariants)
        self.homes: dict[Symbol, Home]
        self.homes, self.scratch_bytes = homes_of_arrays(loop.body, self.invariants)
        # Each subscript that the kernel compares with its bounds: how far it goes, and may go.
        self.checks: dict[tuple[Step | None, Designator], dict[int, tuple[Index, Index]]] = {}
        for each in self.accesses if checks_bounds else ():
            for axis in self.footprint.axes_to_check(each):
                distance = distances(each.place.parts[: each.host_parts])[axis]
                limits = self.checks.setdefault((each.step, each.place), {})
                limits[axis] = distance, index(extent(each.operand, axis))

    @property
    def width(self) -> Index:
        """The most trips that the threads of a block share."""
        trips = (trip_count(s.start, s.stop, s.step) for s in shared_loops(self.loop.body))
        counts = (
            each if self.invariants.are_invariant(each) else index(UNKNOWN_TRIPS)
            for each in map(self.invariants.resolved, trips)
        )
        return max(counts, key=lambda x: (x.constant is None, x.constant or 0), default=index(0))


@frozen
class GpuKernel:
    symbol: str
    forms: Sequence[GpuForm]  # the narrow one first
    prefers_wide: bool
    walk: Walk  # of the narrow form
    is_strict: bool
    outline: Outline  # a launch adds its own operands to it
    # Its parameters, in this order. An array that may have gaps is followed by its strides.
    values: tuple[Expr, ...]
    storage: tuple[Designator, ...]
    layout_count: int  # of those strides, and of the bounds of other modules' arrays
    # These add pointers and strides, so that a chunk's data can be streamed.
    windows: Windows = field(default_factory=dict)
    packable: tuple[Designator, ...] = ()

    @property
    def loop(self) -> ParallelLoop:
        return self.forms[0].loop

    @property
    def symbols(self) -> tuple[str, ...]:
        return (self.symbol, f"{self.symbol}_wide")[: len(self.forms)]

    @property
    def accesses(self) -> list[Access]:
        return [access for each in self.forms for access in each.accesses]

    @property
    def parameter_count(self) -> int:
        return len(self.values) + self.layout_count + len(self.storage)

    @property
    def may_stray(self) -> bool:
        """Whether it may find a subscript out of bounds, and give up."""
        return any(each.checks for each in self.forms)


@frozen
class LoopOffer:
    kernel: GpuKernel
    site: int
    call: KernelCall
    cycles: Expr  # of one element
    touches: tuple[Touch, ...]
    links: dict[Designator, dict[Symbol, Link]]
    unsure: set[Symbol]  # the pointers that only called procedures name, which may be undefined
    cpu_call: KernelCall | None = None  # if ranks may take it

    @property
    def symbols(self) -> tuple[str, ...]:
        return self.kernel.symbols

    @property
    def storage(self) -> Iterator[Designator]:
        """Each variable and component whose bytes may go to the device."""
        yield from self.kernel.storage
        yield from linked_storage(self.links)


@frozen
class ProductOffer:
    """The kernels' header holds the tiled matrix product."""

    step: MatrixProduct
    site: int
    call: KernelCall

    @property
    def element(self) -> str:
        """Its type on a device, which has a pair for a complex."""
        of = self.step.result.type
        return ("float" if of.kind == 4 else "double") + "2" * (of.category is Category.COMPLEX)

    @property
    def symbols(self) -> tuple[str, ...]:
        return (f"esharp_product_{self.element}",)

    @property
    def storage(self) -> Iterator[Designator]:
        matrices = map(variable_in, (self.step.result, self.step.left, self.step.right))
        return (each for each in matrices if isinstance(each, Designator))


Offer = LoopOffer | ProductOffer | RankOffer


def launch_name(number: int, setting: KernelSetting) -> str:
    return tagged(f"esharp_launch_{number}", setting.unit)


def product_offer(step: MatrixProduct, name: str, site: int) -> ProductOffer:
    matrices = {"c": step.result, "a": step.left, "b": step.right}
    arguments = (Argument(n, each, Passing.DESCRIPTOR, n == "c") for n, each in matrices.items())
    done = Argument("done", DONE, Passing.ADDRESS, is_written=True)
    return ProductOffer(step, site, KernelCall(name, (*arguments, done), ()))


def gpu_offer(
    step: ParallelLoop,
    number: int,
    site: int,
    costs: Costs,
    setting: KernelSetting,
    unsure: set[Symbol],
) -> LoopOffer:
    """Raises Refusal if it cannot run on a GPU. `number` tells it from the file's other offers."""
    kernel = gpu_kernel(step, f"esharp_gpu_{number}", costs.host_can_name, setting)
    outline, cycles = kernel.outline, costs.of_element(step).expr()
    touches = tuple(touch for form in kernel.forms for touch in form.footprint.of(form.accesses))
    links = links_of(kernel.accesses)
    direct = [each for each in touches if each.operand not in links]
    room = _FEW_PARAMETERS - kernel.parameter_count - len(kernel.storage)
    packed = packable(direct, room)
    room -= sum(each.rank for each in packed)
    windows = windows_of([each for each in direct if each.operand not in packed], room // 2)
    kernel = replace(kernel, windows=windows, packable=packed)
    for touch in touches:
        outline.add_factors(touch.sums)
    for form in kernel.forms:
        outline.add_factors([form.width, form.scratch_bytes])
    outline.add_count("cycles", cycles)
    for result in (*(make.variable(x.symbol) for x in accumulated_outside(step.body)), DONE):
        outline.add_result(result)
    call = outline.call(launch_name(number, setting))
    return LoopOffer(kernel, site, call, cycles, touches, links, unsure)


def gpu_kernel(
    loop: ParallelLoop,
    symbol: str,
    host_can_name: Callable[[Symbol], bool],
    setting: KernelSetting,
    *,
    is_for_python: bool = False,
) -> GpuKernel:
    """One for Python trusts declared bounds, and has no wide form, which is slow to compile."""
    ways = schedules_along_first_axis(loop, setting.graph, _WARP)

    def outlined(*loops: ParallelLoop) -> GpuKernel:
        evaluation = Evaluation(loops, host_can_name)
        check_kernel(evaluation)
        check_gpu_operations(evaluation)
        if setting.is_strict:
            check_gpu_rounding(evaluation)
        forms = [GpuForm(each, evaluation, checks_bounds=not is_for_python) for each in loops]
        outline = _outline(forms, Outline(evaluation, setting.accessor_of))
        check_copyable(outline.storage, Reason.GPU_MEMORY, "a GPU")
        prefers_wide = len(forms) > 1 and not ways[0].has_outer_lanes
        parameters = tuple(outline.values), tuple(outline.storage), _layout_count(outline)
        walk = Walk.PLAIN if is_for_python else walk_for(loops[0])
        found = GpuKernel(
            symbol, forms, prefers_wide, walk, setting.is_strict, outline, *parameters
        )
        if found.parameter_count > _MOST_PARAMETERS:
            raise Refusal(Reason.GPU_MEMORY, f"it takes more than {_MOST_PARAMETERS} operands")
        return found

    narrow = next(each.loop for each in ways if each.has_outer_lanes)
    wide = next((each.loop for each in ways if shared_loops(each.loop.body)), None)
    if wide and not is_for_python:
        with suppress(Refusal):
            return outlined(narrow, wide)
    return outlined(narrow)


def _outline(forms: Sequence[GpuForm], outline: Outline) -> Outline:
    """Adds what a kernel reads beside its bodies."""
    for axis, count in enumerate(forms[0].loop.extents, 1):
        outline.add_count(f"extent{axis}", count)
    for form in forms:
        outline.add_factors(each.offset for each in form.homes.values())
        for limits in form.checks.values():
            outline.add_factors(each for pair in limits.values() for each in pair)
    return outline


def _layout_count(outline: Outline) -> int:
    arrays = [each.parts[-1].symbol for each in outline.storage]
    strides = sum(each.rank for each in arrays if not is_contiguous(each))
    return strides + sum(2 * each.rank for each, _ in outline.call("").views)
