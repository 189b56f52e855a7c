"""How the host runs a parallel loop: by calling a kernel, or by sharing its blocks out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from esharp.analysis.searches import is_settled, sought_by
from esharp.elemental.arrays import positions_at
from esharp.emit_fortran.expressions import Printer
from esharp.emit_fortran.lines import Line, indented
from esharp.emit_fortran.steps import Finisher, Steps
from esharp.ir import make
from esharp.ir.entities import DOUBLE, INDEX, INTEGER, Attribute, Category, Symbol
from esharp.ir.existence import existence_tests
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index, lower_bound, product
from esharp.ir.interface import Argument, KernelCall, Passing
from esharp.ir.layouts import is_contiguous
from esharp.ir.loops import (
    Body,
    Declare,
    Label,
    Leave,
    Let,
    Loop,
    MatrixProduct,
    ParallelLoop,
    Region,
    Repeat,
    Store,
    When,
)
from esharp.ir.queries import INDIRECT, has_component, is_floating
from esharp.ir.source import Location
from esharp.ir.walk import accumulated_outside

# Changing this changes the last bits of real reductions on the threads tier.
_MOST_BLOCKS = 1024


class _Parallel(Steps):
    has_runtime = True

    def __init__(self, printer: Printer, finish: Finisher, site: int) -> None:
        super().__init__(printer, finish)
        self.site = site

    def matrix_product(self, step: MatrixProduct) -> None:
        matrices = ", ".join(map(self.printer.described, (step.result, step.left, step.right)))
        is_complex = step.result.type.category is Category.COMPLEX
        routine = self.names.of_runtime("esharp_complex_matmul" if is_complex else "esharp_matmul")
        self.line(f"call {routine}({self.names.of_site(self.site)}, {matrices})")


class KernelCalls(_Parallel):
    def __init__(
        self,
        printer: Printer,
        finish: Finisher,
        site: int,
        calls: Mapping[ParallelLoop, KernelCall],
        origin: Location,
    ) -> None:
        super().__init__(printer, finish, site)
        self.calls, self.origin = calls, origin

    def parallel_loop(self, loop: ParallelLoop) -> None:
        call = self.calls[loop]
        if not any(f" {call.name}(" in each for each in self.names.constants):  # else a twin did
            site = Argument("esharp_site_number", make.integer(self.site, INTEGER), Passing.VALUE)
            declared = self._interface(replace(call, arguments=(site, *call.arguments)))
            self.names.constants += (each.text for each in declared)
        actuals = ", ".join([self.names.of_site(self.site), *map(self._actual, call.arguments)])
        self.lines.append(Line(f"call {call.name}({actuals})", self.origin))

    def _actual(self, argument: Argument) -> str:
        if argument.passing is Passing.DESCRIPTOR:
            return self.printer.described(argument.actual)
        if argument.passing is Passing.CORNERS:
            return self._corners(argument.actual)
        actual = argument.actual
        if actual.type.category is Category.LOGICAL and not isinstance(actual, Designator):
            if self.names.meaning.integer_kind != 4:  # the kind of a comparison that a pass made
                actual = make.intrinsic("logical", actual.type, actual)
        return self.printer.text(actual)

    def _corners(self, whole: Expr) -> str:
        """They are 0 while it has no storage, since its dynamic type may then be undefined."""
        assert isinstance(whole, Designator)
        first = [index(lower_bound(whole, axis)) for axis in range(whole.rank)]
        axes = range(0 if is_contiguous(whole.parts[-1].symbol) else whole.rank)
        rows = [first, *([*first[:n], first[n] + 1, *first[n + 1 :]] for n in axes)]
        places = (make.element(whole, (x.expr() for x in row)) if row else whole for row in rows)
        listed = (self.printer.text(make.intrinsic("address", INDEX, each)) for each in places)
        name = self.names.fresh("corners")
        self.declarations.append(f"integer(8) :: {name}({len(rows)})")
        self.line(f"{name} = 0")
        with ExitStack() as guards:
            for test in map(self.printer.text, existence_tests(whole, tests_subscripts=True)):
                guards.enter_context(self.construct(f"if ({test}) then", "end if"))
            self.line(f"{name} = [{', '.join(listed)}]")
        return name

    def _interface(self, call: KernelCall) -> list[Line]:
        names = [
            each.name if len(each.name) < 50 else f"{each.name[:50]}_{position}"
            for position, each in enumerate(call.arguments)
        ]
        declarations: dict[str, list[str]] = {}
        unchecked = []
        for name, argument in zip(names, call.arguments, strict=True):
            declarations.setdefault(self._attributes(argument), []).append(name)
            if argument.passing is Passing.ADDRESS:
                unchecked.append(f"!GCC$ attributes no_arg_check :: {name}")
        body = [*unchecked, *(f"{key} :: {', '.join(each)}" for key, each in declarations.items())]
        head = f"pure subroutine {call.name}({', '.join(names)}) bind(c)"
        procedure: list[Line | str] = [head, *indented(body), "end subroutine"]
        return indented(["interface", *indented(procedure), "end interface"], "")

    def _attributes(self, argument: Argument) -> str:
        if argument.passing is Passing.VALUE:
            return f"{self.printer.type_spec(argument.actual.type)}, value"
        if argument.passing is Passing.CORNERS:
            return "integer(8), dimension(*), target, intent(in)"
        shape = "*" if argument.passing is Passing.ADDRESS else ".."
        # TARGET tells the optimiser that what the components point at may change, or that a later
        # call may reach it.
        is_target = argument.is_kept or has_component(argument.actual.type, INDIRECT)
        target = ", target" if is_target else ""
        intent = "inout" if argument.is_written else "in"
        return f"type(*), dimension({shape}){target}, intent({intent})"


class ThreadLoops(_Parallel):
    def __init__(
        self, printer: Printer, finish: Finisher, site: int, cycles: Mapping[ParallelLoop, Expr]
    ) -> None:
        super().__init__(printer, finish, site)
        self.cycles = cycles  # of one element

    def parallel_loop(self, loop: ParallelLoop) -> None:
        """The blocks depend on the size alone, so a reduction is the same on any team."""
        text = self.printer.text
        size, blocks, threads = self.new("size"), self.new("blocks"), self.new("threads", INTEGER)
        self.assign(size, product(loop.extents).expr())
        self.assign(blocks, make.intrinsic("min", INDEX, size, make.integer(_MOST_BLOCKS)))
        work = make.binary("*", make.convert(size, DOUBLE), make.convert(self.cycles[loop], DOUBLE))
        team = self.names.of_runtime("esharp_team")
        site = self.names.of_site(self.site)
        self.line(f"call {team}({site}, {text(blocks)}, {text(work)}, {text(threads)})")
        folds = accumulated_outside(loop.body)
        partials = [make.generated("partials", f.symbol.type, [(make.ONE, blocks)]) for f in folds]
        self.body([Declare(each) for each in partials])
        totals = [text(make.variable(each.symbol)) for each in folds]
        # Unless a real total must be grouped by blocks, each thread takes all of its own at once.
        by_blocks = any(is_floating(each.symbol.type) for each in folds)
        for each, partial in zip(folds, partials, strict=True):
            if not by_blocks:
                self.assign(make.variable(partial), make.fold_identity(each.fold, partial.type))
        with self._on_team(threads, by_blocks) as (first, last), self.block():
            for each in folds:
                self.scalar(each.symbol)
                self.assign(
                    make.variable(each.symbol), make.fold_identity(each.fold, each.symbol.type)
                )
            start, end = (
                make.binary("/", (each * size).expr(), blocks)
                for each in (index(first) - 1, index(last))
            )
            self.body(_run_of(loop, start, end))
            for each, partial in zip(folds, partials, strict=True):
                self.assign(
                    make.element(make.variable(partial), [first]), make.variable(each.symbol)
                )
        if folds:
            block = self.new("block")
        for each, partial, total in zip(folds, partials, totals, strict=True):
            self.names.define(each.symbol, total)
            with self.loop(f"do {text(block)} = 1, {text(blocks)}"):
                value = make.element(make.variable(partial), [block])
                self.accumulate(make.variable(each.symbol), each.fold, value)

    @contextmanager
    def _on_team(self, threads: Expr, by_blocks: bool) -> Iterator[tuple[Expr, Expr]]:
        """Gives the first and last blocks of a run.

        The construct only makes a function of the loop: see runtime/team/threads_tier.c.
        """
        self.line(f"!$omp teams num_teams({self.printer.text(threads)})")
        with self.block():
            first, last = self.new("first"), self.new("last")
            low, high = map(self.printer.text, (first, last))
            self.line(f"call {self.names.of_runtime('esharp_blocks')}({low}, {high})")
            if by_blocks:
                block = self.new("block")
                with self.loop(f"do {self.printer.text(block)} = {low}, {high}"):
                    yield block, block
            else:
                with self.construct(f"if ({low} <= {high}) then", "end if"):
                    yield first, last
        self.line("!$omp end teams")


def _run_of(loop: ParallelLoop, start: Expr, end: Expr) -> Body:
    """The elements that have from `start` up to `end` others before them, a row at a time."""
    done, body = Label("run"), loop.body
    if search := sought_by(body):
        body += (When(is_settled(search), (Leave(done),)),)
    if len(loop.indices) == 1:
        steps: Body = (Loop(loop.indices[0], (index(start) + 1).expr(), end, make.ONE, body),)
        return (Region(done, steps),) if search else steps
    before, left, low, high = (
        make.variable(make.generated(each, INDEX)) for each in ("before", "left", "low", "high")
    )
    positions = positions_at(before, loop.extents)
    row = (
        When(make.compare(left, "<=", make.ZERO), (Leave(done),)),
        *(Let(*pair) for pair in zip([low.root, *loop.indices[1:]], positions, strict=True)),
        Let(
            high.root, make.intrinsic("min", INDEX, loop.extents[0], (index(low) + left - 1).expr())
        ),
        Loop(loop.indices[0], low, high, make.ONE, body),
        Store(before, (index(before) + high - low + 1).expr()),
        Store(left, (index(left) - high + low - 1).expr()),
    )
    opening = Store(before, start), Store(left, (index(end) - before).expr())
    return Declare(before.root), Declare(left.root), *opening, Region(done, (Repeat(row),))


def accessor(
    printer: Printer, symbol: Symbol, name: str, declared: Sequence[str] = ()
) -> list[Line]:
    """A procedure of the variable's own module, through which kernels find it."""
    names, whole = printer.names, make.variable(symbol)
    view, text = names.fresh("view"), printer.text(whole)
    body: list[Line] = []
    with printer.describing(body):
        describe = names.of_runtime("esharp_describe")
        body.append(Line(f"call {describe}({printer.described(whole)}, {view})"))
    for axis in range(symbol.rank):
        lower = make.intrinsic("lbound", INDEX, whole, make.integer(axis + 1, INTEGER))
        body.append(Line(f"{view}%lower({axis + 1}) = {printer.text(lower)}"))
    if symbol.has(INDIRECT):
        inquiry = names.of_intrinsic("associated" if symbol.has(Attribute.POINTER) else "allocated")
        body = [Line(f"if ({inquiry}({text})) then"), *indented(body), Line("end if")]
    declaration = f"type({names.of_runtime('esharp_view')}), intent(inout) :: {view}"
    inside = indented([*names.use_statements(), declaration, *declared, *body])
    return [Line(f"subroutine {name}({view}) bind(c)"), *inside, Line(f"end subroutine {name}")]
