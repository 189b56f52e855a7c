"""The GPU kernel of one parallel loop: a thread for each element, along the first rank."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from esharp.analysis.effects import CallGraph
from esharp.analysis.overlap import may_alias, may_meet
from esharp.emit_c.expressions import Expressions
from esharp.emit_c.layout import Structures
from esharp.emit_c.memory import Place
from esharp.emit_c.operands import Operands
from esharp.emit_c.text import Names, Writer
from esharp.emit_c.values import name
from esharp.emit_cuda.accesses import STRAYED, Access, DevicePlaces, Log
from esharp.emit_cuda.control import BlockControl, ThreadControl
from esharp.emit_cuda.dialect import CudaArithmetic, CudaOperations
from esharp.emit_cuda.steady import Steady
from esharp.emit_cuda.touches import Touches
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, Attribute, Symbol
from esharp.ir.expressions import Designator
from esharp.ir.indices import Index, index, trip_count
from esharp.ir.loops import Loop, ParallelLoop
from esharp.ir.walk import accumulated_outside, all_steps, defined_in, targets_of
from esharp.options import Machine
from esharp.partition.cost import UNKNOWN_TRIPS
from esharp.partition.lanes import layouts_along_first_axis
from esharp.reasons import Reason, Refusal

WARP = 32
_MOST_PARAMETERS = 500  # of 8 bytes, beside the context, in the 4,096 that every GPU takes

Field = tuple[str, str, str]  # as in `Operands.fields`


@dataclass
class Setting:
    """What the kernels of one program share."""

    graph: CallGraph
    is_strict: bool
    accessor_of: Callable[[Symbol], str]
    structures: Structures = field(default_factory=Structures)
    doubts_bounds: bool = True


@dataclass
class Variant:
    """One printed body."""

    lines: list[str]
    accesses: list[Access]
    checked: dict[Access, list[int]]
    steady: Steady
    scratch_bytes: Index
    changing: set[Symbol]


class DeviceOperands(Operands):
    @property
    def pointers(self) -> dict[str, Designator]:
        """What each pointer among the fields leads to."""
        pairs = self._storage.items()
        return {each.pointer: whole for whole, each in pairs if isinstance(whole, Designator)}


class DeviceKernel:
    """Raises Refusal if the loop cannot run on a GPU."""

    def __init__(
        self,
        setting: Setting,
        symbol: str,
        loop: ParallelLoop,
        site: int,
        host_can_name: Callable[[Symbol], bool],
    ) -> None:
        self.setting, self.symbol, self.loop, self.site = setting, symbol, loop, site
        self.names = Names()
        self.operands = DeviceOperands(
            self.names, setting.structures, host_can_name, setting.accessor_of
        )
        self.folds = accumulated_outside(loop.body)
        members = Names()
        self.totals = {each.symbol: members.fresh(each.symbol.name) for each in self.folds}
        self.extents = [
            self.operands.value(f"extent{axis}", count).code
            if (known := integer_value(count)) is None
            else f"{known}L"
            for axis, count in enumerate(loop.extents, 1)
        ]
        ways = layouts_along_first_axis(loop, setting.graph, WARP)
        self.narrow = self._variant(next(w.loop for w in ways if w.has_outer_lanes), ThreadControl)
        self.prefers_wide = not ways[0].has_outer_lanes
        self.wide, self.width = self._wide(
            next((w.loop for w in ways if not w.has_outer_lanes), None)
        )
        used = set(re.findall(r"\w+", "\n".join(self._all_lines())))
        self.fields: list[Field] = [each for each in self.operands.fields if each[1] in used]
        self.may_stray = STRAYED in used
        if len(self.fields) > _MOST_PARAMETERS:
            raise Refusal(Reason.GPU_MEMORY, f"it takes more than {_MOST_PARAMETERS} operands")

    @property
    def variants(self) -> list[Variant]:
        return [self.narrow, self.wide] if self.wide else [self.narrow]

    @property
    def symbols(self) -> list[str]:
        return [self.symbol, f"{self.symbol}_wide"][: len(self.variants)]

    @property
    def accesses(self) -> list[Access]:
        return [access for each in self.variants for access in each.accesses]

    def _all_lines(self) -> list[str]:
        return [line for each in self.variants for line in each.lines]

    def _wide(self, loop: ParallelLoop | None) -> tuple[Variant | None, Index]:
        """The form that gives a block to each element, and the trips that its threads share."""
        steps = all_steps(loop.body if loop else ())
        shared = [step for step in steps if isinstance(step, Loop) and step.has_lanes]
        if loop is None or not shared:
            return None, index(0)
        try:
            wide = self._variant(loop, BlockControl)
        except Refusal:
            return None, index(0)
        counts = [wide.steady.resolved(trip_count(s.start, s.stop, s.step)) for s in shared]
        counts = [each if wide.steady.all_steady(each) else index(UNKNOWN_TRIPS) for each in counts]
        widest = max(counts, key=lambda each: (each.constant is None, each.constant or 0))
        return wide, widest

    def _variant(self, loop: ParallelLoop, kind: type[ThreadControl]) -> Variant:
        structures, out = self.setting.structures, Writer(1)
        ops = CudaOperations(out, self.names, 1, 0)
        math = CudaArithmetic(ops, Machine(), self.setting.is_strict)
        expressions = Expressions(math, self.operands, structures)
        expressions.places = places = DevicePlaces(
            ops, self.operands, structures, expressions.value
        )
        places.log, places.own = Log(), defined_in([loop])
        written = {target.root for step in all_steps(loop.body) for target in targets_of(step)}
        places.changing = written | places.own
        control = kind(expressions, places, structures, self.site)
        touches = Touches(self.loop, control.steady)
        places.axes_to_check = touches.axes_to_check if self.setting.doubts_bounds else lambda _: []

        totals = [
            control.declare(each.symbol, make.fold_identity(each.fold, each.symbol.type))
            for each in self.folds
        ]
        counters = [self.names.fresh(each.name) for each in loop.indices]
        for symbol, counter in zip(loop.indices, counters, strict=True):
            places.addresses.counters[symbol] = counter
            expressions.variables[symbol] = name(INDEX, counter)
        self._each_element(out, counters, kind is BlockControl, lambda: control.body(loop.body))
        for each, total in zip(self.folds, totals, strict=True):
            if kind is ThreadControl:
                control.across_block(each, total)
            partial = (
                f"(({self.symbol}_totals *)es.partials)[es_block()].{self.totals[each.symbol]}"
            )
            with out.block("if (es_thread() == 0)"):
                places.memory.write(Place(partial), total)
        log = places.log
        return Variant(
            out.lines,
            log.accesses,
            log.checked,
            control.steady,
            control.scratch_bytes,
            places.changing,
        )

    def _each_element(
        self, out: Writer, counters: Sequence[str], is_wide: bool, body: Callable[[], None]
    ) -> None:
        (first, *others), (length, *counts) = counters, self.extents
        start, step = (
            ("blockIdx.x", "gridDim.x") if is_wide else ("es_first_in_row()", "es_step_in_row()")
        )
        along = f"for (int64_t {first} = {start} + 1L; {first} <= {length}; {first} += {step})"
        if not others:
            with out.block(along):
                body()
            return
        rows = " * ".join(counts)
        with out.block(
            f"for (int64_t es_row = es_first_row(); es_row < {rows}; es_row += es_row_step())"
        ):
            for axis, counter in enumerate(others):
                position = "es_row" + "".join(f" / {each}" for each in counts[:axis])
                position += f" % {counts[axis]}" if axis < len(others) - 1 else ""
                out.line(f"const int64_t {counter} = {position} + 1;")
            with out.block(along):
                body()

    def totals_structure(self) -> list[str]:
        stored = self.setting.structures.stored
        members = [f"  {stored(symbol.type)} {text};" for symbol, text in self.totals.items()]
        return [f"struct {self.symbol}_totals {{", *members, "};", ""] if members else []

    def text(self) -> list[str]:
        lines = self.totals_structure()
        for symbol, variant in zip(self.symbols, self.variants, strict=True):
            parameters = [self._parameter(each, variant is self.wide) for each in self.fields]
            parameters += [f"int *{STRAYED}"] * self.may_stray
            head = Writer()
            head.line(
                f"ES_KERNEL void {symbol}({', '.join(['const es_context es', *parameters])}) {{"
            )
            lines += [*head.lines, *variant.lines, "}", ""]
        return lines

    def _parameter(self, given: Field, is_wide: bool) -> str:
        c_type, text, _ = given
        whole = self.operands.pointers.get(text)
        if whole is None:
            return f"const {c_type}{text}"
        is_stored = self.is_stored(whole)
        # With __restrict__, a load may move past the barrier that waits for another's store.
        is_alone = self._is_alone(whole) and not (is_wide and is_stored)
        return f"{'' if is_stored else 'const '}{c_type}{'__restrict__ ' if is_alone else ''}{text}"

    def is_stored(self, whole: Designator) -> bool:
        return any(a.is_store and not a.is_indirect and a.operand == whole for a in self.accesses)

    def _is_alone(self, whole: Designator) -> bool:
        """Whether no other route leads to storage that this one, or that other, stores to."""
        if any(each.is_indirect for each in self.accesses):
            if may_alias(whole, None) or len(whole.parts) > 1:
                return False
        return not any(
            (may_meet(whole, other) or _may_be_one_storage(whole.root, other.root))
            and (self.is_stored(whole) or self.is_stored(other))
            for other in self.operands.pointers.values()
            if other != whole
        )


def _may_be_one_storage(first: Symbol, second: Symbol) -> bool:
    """The standard forbids it, but a dummy may be any variable that its caller could reach."""
    pair = (first, second)
    if first is second or any(each.has(Attribute.GENERATED) for each in pair):
        return False
    if all(each.has(Attribute.DUMMY | Attribute.COMMON) for each in pair):
        return True
    return any(each.has(Attribute.DUMMY) for each in pair) and first.owner is not second.owner
