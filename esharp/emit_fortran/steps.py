"""Prints steps as Fortran statements, with plain DO loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from esharp.elemental.components import mended
from esharp.emit_fortran.expressions import Printer
from esharp.emit_fortran.lines import Line, indented
from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import DOUBLE, INDEX, LOGICAL, Category, Shape, Symbol, Type
from esharp.ir.expressions import Call, Designator, Expr, Intrinsic
from esharp.ir.indices import extent, index, lower_bound, product
from esharp.ir.loops import (
    Accumulate,
    Declare,
    Finish,
    Fold,
    Invoke,
    Label,
    Leave,
    Let,
    Loop,
    MatrixProduct,
    Measure,
    MeasureHidden,
    ParallelLoop,
    Point,
    Reallocate,
    Region,
    Repeat,
    Require,
    Resume,
    RunningSum,
    Settle,
    Step,
    Store,
    When,
)
from esharp.ir.queries import INDIRECT, is_object, is_simple_type
from esharp.ir.walk import all_expressions, children
from esharp.partition.fortran_limits import tests_overlap
from esharp.partition.stacks import MOST_ON_THE_STACK, may_be_large

Finisher = Callable[[Finish], list[Line]]  # writes the user's statement around its pieces


class Steps:
    has_runtime = False

    def __init__(self, printer: Printer, finish: Finisher) -> None:
        self.printer, self.names = printer, printer.names
        self.declarations: list[str] = []
        self.lines: list[Line] = []
        self.goes = ""  # the variable that a Require sets
        self.resumed_at = ""  # and the one that a Resume does
        self._finish = finish
        self._labels: dict[Label, str] = {}
        self._listed: dict[Symbol, str] = {}  # the elements for spans that are yet to be measured
        self._loop_depth = 0

    def line(self, text: str) -> None:
        self.lines.append(Line(text))

    @contextmanager
    def construct(self, head: str, end: str = "") -> Iterator[None]:
        outer, self.lines = self.lines, []
        yield
        outer += [Line(head), *indented(self.lines), *([Line(end)] if end else [])]
        self.lines = outer

    @contextmanager
    def block(self) -> Iterator[None]:
        """A BLOCK for the variables that are declared meanwhile."""
        outer = self.declarations, self._loop_depth
        self.declarations, self._loop_depth = [], 0
        with self.construct("block", "end block"):
            yield
            self.lines[:0] = map(Line, self.declarations)
        self.declarations, self._loop_depth = outer

    @contextmanager
    def loop(self, head: str) -> Iterator[None]:
        self._loop_depth += 1
        with self.construct(head, "end do"):
            yield
        self._loop_depth -= 1

    def scalar(self, symbol: Symbol) -> str:
        name = self.names.define(symbol)
        self.declarations.append(f"{self.printer.type_spec(symbol.type)} :: {name}")
        return name

    def new(self, wish: str, of: Type = INDEX) -> Designator:
        self.scalar(symbol := make.generated(wish, of))
        return make.variable(symbol)

    def assign(self, target: Designator, value: Expr) -> None:
        if isinstance(value, Intrinsic) and value.name == "nan":
            # From a variable: gfortran refuses, or crashes on, a constant NaN of some kinds.
            self.assign(bits := self.new("bits"), make.integer(-1))
            value = make.intrinsic("transfer", DOUBLE, bits, make.number(1, DOUBLE), None)
        is_integer = target.type.category is value.type.category is Category.INTEGER
        text = self.printer.index(value) if is_integer else self.printer.text(value)
        self.line(f"{self.printer.text(target)} = {text}")

    def body(self, steps: Sequence[Step]) -> None:
        self._list_spans(steps)
        for position, step in enumerate(steps):
            if isinstance(step, Require):
                with self.printer.describing(self.lines):
                    self.line(f"{self.goes} = {self.printer.text(step.condition)}")
                with self.construct(f"if ({self.goes}) then", "end if"):
                    self.body(steps[position + 1 :])
                return
            if isinstance(step, Let) and _is_borrowed(step.value):
                value = self.printer.text(step.value)
                self.printer.borrowed.add(step.symbol)
                with self.construct(
                    f"associate ({self.names.define(step.symbol)} => {value})", "end associate"
                ):
                    self.body(steps[position + 1 :])
                return
            if isinstance(step, Let) and step.symbol.type.category is Category.CHARACTER:
                with self._of_fixed_length(step):
                    self.body(steps[position + 1 :])
                return
            if isinstance(step, Declare) and (length := step.symbol.length):
                if integer_value(length) is None:
                    self.assign(held := self.new("length"), length)
                    with self.block():
                        self._declare(step.symbol, held)
                        self.body(steps[position + 1 :])
                    return
            with self.printer.describing(self.lines):
                self._step(step)

    def _step(self, step: Step) -> None:
        text = self.printer.text
        match step:
            case Let():
                self._let(step)
            case Declare():
                self._declare(step.symbol, step.symbol.length)
            case Store():
                self.assign(step.target, step.value)
            case Accumulate():
                self.accumulate(make.variable(step.symbol), step.fold, step.value)
            case Invoke():
                self.line(self.printer.call_statement(step.call))
            case When() if not self.has_runtime and tests_overlap(step):
                self.body(step.then)
            case When():
                with self.construct(f"if ({text(step.condition)}) then"):
                    self.body(step.then)
                if step.otherwise:
                    with self.construct("else"):
                        self.body(step.otherwise)
                self.line("end if")
            case Loop():
                self.counted(step)
            case Repeat():
                with self.loop("do"):
                    self.body(step.body)
            case Region():
                name = self._labels[step.label] = self.names.fresh(step.label.name)
                with self.construct(f"{name}: block", f"end block {name}"):
                    self.body(step.body)
            case Leave():
                self.line(f"exit {self._labels[step.label]}")
            case ParallelLoop() if _follows_pointers(step):
                # The host may follow them for a kernel, and they may be null if it has no trips.
                has_trips = make.compare(product(step.extents).expr(), ">", make.ZERO)
                with (
                    self.construct(f"if ({text(has_trips)}) then", "end if"),
                    self.printer.describing(self.lines),
                ):
                    self.parallel_loop(step)
            case ParallelLoop():
                self.parallel_loop(step)
            case Reallocate():
                self._reallocate(step)
            case Point(source=Designator() as source):
                self.line(f"{text(step.pointer)} => {text(source)}")
            case Point():
                self.line(f"nullify({text(step.pointer)})")
            case MatrixProduct():
                self.matrix_product(step)
            case RunningSum():
                self._running_sum(step)
            case Measure():
                self._measure(step)
            case MeasureHidden():
                self._measure_hidden(step)
            case Settle():
                self.lines.append(settling(step, self.printer))
            case Resume():
                self.line(f"{self.resumed_at} = {self.printer.index(step.offset)}")
            case Finish():
                self.lines += self._finish(step)

    def counted(self, loop: Loop) -> None:
        bounds = [loop.start, loop.stop, *([] if index(loop.step).constant == 1 else [loop.step])]
        listed = ", ".join(map(self.printer.index, bounds))
        with self.loop(f"do {self.scalar(loop.variable)} = {listed}"):
            self.body(loop.body)

    def parallel_loop(self, loop: ParallelLoop) -> None:
        self.body(make.loop_nest(loop))

    def matrix_product(self, step: MatrixProduct) -> None:
        call = make.intrinsic("matmul", step.result.type, step.left, step.right)
        self.assign(step.result, mended(replace(call, rank=2), step.result))

    def accumulate(self, total: Designator, fold: Fold, value: Expr) -> None:
        if fold in (Fold.MIN, Fold.MAX) and not isinstance(value, Designator):
            self.assign(term := self.new("term", total.type), value)
            value = term
        folded = make.folded(fold, total, make.convert(value, total.type))
        if fold not in (Fold.MIN, Fold.MAX) or total.type.category is not Category.REAL:
            self.assign(total, folded)
            return
        # No NaN is put in order, since STOP would report the exception.
        text, test = self.printer.text, "<" if fold is Fold.MIN else ">"
        with self.construct(f"if ({text(make.is_nan(total))}) then"):
            self.assign(total, value)
        with self.construct(f"else if ({text(make.compare(value, '==', value))}) then", "end if"):
            self.line(
                f"if ({text(make.compare(value, test, total))}) {text(total)} = {text(value)}"
            )

    @contextmanager
    def _of_fixed_length(self, step: Let) -> Iterator[None]:
        """In an OpenMP region, gfortran loses the length of a deferred-length variable."""
        found = make.variable(make.generated("string", step.symbol.type))
        self._allocatable(found.root, ":")
        self.assign(found, step.value)
        self.assign(length := self.new("length"), make.intrinsic("len", INDEX, found))
        with self.block():
            self._declare(step.symbol, length)
            self.assign(make.variable(step.symbol), found)
            yield

    def _let(self, step: Let) -> None:
        symbol = step.symbol
        if symbol.rank or may_be_large(symbol.type):
            self._allocatable(symbol, ":")
        else:
            self.scalar(symbol)
        self.assign(make.variable(symbol), step.value)

    def _allocatable(self, symbol: Symbol, length: str) -> str:
        name = self.names.define(symbol)
        shape = f"({', '.join(':' * symbol.rank)})" if symbol.rank else ""
        spec = self.printer.type_spec(symbol.type, length)
        self.declarations.append(f"{spec}, allocatable :: {name}{shape}")
        return name

    def _declare(self, symbol: Symbol, length: Expr | None) -> None:
        printer, shape = self.printer, constant_shape(make.variable(symbol))
        pairs = ((each.lower, each.upper) for each in symbol.dimensions)
        bounds = self._bounds([(lower, upper) for lower, upper in pairs if lower and upper])
        is_small = shape is not None and math.prod(shape) <= MOST_ON_THE_STACK
        characters = printer.index(length) if length else ""
        # In an OpenMP region, gfortran misreads an allocatable scalar string.
        is_string = length is not None and not symbol.rank
        if is_string or (is_small and length is None and not may_be_large(symbol.type)):
            spec = printer.type_spec(symbol.type, characters)
            self.declarations.append(f"{spec} :: {self.names.define(symbol)}{bounds}")
            return
        name = self._allocatable(symbol, characters)
        if self._loop_depth:
            self.line(f"if ({self.names.of_intrinsic('allocated')}({name})) deallocate({name})")
        self.line(f"allocate({name}{bounds})")

    def _bounds(self, bounds: Sequence[tuple[Expr, Expr]]) -> str:
        text = self.printer.index
        listed = (("" if low == make.ONE else f"{text(low)}:") + text(high) for low, high in bounds)
        return f"({', '.join(listed)})" if bounds else ""

    def _reallocate(self, step: Reallocate) -> None:
        target, allocated = self.printer.text(step.target), self.names.of_intrinsic("allocated")
        differs = make.any_of(
            make.compare(extent(step.target, axis), "/=", count)
            for axis, count in enumerate(step.extents)
        )
        if step.extents and not product(step.extents).constant:
            # gfortran 12 gives a negative SHAPE for such bounds as 4:0, until it reallocates.
            shape = make.intrinsic("shape", INDEX, step.target)
            is_negative = make.intrinsic("any", LOGICAL, make.compare(shape, "<", make.ZERO), None)
            differs = make.any_of([differs, is_negative])
        pairs = zip(step.lowers, step.extents, strict=True)
        bounds = self._bounds([(low, (index(low) + count - 1).expr()) for low, count in pairs])
        with self.construct(f"if ({allocated}({target})) then", "end if"):
            self.line(f"if ({self.printer.text(differs)}) deallocate({target})")
        self.line(f"if (.not. {allocated}({target})) allocate({target}{bounds})")

    def _list_spans(self, steps: Sequence[Step]) -> None:
        """Spans that are tested together lie in one array, since a copy is slow to compile."""
        measured = {each.symbol for each in steps if isinstance(each, Measure | MeasureHidden)}
        tests = all_expressions(each for each in steps if isinstance(each, Require))
        for test in tests if measured else ():
            if isinstance(test, Intrinsic) and test.name == "all_apart":
                spans = [x.root for x in children(children(test)[0]) if isinstance(x, Designator)]
                if measured.issuperset(spans) and self._listed.keys().isdisjoint(spans):
                    array, of = self.names.fresh("spans"), self.names.of_runtime("esharp_span")
                    self.declarations.append(f"type({of}) :: {array}({len(spans)})")
                    self._listed |= {x: f"{array}({n})" for n, x in enumerate(spans, 1)}

    def _span(self, symbol: Symbol) -> str:
        if symbol in self._listed:
            return self.names.define(symbol, self._listed.pop(symbol))
        name = self.names.define(symbol)
        self.declarations.append(f"type({self.names.of_runtime('esharp_span')}) :: {name}")
        return name

    def _measure(self, step: Measure) -> None:
        span, text, runtime = self._span(step.symbol), self.printer.text, self.names.of_runtime
        first = f"{span}, {text(step.first)}, {text(step.size)}"
        with ExitStack() as guards:
            if step.guards:
                self.line(f"{span}%bytes = 0")
            for each in step.guards:
                guards.enter_context(self.construct(f"if ({text(each)}) then", "end if"))
            if step.last:
                self.line(f"call {runtime('esharp_span_between')}({first}, {text(step.last)})")
                return
            kind = "object_span" if is_object(step.first.parts[-1].symbol) else "span"
            self.line(f"call {runtime(f'esharp_start_{kind}')}({first})")
            for last, count in step.axes:
                widen = runtime(f"esharp_widen_{kind}")
                self.line(f"call {widen}({span}, {text(last)}, {text(count)})")

    def _measure_hidden(self, step: MeasureHidden) -> None:
        head = f"  pure subroutine {step.routine}(span) bind(c)"
        if head not in self.names.constants:
            body = [
                "    use esharp_runtime, only: esharp_span",
                "    type(esharp_span), intent(out) :: span",
            ]
            self.names.constants += ["interface", head, *body, "  end subroutine", "end interface"]
        self.line(f"call {step.routine}({self._span(step.symbol)})")

    def _running_sum(self, step: RunningSum) -> None:
        counter = make.generated("i", INDEX)
        here, before = (
            make.element(step.counts, [(index(make.variable(counter)) - back).expr()])
            for back in (0, 1)
        )
        second = (index(lower_bound(step.counts, 0)) + 1).expr()
        add = Store(here, make.binary("+", here, before))
        self.counted(Loop(counter, second, step.extent, make.ONE, (add,)))


def settling(step: Settle, printer: Printer) -> Line:
    runtime = printer.names.of_runtime
    if step.place is None:
        return Line(f"if ({runtime('esharp_chaining')}) call {runtime('esharp_settle')}()")
    routine = runtime("esharp_settle_to_store" if step.stores else "esharp_settle_to_read")
    return Line(f"if ({runtime('esharp_pending')}) call {routine}({printer.text(step.place)})")


def _follows_pointers(loop: ParallelLoop) -> bool:
    """Whether it may have no trips, and reaches an array or pointer by way of another."""
    places = (each for each in all_expressions(loop.body) if isinstance(each, Designator))
    hops = ([x for x in each.parts if x.symbol.rank or x.symbol.has(INDIRECT)] for each in places)
    return max(map(len, hops), default=0) > 1 and not product(loop.extents).constant


def _is_borrowed(value: Expr) -> bool:
    """Whether it is a function's array result, which ASSOCIATE can name with no copy."""
    result = value.procedure.result if isinstance(value, Call) and value.rank else None
    return result is not None and result.shape is Shape.EXPLICIT and is_simple_type(result.type)
