"""Prints one kernel of the SIMD tier as C.

The input is a `SimdKernel`, which is legal and has its lanes and its operands. The output is a
piece of kernels.c. For `a = 2 * b` it holds:

    struct es_HASH_operands {...};          what every chunk needs
    static void es_HASH_rows(...) {...}     the loops over one chunk
    void esharp_kernel_HASH(...) {...}      the entry point, which hands both to the runtime
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from esharp.analysis.searches import sought_by
from esharp.emit_c.arithmetic import Arithmetic
from esharp.emit_c.control import SITE
from esharp.emit_c.expressions import Expressions
from esharp.emit_c.memory import Place
from esharp.emit_c.operands import Field, Operands
from esharp.emit_c.text import Names, Writer, heading
from esharp.emit_c.totals import Totals, structure
from esharp.emit_c.types import Structures
from esharp.emit_c.values import Operations, computed, name
from esharp.emit_simd.chains import touch_list
from esharp.emit_simd.filling import announcements
from esharp.emit_simd.flattening import gaps_between_rows
from esharp.emit_simd.lane_loops import LaneLoops
from esharp.emit_simd.relays import Relay
from esharp.emit_simd.rows import Rows
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX
from esharp.ir.expressions import Intrinsic
from esharp.ir.indices import index
from esharp.ir.loops import Loop
from esharp.ir.source import SourceStatement
from esharp.ir.walk import all_expressions, all_steps
from esharp.partition.cost import is_uneven
from esharp.partition.kernels import SimdKernel
from esharp.partition.lanes import Schedule, groups_worth_interleaving
from esharp.partition.plain import widest_element
from esharp.partition.refills import parts_of
from esharp.partition.skimming import reduces_rows
from esharp.partition.traffic import bytes_per_element, may_be_vast, updates_neighbours_often
from esharp.report import Piece

_FEW_NEIGHBOURS = 64
_MOST_INLINED_MATHS = 16  # calls
_COSTLY_CYCLES = 1000  # of an element whose inner loops are long
# Bytes of stack for small work arrays. An odd number of lines each spreads them over the cache.
_MOST_IN_ROOMS, _MOST_IN_A_ROOM, _LINE = 128 << 10, 8 << 10, 64
_MOST_BY_LANE = 16 << 20  # bytes of one thread's work arrays; beyond that, it keeps one copy


class KernelPrinter:
    def __init__(self, kernel: SimdKernel) -> None:
        self._kernel, self._schedule = kernel, kernel.schedule
        self._prefix, machine = f"es_{kernel.digest[:12]}", kernel.setting.machine
        self._structures = Structures(f"{self._prefix}_type_")
        self._ops = Operations(Writer(1), Names(), kernel.lanes, machine.vector_bytes)
        self._operands = Operands(kernel.call, self._ops.names, self._structures)
        self._math = Arithmetic(self._ops, machine, kernel.setting.is_strict)
        calls = (x for x in all_expressions(self._schedule.loop.body) if isinstance(x, Intrinsic))
        is_modest = sum(each.name in ("exp", "log") for each in calls) <= _MOST_INLINED_MATHS
        self._math.may_inline = is_modest and not kernel.is_cold
        self._expressions = Expressions(
            self._math, self._operands, self._structures, kernel.evaluation
        )
        self._control = LaneLoops(self._expressions, may_copy=not kernel.is_cold)
        self._totals = Totals(self._prefix, kernel.schedule.loop.body)
        split = kernel.schedule.split
        self._relay = split and Relay(split, self._expressions)
        self._origins = self._expressions.places.origins = dict[str, str]()
        self._may_spread = self._expressions.places.is_mirrored = kernel.setting.may_spread
        self._unit = 1  # a row may be cut after any multiple of this many elements

    def piece(self, sources: Sequence[SourceStatement]) -> Piece:
        schedule, fields = self._schedule, self._operands.fields
        if schedule.rolling:
            self._expressions.places.arrays[schedule.rolling.window] = "es_window", False
        forms = {"rows": schedule, "stores": schedule.then, "few": schedule.if_few}
        bodies = {suffix: self._rows(form) for suffix, form in forms.items() if form}
        bodies |= self._relay.parts_in_order() if self._relay else {}
        for each in self._math.declarations:
            fields.append(Field(f"{each}_t ", each, f"ES_MATH_FOR_MODE({each})"))
        combine = self._totals.combining_function(self._expressions, "ES_GLUE ")
        entry = self._entry_point()
        lines = [
            *dict.fromkeys(map(heading, sources)),
            "",
            *self._structures.definitions,
            *structure(f"{self._prefix}_operands", (each.c_type + each.name for each in fields)),
            *self._totals.definition(self._structures),
            *combine,
            *(line for each in bodies.items() for line in self._function(*each)),
            *entry,
            "",
        ]
        declarations = *self._math.declarations.values(), *self._operands.accessors()
        callers = tuple(dict.fromkeys(each.location for each in sources))
        return Piece(self._kernel.call.name, declarations, "\n".join(lines), callers, self._prefix)

    def _function(self, suffix: str, body: list[str]) -> list[str]:
        prefix, fields = self._prefix, self._operands.fields
        has_totals = self._totals.folds and suffix not in ("lead", "trail")
        partial = ", void *es_partial" if has_totals else ""
        head = f"static void {prefix}_{suffix}(const void *es_untyped, es_rows *es_chunk{partial})"
        origins, used = Writer(1), set(re.findall(r"\w+", " ".join(body)))
        origins.each(f"const __auto_type {y} = {x};" for x, y in self._origins.items() if y in used)
        effort = "ES_PLAIN " if self._schedule.is_plain else "ES_COLD " * self._kernel.is_cold
        return [
            f"{effort}{head} {{",
            f"  const struct {prefix}_operands *es_given = es_untyped;",
            *(f"  {each.c_type}const {each.name} = {self._given(each)};" for each in fields),
            *["  const int64_t es_own_shift = es_shift, es_own_mask = es_mask;"]
            * ("es_own_shift" in used),
            *origins.lines,
            *body,
            "}",
            "",
        ]

    def _given(self, field: Field) -> str:
        """Another rank has its own addresses for the data, and for the maths library."""
        if self._may_spread and field.name in self._math.declarations:
            return field.source
        is_data = field.c_type.endswith("*") and field.name != "es_settled"
        given = f"es_given->{field.name}"
        return f"ES_HERE({given})" if self._may_spread and is_data else given

    def _rows(self, form: Schedule) -> list[str]:
        out, memory = self._ops.out, self._expressions.places.memory
        out.lines = self._relay.opening() if self._relay else []
        if rolling := self._schedule.rolling:
            c_type = self._structures.stored(rolling.window.type)
            out.line(f"{c_type} *const es_window = es_chunk->window;")
        totals = self._totals.declare(self._control)
        rows = Rows(self._expressions, self._control, form)
        start, self._control.rooms = len(out.lines), []
        rows.write()
        rooms = self._control.rooms
        lines = min(_MOST_IN_ROOMS // max(len(rooms), 1), _MOST_IN_A_ROOM) // _LINE | 1
        out.lines[start:start] = (f"  ES_ROOM({each}, {lines * _LINE});" for each in rooms)
        self._unit = max(self._unit, rows.unit)
        if memory.may_stream and form.streamed:
            out.line("es_end_streaming(es_streams);")
            streams = f"es_outgrows_cache(&es_all, {bytes_per_element(form.loop)})"
            self._operands.fields.append(Field("bool ", "es_streams", streams))
        for member, total in zip(self._totals.members, totals, strict=True):
            memory.write(Place(f"((struct {self._totals.tag} *)es_partial)->{member}"), total)
        return out.lines

    def _entry_point(self) -> list[str]:
        operands, loop, lanes = self._operands, self._schedule.loop, self._ops.lanes
        extents = list(map(operands.count, loop.extents))
        touches = self._kernel.touches and touch_list(self._kernel.touches, self._expressions)
        joins, out = self._joins(extents), Writer()
        parameters = ", ".join([f"int {SITE}", *operands.parameters()])
        with out.block(f"ES_GLUE void {self._kernel.call.name}({parameters})"):
            out.each(operands.take_views())
            # The tests that join rows read strides and bounds by name.
            unpacked = [
                each
                for each in operands.fields
                if joins and each.c_type == "int64_t " and each.name != each.source
            ]
            out.each(f"const int64_t {each.name} = {each.source};" for each in unpacked)
            out.line(f"es_space es_all = {{{', '.join(self._space(extents))}}};")
            out.lines += joins
            if parts_of(loop.body):
                out.line("es_cut_into_strips(&es_all);")
            elif self._unit > lanes:
                groups = groups_worth_interleaving(loop.body)
                out.line(f"es_ungroup_if_few(&es_all, {groups}, {lanes});")
            values = ", ".join(x.name if x in unpacked else x.source for x in operands.fields)
            out.line(f"const struct {self._prefix}_operands es_given = {{{values}}};")
            if touches:
                self._defer(out, extents, touches)
            self._run(out)
        return out.lines

    def _space(self, extents: Sequence[str]) -> list[str]:
        schedule, cycles = self._schedule, self._operands.count(self._kernel.cycles)
        loops = (step for step in all_steps(schedule.loop.body) if isinstance(step, Loop))
        has_lanes = schedule.has_outer_lanes or any(each.has_lanes for each in loops)
        is_search = sought_by(schedule.loop.body) is not None  # so that it runs forwards
        speed = self._ops.lanes / 2 if has_lanes else 1.0
        if schedule.is_plain:
            speed = self._ops.vector_bytes / widest_element(schedule.loop.body) / 2
        cost = f"{cycles} / {speed}"
        if updates_neighbours_often(schedule.loop):  # threads would fight over the cache lines
            cost = f"{extents[0]} < {_FEW_NEIGHBOURS} ? 0 : {cost}"
        return [
            f".rank = {len(extents)}",
            f".extent = {{{', '.join(extents)}}}",
            f".lanes = {self._unit}",
            f".cost = {cost}",
            f".uneven = {str(is_uneven(schedule.loop) or is_search).lower()}",
            *([".tiled = true"] if schedule.is_tiled else []),
            *([".thin = true"] if self._may_spread and reduces_rows(schedule.loop) else []),
        ]

    def _functions(self, rows: str) -> list[str]:
        """As members of a structure, for a runtime that is to run the loop later or elsewhere."""
        members = [f".body = {rows}"]
        if self._totals.folds:
            members = [f".reducing = {rows}", f".combine = {self._totals.combine}"]
            members += ".total = &es_total", ".size = sizeof es_total"
        if rolling := self._schedule.rolling:
            members.append(f".store = {self._prefix}_stores")
            members.append(f".reach = {self._operands.count(rolling.reach)}")
            members.append(f".size = sizeof({self._structures.stored(rolling.window.type)})")
        return members

    def _defer(self, out: Writer, extents: Sequence[str], touches: Sequence[str]) -> None:
        totals = self._totals
        link = [f".extent = {{{', '.join(extents)}}}", "ES_LINK(es_touches, es_given)"]
        link += self._functions(f"{self._prefix}_rows")
        if any(each.name == "es_streams" for each in self._operands.fields):
            link.append(".streams = &es_given.es_streams")
        run = f"es_defer({SITE}, &es_all, &(es_link){{{', '.join(link)}}});"
        with out.block(f"if (es_may_defer(&es_all, {str(bool(totals.folds)).lower()}))"):
            derived = (each for each in self._operands.fields if each.name != each.source)
            used = set(re.findall(r"\w+", " ".join(touches)))
            out.each(
                f"{x.c_type}const {x.name} = es_given.{x.name};" for x in derived if x.name in used
            )
            out.each([*touches, *totals.around(run, self._expressions), "return;"])

    def _run(self, out: Writer) -> None:
        """The call of the runtime, which deals out the chunks."""
        prefix, count = self._prefix, self._operands.count
        rows = f"{prefix}_rows"
        if self._schedule.if_few:
            out.line(f"const bool es_few = {' || '.join(self._reasons_for_few())};")
            out.line("if (es_few) es_all.lanes = 1;")
            rows = f"es_few ? {prefix}_few : {rows}"
        arguments = f"{SITE}, &es_all, {rows}, &es_given"
        members = self._functions(rows)
        if self._relay:
            out.line(self._relay.table_sizes())
            parts = self._relay.parts(prefix, rows, self._totals)
            members, run = [f".parts = {parts}"], f"es_relay({SITE}, &es_all, &es_given, {parts});"
        elif rolling := self._schedule.rolling:
            size = f"sizeof({self._structures.stored(rolling.window.type)})"
            run = f"es_roll({arguments}, {prefix}_stores, {count(rolling.reach)}, {size});"
        elif self._totals.folds:
            run = f"es_reduce({arguments}, {self._totals.combine}, &es_total, sizeof es_total);"
        else:
            run = f"es_map({arguments});"
        if self._may_spread:
            if any(each.name == "es_settled" for each in self._operands.fields):
                members.append(".settled = &es_given.es_settled")
            addresses = ", ".join(self._operands.addresses()) or "NULL"
            members.append(f".addresses = (const void *[]){{{addresses}}}")
            loop = f"&(es_loop){{{', '.join(['ES_GIVEN(es_given)', *members])}}}"
            run = f"if (!es_spread({SITE}, &es_all, {loop})) {run}"
        out.each(self._totals.around(run, self._expressions))

    def _reasons_for_few(self) -> Iterator[str]:
        """Any of these sends a kernel to the form that has no lanes across its elements."""
        count, sizes = self._operands.count, self._kernel.sizes
        costly = f"{count(self._kernel.cycles)} >= {_COSTLY_CYCLES}"
        yield f"(es_all.extent[0] < {self._schedule.few} && {costly})"
        if integer_value(sizes.own_bytes) != 0:
            yield f"{count(sizes.own_bytes)} > {_MOST_BY_LANE // self._unit}"
        if integer_value(sizes.most_trips) is None:
            yield f"{count(sizes.most_trips)} < {self._schedule.short}"

    def _joins(self, extents: Sequence[str]) -> list[str]:
        """Statements that announce what is filled, and join as many leading axes as they can."""
        self._ops.out = out = Writer(1)
        loops = [each.loop for each in (self._schedule, self._schedule.then) if each]
        counts = [index(int(e) if e.isdigit() else computed(name(INDEX, e))) for e in extents]
        for loop in filter(may_be_vast, loops):
            out.each(announcements(loop, counts, self._expressions))
        with ExitStack() as blocks:
            for axis, gaps in enumerate(
                gaps_between_rows(loops, counts, self._expressions.places), 1
            ):
                if tests := self._expressions.zero_tests(gaps):
                    blocks.enter_context(out.block(f"if ({' && '.join(tests)})"))
                out.line(f"es_join_rows(&es_all, {axis});")
        return out.lines
