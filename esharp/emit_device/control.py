"""The steps of one element, run by one GPU thread or by a whole block of them."""

from __future__ import annotations

from collections.abc import Mapping

from esharp.analysis.flow import escaping_leaves
from esharp.emit_c.control import Control
from esharp.emit_c.expressions import Expressions
from esharp.emit_c.types import scalar_name
from esharp.emit_c.values import Value, joined
from esharp.emit_device.dialect import DeviceDialect
from esharp.emit_device.places import DevicePlaces
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator
from esharp.ir.loops import Accumulate, Loop, Repeat, Step
from esharp.ir.walk import accumulated_outside, all_steps, assigned_in, defined_in
from esharp.partition.cost import operation_count
from esharp.residency.local_arrays import Home, Space

_MOST_TO_UNROLL = 30  # operations


class ThreadControl(Control):
    _scratch_owner = "es_block() * es_threads() + es_thread()"
    _places: DevicePlaces

    def __init__(
        self, expressions: Expressions, homes: Mapping[Symbol, Home], dialect: DeviceDialect
    ) -> None:
        super().__init__(expressions)
        self._homes, self._dialect = homes, dialect
        self.shared_arrays: list[str] = []  # OpenCL wants them declared at the kernel's top

    def across_block(self, fold: Accumulate, own: Value) -> None:
        """Folds the block's values of a variable, in a fixed tree, into the first thread's."""
        ops, distance = self._ops, self._ops.names.fresh("distance")
        with ops.out.block(f"for (int {distance} = es_threads() / 2; {distance}; {distance} /= 2)"):
            other = ops.constant("other", _exchanged("ES_PARTNER", own, distance))
            ops.assign(own, self.folded(fold.fold, own, other))

    def _step(self, step: Step) -> None:
        self._places.step = step
        super()._step(step)

    def _uniform_loop(self, loop: Loop, stride: int | None) -> None:
        """A GPU takes two instructions for each step or test of a 64-bit counter."""
        first, last = integer_value(loop.start), integer_value(loop.stop)
        if (
            not stride
            or first is None
            or last is None
            or abs(first) + abs(last) + abs(stride) >> 30
        ):
            super()._uniform_loop(loop, stride)
            return
        short, counter = self._ops.names.fresh("trip"), self._counter(loop.variable)
        test = f"{short} {'<=' if stride > 0 else '>='} {last}"
        is_one_chain = not any(isinstance(each, Loop | Repeat) for each in all_steps(loop.body))
        if is_one_chain and escaping_leaves(loop.body):  # which NVRTC would not unroll by itself
            if operation_count(loop.body) <= _MOST_TO_UNROLL:
                self._out.line("#pragma unroll 16")
        with self._out.block(f"for (int {short} = {first}; {test}; {short} += {stride})"):
            self._out.line(f"const int64_t {counter} = {short};")
            self.body(loop.body)

    def _declare_array(self, symbol: Symbol) -> None:
        home = self._homes[symbol]
        c_type, text = self._structures.stored(symbol.type), self._ops.names.fresh(symbol.name)
        if home.offset is None:
            declaration = f"{c_type} {text}[{max(home.elements, 1)}];"
            if home.space is Space.SHARED:
                self.shared_arrays.append(self._dialect.in_block + declaration)
            else:
                self._out.line(declaration)
        else:
            offset, c_type = self._addresses.text(home.offset), self._dialect.in_memory + c_type
            start = f"({self._scratch_owner}) * es.scratch_bytes + {offset}"
            self._out.line(f"{c_type} *const {text} = ({c_type} *)(ES_SCRATCH + {start});")
        self._places.arrays[symbol] = text, False


class BlockControl(ThreadControl):
    """The threads share out the loops that have lanes, and each runs all the rest.

    So all take the same branches, and may wait for one another anywhere outside those loops.
    """

    _is_sharing = False
    _scratch_owner = "es_block()"

    def _store(self, target: Designator, value: Value) -> None:
        if self._is_sharing or target.root in self._expressions.variables:
            super()._store(target, value)
            return
        places = self._places
        self._out.line(self._dialect.barrier)
        with places.giving_up(), places.scope(), self._out.block("if (es_thread() == 0)"):
            super()._store(target, value)
        self._out.line(self._dialect.barrier)

    def _loop(self, loop: Loop) -> None:
        stride = integer_value(loop.step)
        if self._is_sharing or not (loop.has_lanes and stride):
            super()._loop(loop)
            return
        ops, variables = self._ops, self._expressions.variables
        folds = accumulated_outside(loop.body)
        totals = [variables[each.symbol] for each in folds]
        stored = assigned_in(loop.body)
        barrier = [self._dialect.barrier] if stored - defined_in(loop.body) else []
        start, last = self._wide(loop.start), ops.names.fresh("last")
        self._out.line(f"const int64_t {last} = {self._wide(loop.stop)};")
        for each in folds:
            self.declare(each.symbol, make.fold_identity(each.fold, each.symbol.type))
        counter, apart = self._counter(loop.variable), "" if stride == 1 else f" * {stride}L"
        head = (
            f"for (int64_t {counter} = {start} + es_thread(){apart}; "
            f"{counter} {'<=' if stride > 0 else '>='} {last}; {counter} += es_threads(){apart})"
        )
        self._out.each(barrier)
        self._is_sharing = True
        with self._places.giving_up(), self._out.block(head):
            self.body(loop.body)
        self._is_sharing = False
        self._out.each(barrier)
        for each, total in zip(folds, totals, strict=True):
            own, variables[each.symbol] = variables[each.symbol], total
            self.across_block(each, own)
            whole = ops.constant("all", _exchanged("ES_FROM_FIRST_THREAD", own))
            ops.assign(total, self.folded(each.fold, total, whole))


def _exchanged(macro: str, own: Value, *others: str) -> Value:
    """The value that another thread of the block has for a variable."""
    calls = (f"{macro}({', '.join([scalar_name(x.type), x.code, *others])})" for x in own.parts)
    return joined([Value(own.type, each) for each in calls])
