"""The BLOCK that stands for a site."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import field

from esharp.analysis.visibility import procedure_scope
from esharp.elemental.choices import asks_runtime
from esharp.elemental.lowering import Lowered
from esharp.elemental.sites import calls_without_interface
from esharp.emit_fortran.do_loops import THE_LOOP, around_the_loop, first_mentions, words_in
from esharp.emit_fortran.expressions import Printer
from esharp.emit_fortran.lines import Line, comment, indented
from esharp.emit_fortran.names import FileNames, Names
from esharp.emit_fortran.resumed_loops import ResumedLoop, resumed_loop
from esharp.emit_fortran.shares import SharedLoop, shared_loop
from esharp.emit_fortran.steps import Steps, settling
from esharp.emit_fortran.tiers import KernelCalls, ThreadLoops
from esharp.ir import make
from esharp.ir.entities import INDEX, INTEGER, LOGICAL, Attribute, Shape, Symbol, Type
from esharp.ir.expressions import Expr
from esharp.ir.loops import Finish, Measure, ParallelLoop, Require, Settle
from esharp.ir.sites import FusedSite, Site
from esharp.ir.source import SourceStatement
from esharp.ir.walk import all_steps
from esharp.partition.plans import Form
from esharp.records import frozen

Span = tuple[int, int]


@frozen
class Replacement:
    site: Site
    form: Form
    lines: list[Line]
    # For a site in a construct's header: each variable that `lines` set, with its declaration,
    # and the span of the header that it stands for.
    results: list[tuple[str, str, Span]] = field(default_factory=list)
    # For a DO loop: the variables that must outlive its BLOCK, each with its declaration.
    variables: list[tuple[str, str]] = field(default_factory=list)
    shared: SharedLoop | None = None  # if it is under the user's `!$omp do`
    resumed: ResumedLoop | None = None


def replaced(text: str, replacements: Iterable[tuple[Span, str]]) -> str:
    for (start, end), new in sorted(replacements, reverse=True):
        # Blanks keep it apart from a keyword, as in `print *,sum(a)` or `stop(count(m))`.
        gap = " " if text[start - 1 : start].isalnum() else ""
        text = text[:start] + gap + new + text[end:]
    return text


def replacement(site: Site, form: Form, file: FileNames) -> Replacement:
    return Block(site, form, file).build()


def _tests_for_overlap(lowered: Lowered) -> bool:
    return any(isinstance(step, Measure) for step in all_steps(lowered.body))


class Block:
    def __init__(self, site: Site, form: Form, file: FileNames) -> None:
        self._site, self._form = site, form
        self._names = Names(file, site.scope)
        for each in site.indices:
            self._names.define(each, each.name)
        self._printer = Printer(self._names)
        self._marker_test = form.lowered and file.marker_test(site)
        self._reached_by_elementals = file.reached_by_elementals
        self._steps = self._emitter()
        self._results = self._header_results(file.prefix) if site.is_header else []
        self._file = file
        self._variables: list[tuple[str, str]] = []
        self._chosen = self._variable("choice", INTEGER) if form.contest else ""
        # gfortran takes a variable that is mentioned one or two BLOCKs down for one that internal
        # procedures use, and then copies the result of each `a = f(x)` that sets it.
        mentions_target = any(site.scope.lookup(x) in file.result_targets for x in self._words())
        self._depth = 3 if mentions_target and (site.is_do or site.may_repeat_text()) else 1
        # Where dummies overlap, the optimiser must not move one statement's work past another's.
        self._keeps_order = False

    def _emitter(self) -> Steps:
        form = self._form
        if form.kernels is not None and form.number is not None:
            origin = self._site.source.location
            return KernelCalls(self._printer, self._finish, form.number, form.kernels, origin)
        if form.cycles is not None and form.number is not None:
            return ThreadLoops(self._printer, self._finish, form.number, form.cycles)
        return Steps(self._printer, self._finish)

    def _text(self, expr: Expr) -> str:
        return self._printer.text(expr)

    def _variable(self, wish: str, of: Type) -> str:
        if not self._site.is_do:
            return self._text(self._steps.new(wish, of))
        name = f"{self._file.prefix}{wish}_{self._site.source.start}"
        self._variables.append((name, f"{self._printer.type_spec(of)} :: {name}"))
        return name

    def _header_results(self, prefix: str) -> list[tuple[str, str, Span]]:
        results = []
        for position, expr in enumerate(self._site.expressions):
            assert expr.span is not None
            name = f"{prefix}header_{self._site.source.start}_{position + 1}"
            results.append((name, f"{self._printer.type_spec(expr.type)} :: {name}", expr.span))
        return results

    def build(self) -> Replacement:
        if self._site.is_do:
            return self._around_loop()
        steps = self._steps
        if (guard := self._sole_guard()) is None:
            self._choice()
        else:
            with steps.construct(f"if ({self._guard(guard)}) then"):
                self._choice()
            with steps.construct("else", "end if"):
                self._count(is_inline=True)
                steps.lines += self._users_statement(())
        headings = (self._heading(each.source) for each in self._site.profiled)
        block = self._block()
        lines = [*headings, *self._first_mentions(), *block]
        return Replacement(self._site, self._form, lines, self._results)

    def _block(self) -> list[Line]:
        inside = [*self._names.use_statements(), *self._names.constants, *self._steps.declarations]
        return [
            Line("; ".join(["block"] * self._depth)),
            *indented([*inside, *self._steps.lines]),
            Line("; ".join(["end block"] * self._depth)),
        ]

    def _around_loop(self) -> Replacement:
        """See do_loops.py. What must follow the user's loop gets a second BLOCK."""
        site, steps, lowered = self._site, self._steps, self._form.lowered
        assert lowered is not None
        steps.goes = goes = self._variable("goes", LOGICAL)
        resumed = resumed_loop(site, lowered.body, self._variable)
        steps.resumed_at = resumed.offset if resumed else ""
        self._set_goes(
            [*([resumed.is_paused] if resumed else []), *self._tests(lowered)] or [".true."]
        )
        with steps.construct(f"if ({goes}) then", "end if"):
            steps.body(lowered.body)
        before, after = around_the_loop(self._users_statement(()))
        if before:
            steps.lines += [Line(f"if (.not. {goes}) then"), *indented(before), Line("end if")]
        block = self._block()
        lines = [self._heading(site.source), *first_mentions(site, block, self._names), *block]
        loop = [*(indented(resumed.bounds()) if resumed else ()), THE_LOOP]
        lines += [Line(f"if (.not. {goes}) then"), *loop, *indented(after), Line("end if")]
        self._names = Names(self._file, site.scope)
        if ending := self._end_choice():
            inside: list[Line | str] = [
                *self._names.use_statements(),
                *self._names.constants,
                *ending,
            ]
            lines += [Line("block"), *indented(inside), Line("end block")]
        if resumed:
            lines = resumed.around(lines)
            return Replacement(site, self._form, lines, variables=self._variables, resumed=resumed)
        if site.share is None:
            return Replacement(site, self._form, lines, variables=self._variables)
        for each in (site.share.first, site.share.last):
            self._variables.append(
                (each.name, f"{self._printer.type_spec(each.type)} :: {each.name}")
            )
        shared = shared_loop(site, site.share, self._file)
        lines = [*shared.opening, *lines, Line("end do")]
        return Replacement(site, self._form, lines, variables=self._variables, shared=shared)

    def _sole_guard(self) -> Expr | None:
        """The size test, if a small site needs a copy of the user's statements for itself.

        Each copy is optimised, so most sites have only one. But where fused statements test for
        overlap, that one has barriers between them, which would slow a small site down.
        """
        form = self._form
        if form.lowered is None or form.lowered.conditions or form.number is None:
            return None
        if len(self._site.parts) == 1 or not _tests_for_overlap(form.lowered):
            return None
        # Three nested loops cost much to compile, and too much to run for a barrier to matter.
        loops = (x for x in all_steps(form.lowered.body) if isinstance(x, ParallelLoop))
        if any(len(each.indices) > 2 for each in loops):
            return None
        # One more copy of a call would make gfortran less willing to inline it.
        is_worth_a_copy = self._site.may_be_hot and not self._site.called()
        return form.guard if is_worth_a_copy and self._site.may_repeat_text() else None

    def _count(self, *, is_inline: bool, only_if: str = "") -> None:
        """For the profile. Each run is counted once, before it starts."""
        if self._form.number is None:
            return
        flag = self._names.of_runtime("esharp_counting" if is_inline else "esharp_profiling")
        count = self._names.of_runtime("esharp_count_inline" if is_inline else "esharp_count")
        test = f"{only_if} .and. {flag}" if only_if else flag
        self._steps.lines.append(Line(f"if ({test}) call {count}({self._number()})"))

    def _heading(self, source: SourceStatement) -> Line:
        where = f"{source.location.file_bytes}:{source.location.line}"
        return Line(comment(f"{where} ({self._form.title}): {source.text}"), source.location)

    def _guard(self, test: Expr) -> str:
        if test is not self._form.guard or not self._form.follows_queue:
            return self._text(test)
        return f"{self._text(test)} .or. {self._names.of_runtime('esharp_pending')}"

    def _tests(self, lowered: Lowered) -> list[str]:
        listed = [*lowered.conditions, *filter(None, [self._form.guard])]
        tests = list(map(self._guard, sorted(listed, key=asks_runtime)))  # a small site skips those
        if name := self._marker_test:
            declaration = [f"  pure logical(1) function {name}() bind(c)", "  end function"]
            self._names.constants += ["interface", *declaration, "end interface"]
            # First, if the other tests rest on what the called procedures read.
            tests.insert(0 if lowered.conditions else len(tests), f"{name}()")
        return tests

    def _set_goes(self, tests: Sequence[str]) -> None:
        """One at a time, since a later test may need an earlier one to hold."""
        steps = self._steps
        steps.lines += (Line(f"{steps.goes} = {each}") for each in tests[:1])
        steps.lines += (Line(f"if ({steps.goes}) {steps.goes} = {each}") for each in tests[1:])
        if tests:  # else it has no value yet
            self._count(is_inline=False, only_if=steps.goes)
            self._count(is_inline=True, only_if=f".not. {steps.goes}")
        if contest := self._form.contest:
            work = self._text(make.convert(contest.work, INDEX))
            arguments = f"{self._number()}, {work}, {contest.traits:d}_4"
            steps.line(f"{self._chosen} = 0")
            choose = self._names.of_runtime("esharp_choose")
            steps.line(f"if ({steps.goes}) {self._chosen} = {choose}({arguments})")
            steps.line(f"if ({self._chosen} < 0) {steps.goes} = .false.")

    def _end_choice(self) -> list[Line]:
        if not self._form.contest:
            return []
        call = (
            f"call {self._names.of_runtime('esharp_end_choice')}({self._number()}, {self._chosen})"
        )
        return [Line(f"if ({self._chosen} / 2 /= 0) {call}")]

    def _number(self) -> str:
        assert self._form.number is not None
        return self._names.of_site(self._form.number)

    def _choice(self) -> None:
        steps, lowered = self._steps, self._form.lowered
        if lowered is None:
            self._count(is_inline=True)
            steps.lines += self._users_statement(())
            return
        tests = self._tests(lowered) or [".true."] * bool(self._form.contest)
        may_give_up = any(isinstance(step, Require) for step in all_steps(lowered.body))
        test = tests[0] if tests else ""
        has_goes = len(tests) > 1 or may_give_up or self._form.contest
        if has_goes:
            steps.goes = test = self._text(steps.new("goes", LOGICAL))
            self._set_goes(tests)
        if tests:
            with steps.construct(f"if ({test}) then", "end if" if may_give_up else ""):
                if not has_goes:
                    self._count(is_inline=False)
                steps.body(lowered.body)
        else:
            self._count(is_inline=False)
            steps.body(lowered.body)
        if test:
            with steps.construct(f"if (.not. {test}) then" if may_give_up else "else", "end if"):
                if not has_goes:
                    self._count(is_inline=True)
                self._keeps_order = _tests_for_overlap(lowered)
                steps.lines += self._users_statement(())
                self._keeps_order = False
        steps.lines += self._end_choice()

    def _finish(self, step: Finish) -> list[Line]:
        replacements = [(span, self._text(each)) for span, each in step.replacements]
        if not isinstance(self._site, FusedSite) and not self._site.is_do:
            return self._users_statement(replacements)
        return [Line(replaced(step.source.text, replacements), step.source.location)]

    def _users_statement(self, replacements: Sequence[tuple[Span, str]]) -> list[Line]:
        """Where it runs, so that a site for a GPU may add to it."""
        queue = [settling(Settle(), self._printer)] if self._form.is_chained else []
        return [*queue, *self._users_text(replacements)]

    def _users_text(self, replacements: Sequence[tuple[Span, str]]) -> list[Line]:
        if self._site.is_do:
            return [THE_LOOP]
        first, *others = self._site.parts
        lines = self._text_of(first, replacements)
        for each in others:
            if self._keeps_order:
                lines.append(Line(f"call {self._names.of_runtime('esharp_keep_order')}()"))
            lines += self._text_of(each, replacements)
        return lines

    def _text_of(self, site: Site, replacements: Sequence[tuple[Span, str]]) -> list[Line]:
        first, *rest = site.sources
        lines = []
        for name, _, (start, end) in self._results:
            inside = [
                ((a - start, z - start), new) for (a, z), new in replacements if start <= a < end
            ]
            lines.append(
                Line(f"{name} = {replaced(first.text[start:end], inside)}", first.location)
            )
        if not self._results:
            lines.append(Line(replaced(first.text, replacements), first.location))
        for each in rest:
            indent = "" if each is rest[-1] else "  "
            lines.append(
                Line(indent + (f"{each.label} " if each.label else "") + each.text, each.location)
            )
        return lines

    def _words(self) -> list[str]:
        return list(words_in(each.text for each in self._site.sources))

    def _first_mentions(self) -> list[Line]:
        """gfortran settles what an undeclared name is in the BLOCK that first mentions it.

        And in a deep BLOCK it would miss that a variable really is its host's.
        It would also forget that an elemental function reads a module's or a host's array, and
        then take no temporary for a statement that calls it.
        """
        site, scope = self._site, self._site.scope
        home = procedure_scope(scope)
        is_in_elemental = home.procedure in self._reached_by_elementals

        def needs_mention(symbol: Symbol) -> bool:
            is_outer = symbol.has(Attribute.COMMON) or symbol.owner is not home
            if is_in_elemental and symbol.rank and is_outer:
                return symbol.shape is not Shape.ASSUMED_SIZE
            is_declared = symbol.has(Attribute.DUMMY | Attribute.PARAMETER | Attribute.ALIAS)
            return symbol.has(Attribute.IMPLICIT) and not is_declared

        found = ((word, scope.lookup(word)) for word in self._words())
        words = [word for word, each in found if isinstance(each, Symbol) and needs_mention(each)]
        has_call = calls_without_interface(site) or (is_in_elemental and bool(site.called()))
        if not words and not has_call and self._depth == 1:
            return []
        if self._site.may_repeat_text():
            return [Line("if (.false.) then"), *indented(self._users_text(())), Line("end if")]
        pairs = ", ".join(f"{self._names.fresh(word)} => {word}" for word in words)
        return [Line(f"associate ({pairs}); end associate")] if words else []
