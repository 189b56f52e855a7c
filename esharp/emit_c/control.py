"""Prints the steps of a kernel as C. Where lanes part ways, control flow becomes masks.

A test that is the same in all lanes stays an `if`. For `if (x > 0) y = x`, where `x` varies, the
lanes that pass get a mask of their own, and `y` is stored under that mask. With no lanes at all, as
on a GPU, the same code prints plain scalar C.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field

from esharp.analysis.uniformity import Uniformity
from esharp.emit_c.expressions import Expressions
from esharp.emit_c.operands import Field
from esharp.emit_c.types import part_type
from esharp.emit_c.values import Binding, Value, computed, joined, name, number
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, INTEGER, Category, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index
from esharp.ir.layouts import element_count, layout_of
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Fold,
    Label,
    Leave,
    Let,
    Loop,
    Region,
    Repeat,
    Step,
    Store,
    Transfer,
    When,
)
from esharp.ir.queries import INDIRECT, scalar_symbol
from esharp.ir.strings import is_string
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    children,
    own_expressions,
    targets_of,
)
from esharp.partition.cost import operation_cycles, operations
from esharp.partition.records import Move, moves_in
from esharp.records import mutable

SITE = "es_site_number"  # the first parameter of a kernel's entry point
_FEW_ELEMENTS = 4
_STACK_BYTES = 1 << 20  # of an element's own arrays
_CHEAP_CYCLES = 8  # a branch this short is run with no test that a lane takes it
_FEW_FETCHED = 2  # and so many elements; a cache line costs as much when no lane wants it


@mutable
class _Level:
    """A construct that has a mask of its own."""

    mask: str
    label: Label | None = None
    end: str = ""  # the C label after it, once something jumps there
    loses_lanes_to: set[Label] = field(default_factory=set)


class Control:
    """Prints a body. The loops that give it its lanes are printed by `LaneLoops`."""

    def __init__(self, expressions: Expressions) -> None:
        self._expressions, self._structures = expressions, expressions.structures
        self._ops, self._places = expressions.ops, expressions.places
        self._addresses, self._out = self._places.addresses, self._ops.out
        self._value = expressions.value
        self._levels: list[_Level] = []
        self._declared_at: dict[Symbol, int] = {}
        self._exits: dict[Label, str] = {}  # of the open Regions that lanes leave together
        self._stack_bytes = 0
        self.rooms: list[str] = []  # for the work arrays; the function must define them

    def body(self, steps: Body) -> None:
        with self._places.scope():
            for step in moves_in(steps, self._addresses.uniformity):
                if isinstance(step, Loop | Repeat):
                    self._places.forget(t.root for s in all_steps([step]) for t in targets_of(s))
                if isinstance(step, Move):
                    self._move(step)
                else:
                    self._step(step)

    def _move(self, move: Move) -> None:
        rows = self._places.rows(move.first)
        if rows is None:
            for step in move.steps.values():
                self._step(step)
        elif move.is_load:
            with self._places.lanes_to_read(move.first):
                fields = rows.read_record(move.steps)
            for step, value in zip(move.steps.values(), fields, strict=True):
                self._store(step.target, value)
        else:
            rows.write_record({n: self._value(step.value) for n, step in move.steps.items()})
            self._places.forget([move.first.root])

    def _transfer(self, loop: Transfer) -> None:
        (step,) = loop.body
        assert isinstance(step, Store) and isinstance(step.value, Designator)
        is_load = step.target.root in self._places.arrays
        panel, column = (step.target, step.value) if is_load else (step.value, step.target)
        self._expressions.variables[loop.variable] = number(0, loop.variable.type)
        self._addresses.counters.pop(loop.variable, None)
        if rows := self._places.rows(column):
            last = self._expressions.converted(loop.stop, INTEGER)
            count = self._ops.infix(last, "+", number(1, INTEGER))
            rows.move_runs(self._places.arrays[panel.root][0], count, is_load=is_load)
        else:
            self._loop(loop)
        self._places.forget([step.target.root])

    def declare(self, symbol: Symbol, initial: Expr | None = None) -> Value:
        is_varying = symbol in self._addresses.uniformity.varying
        variable = self._ops.variable(symbol.name, symbol.type, is_varying)
        self._expressions.variables[symbol] = variable
        self._declared_at[symbol] = len(self._levels)
        # A body is printed once for each form of its loop, and another may have counted with it.
        self._addresses.counters.pop(symbol, None)
        if initial:
            self._ops.assign(variable, self._value(initial))
        return variable

    def folded(self, fold: Fold, total: Value, value: Value) -> Value:
        ops = self._ops
        if fold in (Fold.MIN, Fold.MAX):
            total, value = ops.kept(total), ops.kept(value, "term")
            if total.is_real and total.is_varying and ops.vector_bytes == 16:
                # These machines raise an exception if they put a NaN in order.
                is_unset = ops.kept(ops.compare(total, "!=", total), "unset")
                counts = ops.logical(ops.negation(is_unset), "&", ops.compare(value, "==", value))
                counts, zero = ops.kept(counts, "counts"), number(0, total.type)
                new, old = (ops.select(counts, each, zero) for each in (value, total))
                beats = ops.compare(new, "<" if fold is Fold.MIN else ">", old)
                return ops.select(ops.logical(is_unset, "|", beats), value, total)
        return self._value(make.folded(fold, computed(total), computed(value)))

    def lanes(self, counter: Symbol, first: str, step: int, live: str, body: Body) -> None:
        """Runs a body for one vector of trips. `first` is the counter in the first lane."""
        addresses = self._addresses
        addresses.uniformity = Uniformity(body, counter)
        addresses.counters[counter], addresses.lane_step = first, step
        with self._level(live):
            self.body(body)
        addresses.uniformity = Uniformity()

    def _step(self, step: Step) -> None:
        match step:
            case Let(symbol=symbol):
                value = self._expressions.converted(step.value, symbol.type)
                self._expressions.variables[symbol] = self._ops.constant(symbol.name, value)
            case Declare(symbol=symbol) if symbol.rank:
                self._declare_array(symbol)
            case Declare(symbol=symbol) if is_string(symbol):
                is_varying = symbol in self._addresses.uniformity.varying
                self._expressions.strings.declare(symbol, is_varying)
            case Declare():
                self.declare(step.symbol)
            case Store() if is_string(step.target):
                self._expressions.strings.copy(step.target, step.value)
                self._places.forget([step.target.root])
            case Store(value=Designator() as source) if source.type.derived:
                (to, *_), (start, *_) = map(self._places.address_in_lane, (step.target, source))
                size = layout_of(source.type).size
                self._out.line(f"__builtin_memmove({to}, {start}, {size});")
                self._places.forget([step.target.root])
            case Store():
                self._store(step.target, self._expressions.converted(step.value, step.target.type))
            case Accumulate(symbol=symbol):
                value = self._expressions.converted(step.value, symbol.type)
                total = self.folded(step.fold, self._expressions.variables[symbol], value)
                self._store(make.variable(symbol), total)
            case Leave():
                self._leave(step.label)
            case When():
                self._when(step)
            case Transfer():
                self._transfer(step)
            case Loop():
                self._loop(step)
            case Repeat():
                with self._out.block("for (;;)"):
                    self.body(step.body)
            case Region():
                self._region(step)

    def _declare_array(self, symbol: Symbol) -> None:
        ops, count = self._ops, element_count(symbol)
        is_varying = symbol in self._addresses.uniformity.varying
        c_type, size = self._structures.stored(symbol.type), layout_of(symbol.type).size
        if is_varying:
            c_type, size = ops.vector_name(part_type(symbol.type)), size * ops.lanes
            if symbol.type.category is Category.COMPLEX:
                c_type = f"struct {{ {c_type} re, im; }}"
        text, known = ops.fresh(symbol.name, is_varying), count.constant
        copies = len(self._out.each_of(text))
        if known is not None and self._stack_bytes + size * known * copies <= _STACK_BYTES:
            self._stack_bytes += size * known * copies
            if not is_varying and ops.lanes > 1 and known > _FEW_ELEMENTS:
                # gcc puts all that nested functions use in one structure. An array there would
                # keep the scalars in memory too.
                room = ops.fresh(f"{symbol.name}_room", is_varying)
                self._out.line(f"_Alignas(64) {c_type} {room}[{known}];")
                self._out.line(f"{c_type} *const {text} = {room};")
            else:
                self._out.line(f"{c_type} {text}[{max(known, 1)}];")
        else:
            if (site := Field("int ", SITE, SITE)) not in self._expressions.operands.fields:
                self._expressions.operands.fields.append(site)
            room = ops.fresh(f"{symbol.name}_room", is_varying)
            self.rooms += self._out.each_of(room)
            allocation = f"es_in_room(&{room}, {SITE}, {self._addresses.text(count * size)})"
            self._out.line(f"{c_type} *const {text} = {allocation};")
        self._places.arrays[symbol] = text, is_varying
        self._declared_at[symbol] = len(self._levels)

    def _store(self, target: Designator, value: Value) -> None:
        ops = self._ops
        if holder := self._expressions.own_complex(target):
            parts = self._value(holder).parts
            parts[target.parts[-1].symbol.name == "im"] = value
            target, value = holder, joined(parts)
        is_masked = len(self._levels) > self._declared_at.get(target.root, 0)
        variable = self._expressions.variables.get(target.root)
        if variable is None:
            self._places.store(target, value, is_masked=is_masked)
        elif is_masked and variable.is_varying:
            ops.assign(variable, ops.select(ops.live, value, variable))
        else:
            ops.assign(variable, value)
        self._places.forget([target.root])

    @contextmanager
    def _level(self, lanes: str, label: Label | None = None) -> Iterator[_Level]:
        ops = self._ops
        level, outer_mask = _Level(ops.fresh("on"), label), ops.on
        self._out.line(f"{ops.mask_type} {level.mask} = {lanes};")
        self._levels.append(level)
        ops.on = level.mask
        yield level
        self._levels.pop()
        ops.on = outer_mask
        if level.end:
            self._out.line(f"{level.end}:;")

    def _stop_if_all_left(self, *closed: _Level) -> None:
        """No step runs with an empty mask, so what is uniform in it is safe to evaluate."""
        labels = {label for level in closed for label in level.loses_lanes_to - {level.label}}
        if labels:
            self._levels[-1].loses_lanes_to |= labels
            self._out.line(f"if (!{self._ops.any(self._ops.on)}) goto {self._end_of_level()};")

    def _end_of_level(self) -> str:
        level = self._levels[-1]
        level.end = level.end or self._ops.names.fresh("none_left")
        return level.end

    def _leave(self, label: Label) -> None:
        if label in self._exits:
            self._out.line(f"goto {self._exits[label]};")
            return
        self._drop(label, self._ops.on, self._levels[:-1])
        self._levels[-1].loses_lanes_to.add(label)
        self._out.line(f"goto {self._end_of_level()};")

    def _drop(self, label: Label, lanes: str, levels: list[_Level]) -> None:
        """Takes lanes out of the masks of a Region, and of these levels within it."""
        first = [level.label for level in self._levels].index(label)
        for level in levels[first:]:
            self._out.line(f"{level.mask} &= ~{lanes};")

    def _region(self, region: Region) -> None:
        if region.label in self._addresses.uniformity.divergent:
            with self._level(self._ops.on, region.label) as level, self._out.block():
                self.body(region.body)
            self._stop_if_all_left(level)
            return
        self._exits[region.label] = self._ops.names.fresh(f"after_{region.label.name}")
        with self._out.block():
            self.body(region.body)
        self._out.line(f"{self._exits.pop(region.label)}:;")

    def _when(self, step: When) -> None:
        ops, condition = self._ops, self._value(step.condition)
        if not self._addresses.varies(step.condition):
            with self._out.block(f"if ({condition.code})"):
                self.body(step.then)
            if step.otherwise:
                with self._out.block("else"):
                    self.body(step.otherwise)
            return
        chosen = ops.constant("chosen", ops.logical(ops.live, "&", condition))
        if len(step.then) == 1 and isinstance(leave := step.then[0], Leave) and not step.otherwise:
            self._drop(leave.label, chosen.code, self._levels)
            self._stop_if_all_left(_Level("", loses_lanes_to={leave.label}))
            return
        # The second arm's lanes are those of now, less the first arm's, whatever that one does.
        arms = [(step.then, chosen.code), (step.otherwise, f"{ops.on} & ~{chosen.code}")]
        levels = []
        for arm, lanes in (each for each in arms if each[0]):
            with self._level(lanes) as level:
                is_skipped = (step.is_rare and arm is step.then) or not self._is_cheap(arm)
                with self._out.block(f"if ({ops.any(level.mask)})" if is_skipped else ""):
                    self.body(arm)
            levels.append(level)
        self._stop_if_all_left(*levels)

    def _is_cheap(self, arm: Body) -> bool:
        """Whether it is quick, and harmless with no lane live."""
        if not all(isinstance(step, Let | Store | Accumulate) for step in arm):
            return False
        shared = (t for step in arm for t in targets_of(step) if scalar_symbol(t))
        if any(target.root not in self._expressions.variables for target in shared):
            return False
        nodes = operations(*(each for step in arm for each in own_expressions(step)))
        cycles = list(map(operation_cycles, nodes))
        places = [each for each in all_expressions(arm) if isinstance(each, Designator)]
        fetched = {x for x in places if children(x) and x not in self._places.loaded}
        return (
            len(fetched) <= _FEW_FETCHED
            and sum(cycles) <= _CHEAP_CYCLES
            and max(cycles, default=0) <= 1
            and all(map(self._is_safe, places))
        )

    def _is_safe(self, place: Designator) -> bool:
        if place.rank or scalar_symbol(place):
            return len(place.parts) == 1 and (place.rank > 0 or not place.root.has(INDIRECT))
        subscripts = list(map(index, children(place)))
        is_even = all(
            self._addresses.uniformity.is_linear(each, with_guards=False) for each in subscripts
        )
        factors = (factor for each in subscripts for factor in each.factors())
        return len(place.parts) == 1 and is_even and any(map(self._addresses.varies, factors))

    def _loop(self, loop: Loop) -> None:
        stride = integer_value(loop.step)
        if any(map(self._addresses.varies, own_expressions(loop))):
            self._divergent_loop(loop, stride)
        else:
            self._uniform_loop(loop, stride)

    def _wide(self, bound: Expr) -> str:
        return self._expressions.converted(bound, INDEX).within(Binding.SUM)

    def _counter(self, symbol: Symbol) -> str:
        text = self._addresses.counters[symbol] = self._ops.names.fresh(symbol.name)
        self._expressions.variables[symbol] = self._ops.convert(name(INDEX, text), symbol.type)
        return text

    def _uniform_loop(self, loop: Loop, stride: int | None) -> None:
        start, counter = self._wide(loop.start), self._counter(loop.variable)
        # A narrower counter cannot overflow the 64 bits that it is counted in.
        if stride and (abs(stride) == 1 or loop.variable.type != INDEX):
            stop = self._expressions.converted(loop.stop, INDEX)
            if integer_value(loop.stop) is None:
                stop = self._ops.constant("last", stop)
            test = f"{counter} {'<=' if stride > 0 else '>='} {stop.code}"
            head = (
                f"{counter} = {start}; {test}; {counter}{'++' if stride == 1 else f' += {stride}'}"
            )
        else:
            left, step = self._ops.names.fresh("left"), self._ops.names.fresh("step")
            trips = f"es_trips({counter}, {self._wide(loop.stop)}, {step})"
            head = f"{counter} = {start}, {step} = {self._wide(loop.step)}, {left} = {trips}"
            head += f"; {left}; {left}--, {counter} += (uint64_t){step}"
        with self._out.block(f"for (int64_t {head})"):
            self.body(loop.body)
            self._end_trip(loop)

    def _end_trip(self, loop: Loop) -> None:
        """Prints what follows the body of a loop with uniform bounds."""

    def _divergent_loop(self, loop: Loop, stride: int | None) -> None:
        ops, of = self._ops, loop.variable.type
        start, stop, step = (
            ops.constant(wish, self._expressions.converted(bound, of))
            for wish, bound in zip(("first", "last", "step"), own_expressions(loop), strict=True)
        )
        counter = self.declare(loop.variable, computed(start))

        def in_order(early: Value, test: str, late: Value) -> Value:
            rising = ops.compare(early, test, late)
            falling = ops.compare(late, test, early)
            if stride:
                return rising if stride > 0 else falling
            return ops.select(ops.compare(step, ">", number(0, of)), rising, falling)

        starts = ops.logical(ops.live, "&", in_order(counter, "<=", stop))
        with self._level(starts.code) as level, self._out.block(f"while ({ops.any(level.mask)})"):
            with self._out.block():
                self.body(loop.body)
            following = ops.constant("next", ops.infix(counter, "+", step))
            if stride in (1, -1):
                goes_on = ops.compare(counter, "!=", stop)
            else:  # the step after the last trip may wrap round
                goes_on = ops.logical(
                    in_order(counter, "<", following), "&", in_order(following, "<=", stop)
                )
            self._out.line(f"{level.mask} &= {ops.spread(goes_on).code};")
            ops.assign(counter, following)
        self._stop_if_all_left(level)
