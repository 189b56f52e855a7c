"""The steps of one element, run by one GPU thread or by a whole block of them."""

from __future__ import annotations

from esharp.emit_c.control import Control
from esharp.emit_c.expressions import Expressions
from esharp.emit_c.layout import Structures
from esharp.emit_c.values import Value, joined
from esharp.emit_cuda.accesses import DevicePlaces
from esharp.emit_cuda.steady import Steady
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Category, Symbol
from esharp.ir.expressions import Designator
from esharp.ir.indices import Index, extent, index, product
from esharp.ir.loops import Accumulate, Let, Loop, Step
from esharp.ir.walk import accumulated_outside, all_steps, defined_in, targets_of
from esharp.reasons import Reason, Refusal

# The driver sets a thread's stack aside for every thread that the GPU can hold.
_STACK_BYTES, _SHARED_BYTES = 4096, 32 << 10
_ALIGNMENT = 16


class ThreadControl(Control):
    def __init__(
        self, expressions: Expressions, places: DevicePlaces, structures: Structures, site: int
    ) -> None:
        super().__init__(expressions, structures, site)
        self._log = places.log
        self.steady = Steady(places, expressions.operands)
        self.scratch_bytes = index(0)  # for one element

    def across_block(self, fold: Accumulate, own: Value) -> None:
        """Folds the block's values of a variable, in a fixed tree, into the first thread's."""
        ops, distance = self._ops, self._ops.names.fresh("distance")
        with ops.out.block(f"for (int {distance} = es_threads() / 2; {distance}; {distance} /= 2)"):
            parts = [Value(each.type, f"es_partner({each.code}, {distance})") for each in own.parts]
            ops.assign(own, self.folded(fold.fold, own, ops.constant("other", joined(parts))))

    def _step(self, step: Step) -> None:
        if isinstance(step, Let):
            self._log.values[step.symbol] = step.value
        super()._step(step)

    def _construct(self, step: Step) -> None:
        self._log.within.append(step)
        super()._construct(step)
        self._log.within.pop()

    def _declare_array(self, symbol: Symbol) -> None:
        size = self._bytes_of(symbol).constant
        if size is not None and self._stack_bytes + size <= _STACK_BYTES:
            super()._declare_array(symbol)
        else:
            self._in_scratch(symbol, "es_block() * es_threads() + es_thread()")

    def _bytes_of(self, symbol: Symbol) -> Index:
        whole = make.variable(symbol)
        size = symbol.type.kind * (2 if symbol.type.category is Category.COMPLEX else 1)
        return self.steady.resolved(product(extent(whole, n) for n in range(symbol.rank)) * size)

    def _in_scratch(self, symbol: Symbol, owner: str) -> None:
        size = self._bytes_of(symbol)
        if not self.steady.all_steady(size):
            message = f"the size of the local array {symbol.name} is not known before the launch"
            raise Refusal(Reason.GPU_MEMORY, message)
        c_type, text = self._structures.stored(symbol.type), self._ops.names.fresh(symbol.name)
        start = f"({owner}) * es.scratch_bytes + {self._addresses.text(self.scratch_bytes)}"
        self._out.line(f"{c_type} *const {text} = ({c_type} *)(es.scratch + {start});")
        self._places.arrays[symbol] = text, False
        units = make.binary("/", (size + _ALIGNMENT).expr(), make.integer(_ALIGNMENT))
        self.scratch_bytes += index(units) * _ALIGNMENT


class BlockControl(ThreadControl):
    """The threads share out the loops that have lanes, and each runs all the rest.

    So all take the same branches, and may wait for one another anywhere outside those loops.
    """

    _is_sharing = False
    _shared_bytes = 0

    def _declare_array(self, symbol: Symbol) -> None:
        size = self._bytes_of(symbol).constant
        if self._is_sharing:
            if size is None or self._stack_bytes + size > _STACK_BYTES:
                raise Refusal(Reason.GPU_MEMORY, f"{symbol.name} is too large for each thread")
            super()._declare_array(symbol)
        elif size is not None and self._shared_bytes + size + _ALIGNMENT <= _SHARED_BYTES:
            self._shared_bytes += size + _ALIGNMENT
            c_type, text = self._structures.stored(symbol.type), self._ops.names.fresh(symbol.name)
            self._out.line(f"__shared__ {c_type} {text}[{max(size, 1)} / sizeof({c_type}) + 1];")
            self._places.arrays[symbol] = text, False
        else:
            self._in_scratch(symbol, "es_block()")

    def _store(self, target: Designator, value: Value) -> None:
        if self._is_sharing or target.root in self._expressions.variables:
            super()._store(target, value)
            return
        self._out.line("__syncthreads();")
        with self._places.scope(), self._out.block("if (es_thread() == 0)"):
            super()._store(target, value)
        self._out.line("__syncthreads();")

    def _loop(self, loop: Loop) -> None:
        stride = integer_value(loop.step)
        if self._is_sharing or not (loop.has_lanes and stride):
            super()._loop(loop)
            return
        ops, variables = self._ops, self._expressions.variables
        folds = accumulated_outside(loop.body)
        totals = [variables[each.symbol] for each in folds]
        stored = {each.root for step in all_steps(loop.body) for each in targets_of(step)}
        barrier = ["__syncthreads();"] if stored - defined_in(loop.body) else []
        start, last = self._wide(loop.start), ops.names.fresh("last")
        self._out.line(f"const int64_t {last} = {self._wide(loop.stop)};")
        for each in folds:
            self.declare(each.symbol, make.fold_identity(each.fold, each.symbol.type))
        counter, apart = self._counter(loop.variable), "" if stride == 1 else f" * {stride}L"
        head = (
            f"for (int64_t {counter} = {start} + es_thread(){apart}; "
            f"{counter} {'<=' if stride > 0 else '>='} {last}; {counter} += es_threads(){apart})"
        )
        self._lines(barrier)
        self._is_sharing = True
        with self._out.block(head):
            self.body(loop.body)
        self._is_sharing = False
        self._lines(barrier)
        for each, total in zip(folds, totals, strict=True):
            own, variables[each.symbol] = variables[each.symbol], total
            self.across_block(each, own)
            parts = [Value(part.type, f"es_from_first_thread({part.code})") for part in own.parts]
            ops.assign(total, self.folded(each.fold, total, ops.constant("all", joined(parts))))

    def _lines(self, lines: list[str]) -> None:
        for each in lines:
            self._out.line(each)
