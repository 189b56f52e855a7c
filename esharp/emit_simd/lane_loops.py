"""The loops whose trips run side by side: whole vectors first, and then a masked one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from esharp.analysis import searches
from esharp.emit_c.expressions import Expressions
from esharp.emit_c.text import VECTOR_NUMBER
from esharp.emit_c.values import Value, joined, name
from esharp.emit_simd.appends import append_in_lanes
from esharp.emit_simd.refills import RefilledLoops
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import LOGICAL, Symbol
from esharp.ir.expressions import Expr, Intrinsic
from esharp.ir.indices import index, trip_count
from esharp.ir.loops import Accumulate, Append, Body, Fold, Loop, Step
from esharp.ir.walk import accumulated_outside, all_steps
from esharp.partition.cost import operation_count
from esharp.partition.lanes import FEW_VECTORS, SHORT_ROW, is_light, vectors_at_once
from esharp.partition.refills import parts_of

_MOST_TO_COPY = 250  # operations; in a longer body, the mask costs less than compiling it twice

_OF_A_MASK = {Fold.ANY: "any_{}({})", Fold.ALL: "all_{}({})", Fold.PARITY: "(count_{}({}) & 1)"}


class LaneLoops(RefilledLoops):
    def __init__(self, expressions: Expressions, *, may_copy: bool) -> None:
        """`may_copy`: whether its speed repays printing a body more than once."""
        super().__init__(expressions)
        self.may_copy = self._places.may_spread_out = may_copy
        # For a real extreme, the lanes that have seen a number. NaN is kept out of their totals,
        # so that each step waits on just one instruction of the last.
        self._seen: dict[Symbol, Value] = {}

    @contextmanager
    def partial_totals(self, body: Body) -> Iterator[None]:
        """Each lane folds into a total of its own, and then these fold into one."""
        ops, variables = self._ops, self._expressions.variables
        folds = accumulated_outside(body)
        totals = [(variables[each.symbol], self._declared_at[each.symbol]) for each in folds]
        for each in folds:
            lanes = ops.variable(f"{each.symbol.name}_lanes", each.symbol.type, is_varying=True)
            ops.assign(lanes, self._value(make.fold_identity(each.fold, each.symbol.type)))
            variables[each.symbol], self._declared_at[each.symbol] = lanes, 0
            if lanes.is_real and each.fold in (Fold.MIN, Fold.MAX):
                self._seen[each.symbol] = ops.variable("seen", LOGICAL, is_varying=True)
                ops.assign(lanes, self._beaten_by_all(each))
        yield
        for each, (total, level) in zip(folds, totals, strict=True):
            lanes = variables[each.symbol]
            if seen := self._seen.pop(each.symbol, None):
                none = self._value(make.fold_identity(each.fold, lanes.type))
                ops.assign(lanes, ops.select(seen, lanes, none))
            self._fold_lanes(each.fold, lanes, total)
            variables[each.symbol], self._declared_at[each.symbol] = total, level

    def _step(self, step: Step) -> None:
        if isinstance(step, Append) and self._addresses.uniformity.lane_index:
            self.body(tuple(append_in_lanes(step, self._expressions)))
            return
        if not isinstance(step, Accumulate) or step.symbol not in self._seen:
            super()._step(step)
            return
        ops, seen = self._ops, self._seen[step.symbol]
        total = self._expressions.variables[step.symbol]
        term = ops.kept(self._expressions.converted(step.value, total.type), "term")
        counts = ops.constant("counts", ops.logical(ops.live, "&", ops.compare(term, "==", term)))
        ops.assign(seen, ops.logical(seen, "|", counts))
        term = ops.select(counts, term, self._beaten_by_all(step))
        ops.assign(total, ops.on_vectors(step.fold.value, term, total))

    def _beaten_by_all(self, step: Accumulate) -> Value:
        infinity = name(step.symbol.type, "INFINITY")
        return infinity if step.fold is Fold.MIN else self._ops.prefix("-", infinity)

    def _fold_lanes(self, fold: Fold, lanes: Value, total: Value) -> None:
        ops = self._ops
        if lanes.is_logical:
            with self._out.together():
                code = _OF_A_MASK[fold].format(ops.mask_type, lanes.code)
                ops.assign(total, self.folded(fold, total, Value(lanes.type, code)))
            return
        span = ops.lanes
        while span := span // 2:
            others = [ops.call("swapped", part.type, part.code, str(span)) for part in lanes.parts]
            ops.assign(lanes, self.folded(fold, lanes, joined(others)))
        with self._out.together():
            first = joined([name(part.type, f"{part.code}[0]") for part in lanes.parts])
            ops.assign(total, self.folded(fold, total, first))

    @contextmanager
    def interleaving(self, body: Body, trips: int | None) -> Iterator[int]:
        """Chooses how many vectors a loop works on at once."""
        ops = self._ops
        self._out.vectors = vectors_at_once(body, trips, ops.lanes, ops.vector_bytes)
        yield self._out.vectors
        self._out.vectors = 1

    def vectors(
        self,
        counter: Symbol,
        first: str,
        step: int,
        left: str,
        body: Body,
        after_each: Callable[[str], None] = lambda _: None,
        may_interleave: str = "",
    ) -> None:
        """Runs `left` trips from the present value of `first`, and advances both."""
        ops, out = self._ops, self._out
        every, some = f"splat_{ops.mask_type}(true)", f"first_{ops.mask_type}({left})"

        def loop(least: int, width: int, test: str = "") -> str:
            goes_on = f"{test} && {left} >= {least}" if test else f"{left} >= {least}"
            return f"for (; {goes_on}; {left} -= {width}, {first} += {width * step})"

        self._places.inner_counters = {x.variable for x in all_steps(body) if isinstance(x, Loop)}
        if parts_of(body):
            with out.block(
                f"for (int32_t es_strip; {left} > 0; {left} -= es_strip, {first} += es_strip)"
            ):
                out.line(
                    f"es_strip = {left} < es_chunk->space->lanes ? {left} : es_chunk->space->lanes;"
                )
                self.strip(counter, first, "es_strip", body)
                after_each(left)
            return
        at_once = out.vectors
        if at_once > 1:
            with out.block(loop(at_once * ops.lanes, at_once * ops.lanes, may_interleave)):
                own = ops.fresh(counter.name)
                out.line(f"const int64_t {own} = {first} + {VECTOR_NUMBER} * {ops.lanes * step};")
                self.lanes(counter, own, step, every, body)
                after_each(left)
        out.vectors = 1
        if at_once > 1 or not self.may_copy or operation_count(body) > _MOST_TO_COPY:
            with out.block(loop(1, ops.lanes)):
                self.lanes(counter, first, step, some, body)
                after_each(left)
        else:
            # gcc inlines it twice, and folds the mask away for whole vectors.
            function, live = ops.names.fresh("vector"), ops.names.fresh("live")
            with out.block(f"ES_NESTED void {function}({ops.mask_type} {live})"):
                self.lanes(counter, first, step, live, body)
            with out.block(loop(ops.lanes, ops.lanes)):
                out.line(f"{function}({every});")
                after_each(left)
            out.line(f"if ({left} > 0) {function}({some});")
        out.vectors = at_once

    def stop_if_settled(self, search: Accumulate, left: str, *also: str) -> None:
        """Where the lanes share one search. `left` counts its trips."""
        ops, settled = self._ops, self._value(searches.is_settled(search))
        with self._out.block(
            f"if ({ops.any(settled.code) if settled.is_varying else settled.code})"
        ):
            self._out.each([*also, f"{left} = 0;"])

    def _end_trip(self, loop: Loop) -> None:
        search = searches.sought_by(loop.body)
        # The kernel may take its axes in any order, so a match that it has may not be the first.
        if search and (not search.is_first or self._expressions.evaluation.is_local(search.symbol)):
            ops, settled = self._ops, self._value(searches.is_settled(search))
            if settled.is_varying:
                seeking = ops.logical(ops.live, "&", ops.negation(settled))
                self._out.line(f"if (!{ops.any(seeking.code)}) break;")
            else:
                self._out.line(f"if ({settled.code}) break;")

    def _loop(self, loop: Loop) -> None:
        stride = integer_value(loop.step)
        if not (loop.has_lanes and stride):
            super()._loop(loop)
            return
        trips = trip_count(loop.start, loop.stop, stride)
        if index(trips).constant is not None or not is_light(loop.body):
            self._loop_in_lanes(loop, stride, trips)
            return
        with self._out.block(f"if ({self._wide(trips)} > {SHORT_ROW})"):
            self._loop_in_lanes(loop, stride, trips)
        with self._out.block("else"):
            super()._loop(loop)

    def _loop_in_lanes(self, loop: Loop, stride: int, trips: Expr) -> None:
        start, count = self._wide(loop.start), self._wide(trips)
        counter, left = self._counter(loop.variable), self._ops.names.fresh("left")
        # A loop that ends at a minimum is one of the user's blocks, and so is likely to be short.
        is_block = isinstance(loop.stop, Intrinsic) and loop.stop.name == "min"
        usual = index(trips).constant or (FEW_VECTORS * self._ops.lanes if is_block else None)

        def stop_if_settled(left: str) -> None:
            if search := searches.sought_by(loop.body):
                self.stop_if_settled(search, left)

        with self.interleaving(loop.body, usual), self.partial_totals(loop.body):
            self._out.line(f"int64_t {counter} = {start}, {left} = {count};")
            self.vectors(loop.variable, counter, stride, left, loop.body, stop_if_settled)
