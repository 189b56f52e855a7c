"""Prints the loops that walk a chunk of the index space, as `partition/walks.py` has nested them.

The runtime hands out the rows. Along a row, the loop takes whole vectors and then a masked one. A
light body is printed a second time without lanes, for short rows and for arrays with gaps.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from esharp.analysis.searches import sought_by
from esharp.emit_c.expressions import Expressions
from esharp.emit_c.operands import Field
from esharp.emit_c.values import name
from esharp.emit_simd.lane_loops import LaneLoops
from esharp.emit_simd.plain_rows import plain_row
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX
from esharp.ir.indices import index, unclamped
from esharp.ir.loops import Body, Loop
from esharp.ir.walk import (
    all_steps,
    children,
    own_expressions,
    with_bodies,
)
from esharp.partition.cuts import Cut
from esharp.partition.lanes import SHORT_ROW, Schedule, is_light
from esharp.partition.walks import FROM_RUNTIME

_UNSETTLED = "!__atomic_load_n(es_settled, __ATOMIC_RELAXED)"


class Rows:
    def __init__(self, expressions: Expressions, control: LaneLoops, schedule: Schedule) -> None:
        self._expressions, self._control, self._schedule = expressions, control, schedule
        self._ops, self._places, self._loop = expressions.ops, expressions.places, schedule.loop
        self._out = self._ops.out
        self._search = None if schedule.split else sought_by(self._loop.body)
        # One true element settles ANY for all the chunks, and one false element ALL.
        self._may_stop_early = self._search is not None and not self._search.is_first
        self.unit = 1  # a row may be cut after any multiple of this many elements
        counters = self._places.addresses.counters
        for symbol in dict.fromkeys([*self._loop.indices, *(x.variable for x in schedule.nest)]):
            counters[symbol] = self._ops.names.fresh(symbol.name)
            expressions.variables[symbol] = name(INDEX, counters[symbol])
        self._first = counters[self._loop.indices[0]]

    def write(self) -> None:
        """A light body has lanes only where they gain: on rows of some length, with no gaps."""
        out, places = self._out, self._places
        if self._may_stop_early:
            settled = Field("bool *", "es_settled", "&(bool){false}")
            if settled not in (fields := self._expressions.operands.fields):  # else a form has
                fields.append(settled)
        has_two_forms = self._control.may_copy and is_light(self._loop.body)
        places.adjacent = {} if has_two_forms else None
        places.memory.crosses_rows = self._schedule.is_tiled and places.adjacent is not None
        start = len(out.lines)
        self._in_lanes()
        needs, places.adjacent = list(places.adjacent or ()), None
        row = 0 if needs else integer_value(self._loop.extents[0]) or 0
        if has_two_forms and self._may_be_too_short():
            needs.append(f"es_chunk->space->extent[0] > {SHORT_ROW}")
        if needs:
            out.enclose(start, f"if ({' && '.join(needs)})")
            with out.block("else"):
                # So short a row is never cut, and if it were joined to another it would be long.
                is_whole = 1 < row <= min(SHORT_ROW, self._ops.lanes)
                self._one_by_one(_without_lanes(self._loop.body), row if is_whole else 0)

    def _may_be_too_short(self) -> bool:
        body, known = self._loop.body, integer_value(self._loop.extents[0])
        # A row from one variable to another, as from `x_min` to `x_max`, is that of a grid.
        is_between = len(list(index(unclamped(self._loop.extents[0])).factors())) > 1
        return (
            (self._schedule.has_outer_lanes or self._schedule.is_plain)
            and not is_between
            and len(self._loop.indices) > 1
            and (known is None or known <= SHORT_ROW)
            and not any(isinstance(step, Loop) for step in all_steps(body))
        )

    def _in_lanes(self) -> None:
        control, loop = self._control, self._loop
        body, cuts = self._schedule.cut_rows(self._ops.lanes, self._ops.vector_bytes)
        if self._schedule.is_plain:
            self.unit = self._ops.lanes
            with self._each_row(), self._each_piece(cuts) as left:
                stop = partial(self._stop_if_settled, left) if self._search else None
                plain_row(replace(loop, body=body), left, self._expressions, control, stop)
            return
        if not self._schedule.has_outer_lanes:
            self._one_by_one(loop.body)
            return
        row = integer_value(loop.extents[0])
        self._places.streamed = self._schedule.streamed
        with (
            control.interleaving(loop.body, row) as vectors,
            control.partial_totals(loop.body),
            self._each_row(),
        ):
            self.unit = vectors * self._ops.lanes
            grouped = f"es_chunk->space->lanes >= {self.unit}"
            with self._each_piece(cuts) as left:
                control.vectors(
                    loop.indices[0], self._first, 1, left, body, self._stop_if_settled, grouped
                )
        self._places.streamed = frozenset()

    def _one_by_one(self, body: Body, whole_row: int = 0) -> None:
        first = self._first
        head = f"for (; es_left > 0; es_left--, {first}++)"
        if whole_row:
            head = f"ES_UNROLLED for ({first} = 1; {first} <= {whole_row}; {first}++)"
        with self._each_row(), self._out.block(head):
            self._control.body(body)
            if not whole_row:
                self._stop_if_settled("es_left")

    @contextmanager
    def _each_row(self) -> Iterator[None]:
        """Opens the loops of the nest, but for the last, whose trips it counts in `es_left`."""
        out, counters = self._out, self._places.addresses.counters
        *outer, row = self._schedule.nest
        goes_on = f"{_UNSETTLED} && " if self._may_stop_early else ""
        part = "es_part." if outer else "es_chunk->"
        members = (f"{part}{each}" for each in ("from", "to", "first_row", "last_row"))
        given = *members, "es_chunk->space->extent[0]", "es_chunk->space->lanes"
        for variable, text in zip(FROM_RUNTIME, given, strict=True):
            self._expressions.variables[variable.root] = name(INDEX, text)

        def bounds(loop: Loop) -> Iterator[str]:
            for bound in own_expressions(loop):
                value = self._expressions.value(bound)
                yield (self._ops.constant("last", value) if children(bound) else value).code

        with ExitStack() as blocks:
            rectangles = (
                f"for (es_tile es_part = {{0}}; {goes_on}es_next_rows(es_chunk, &es_part);)"
            )
            if outer:
                blocks.enter_context(out.block(rectangles))
            elif goes_on:
                blocks.enter_context(out.block(f"if ({_UNSETTLED})"))
            for axis, each in enumerate(self._loop.indices[2:], 2):
                out.line(f"const int64_t {counters[each]} = es_chunk->index[{axis}];")
            self._control.body(self._schedule.walk[:-1])
            for loop in outer:
                counter, (start, stop, step) = counters[loop.variable], bounds(loop)
                advance = f"{counter}++" if loop.step == make.ONE else f"{counter} += {step}"
                head = f"int64_t {counter} = {start}; {goes_on}{counter} <= {stop}; {advance}"
                blocks.enter_context(out.block(f"for ({head})"))
            start, stop, _ = bounds(row)
            out.line(f"int64_t {self._first} = {start}, es_left = {stop} - {self._first} + 1;")
            yield

    @contextmanager
    def _each_piece(self, cuts: tuple[Cut, ...]) -> Iterator[str]:
        """Gives the name of the number of elements from the first index to the next cut."""
        if not cuts:
            yield "es_left"
            return
        ops, out, first = self._ops, self._out, self._first
        variables, value = self._expressions.variables, self._expressions.value
        with out.block("while (es_left > 0)"):
            out.line("int64_t es_run = es_left;")
            for cut in cuts:
                variables[cut.answer] = ops.constant(cut.answer.name, value(cut.test))
                out.line(f"es_run = es_before_cut({first}, es_run, {value(cut.at).code});")
            if not self._schedule.is_plain:
                out.line(f"es_run = es_within_vector({first}, es_run, {ops.lanes});")
            out.line(f"const int64_t es_next = {first} + es_run;")
            out.line("es_left -= es_run;")
            yield "es_run"
            out.line(f"{first} = es_next;")

    def _stop_if_settled(self, left: str) -> None:
        if self._search and (self._may_stop_early or len(self._loop.indices) == 1):
            tell = ["__atomic_store_n(es_settled, true, __ATOMIC_RELAXED);"] * self._may_stop_early
            self._control.stop_if_settled(self._search, left, *tell)


def _without_lanes(body: Body) -> Body:
    steps = (with_bodies(step, _without_lanes) for step in body)
    return tuple(replace(s, has_lanes=False) if isinstance(s, Loop) else s for s in steps)
