"""What becomes of each of the user's statements that a site touches."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import field

from esharp.analysis.effects import own_variables
from esharp.analysis.visibility import procedure_scope
from esharp.elemental.copies import Copy, Span
from esharp.emit_fortran.do_loops import around_the_loop
from esharp.emit_fortran.lines import Line, indented
from esharp.emit_fortran.shares import SharedLoop
from esharp.emit_fortran.sites import Replacement, replaced
from esharp.ir.entities import Attribute, Procedure, Program, Scope, UnknownName
from esharp.ir.loop_comments import hints_before
from esharp.ir.queries import is_constant
from esharp.ir.regions import Regions
from esharp.ir.sites import Site
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import all_statements, construct_scopes, procedure_scopes
from esharp.ir.statements import Construct, Directive, Do, Forall, If, Statement
from esharp.ir.walk import declared_sizes
from esharp.records import mutable

_DO_LABEL = re.compile(r"(?i)^((?:[a-z][\w$]*\s*:\s*)?do\s*)\d+")
_END_DO = re.compile(r"(?i)end\s*do(\s+[\w$]+)?")
_DEFAULT_NONE = re.compile(r"(?i)\bdefault\s*\(\s*none\s*\)")


@mutable
class Edit:
    source: SourceStatement
    text: str  # empty if the statement goes
    ahead: list[Line] = field(default_factory=list)  # before its label
    before: list[Line] = field(default_factory=list)  # after its label
    hints: list[Line] = field(default_factory=list)  # for gfortran, about its loop
    after: list[Line] = field(default_factory=list)

    def lines(self) -> list[Line]:
        label = f"{self.source.label} " if self.source.label else ""
        lines = list(self.ahead)
        if self.before and label:
            lines.append(Line(f"{label}continue"))
        lines += self.before
        if self.text:
            lines += self.hints
            lines.append(Line(("" if self.before else label) + self.text, self.source.location))
        return [*lines, *self.after]


class Edits:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._whole = {each.start: each for each in program.statements}
        self.by_start: dict[int, Edit] = {}
        self.regions = Regions(program)
        self._closings: dict[int, list[Line]] = {}  # what follows each `do 10`, by its start

    def _of(self, source: SourceStatement) -> Edit:
        whole = self._whole[source.start]
        return self.by_start.setdefault(source.start, Edit(whole, whole.text))

    def parenthesise(self, copies: Sequence[Copy]) -> None:
        """Before any other edit."""
        for source, _ in copies:
            edit = self._of(source)
            edit.text = replaced(edit.source.text, _parentheses(edit.source, copies))

    def replace(self, replacement: Replacement) -> None:
        site, lines = replacement.site, replacement.lines
        edit = self._of(site.source)
        if self.regions.follows_directive(site.source) and not site.share:
            edit.ahead.append(Line("continue"))  # a BLOCK just there would be the whole region
        if site.is_header:
            self._replace_in_header(replacement, edit)
        elif site.is_do:
            self._put_around_loop(replacement, edit)
        elif site.action_of:
            edit.text = edit.text.removesuffix(site.source.text) + "then"
            edit.after += [*indented(lines), Line("end if")]
        else:
            edit.before += lines
            for each in site.sources:
                self._of(each).text = ""

    def _put_around_loop(self, replacement: Replacement, edit: Edit) -> None:
        site, loop = replacement.site, replacement.site.statement
        assert isinstance(loop, Do)
        if replacement.shared:
            self._hand_out_shares(site, replacement.shared)
        if replacement.resumed:
            edit.text = replaced(edit.text, replacement.resumed.header())
        for _, declaration in replacement.variables:
            self.declare(procedure_scope(site.scope), declaration)
        if owner := self.regions.innermost_owner(site.source):
            names = ", ".join(name for name, _ in replacement.variables)
            self._of(owner.source).text += f" private({names})"
        before, after = around_the_loop(replacement.lines)
        edit.before += before
        # Our declarations go ahead of the first statement, which may be a loop too.
        for each in filter(None, [site.source, procedure_scope(site.scope).first_executable]):
            self._of(each).hints = list(map(Line, hints_before(self._program, each)))
        if loop.end_label:
            self._closings[site.source.start] = after
        else:
            self._of(loop.end).after += after

    def _hand_out_shares(self, site: Site, shared: SharedLoop) -> None:
        share = site.share
        assert share is not None
        names = ", ".join([*shared.counts, shared.number])
        self.declare(procedure_scope(site.scope), f"integer(8) :: {names}")
        for name in shared.counts:
            self.make_private(name, share.directive.source)
        directive, header = self._of(share.directive.source), self._of(site.source)
        directive.ahead += shared.ahead
        directive.text = shared.directive
        bounds = (share.whole.start, share.first), (share.whole.stop, share.last)
        header.text = replaced(header.text, [(x.span, new.name) for x, new in bounds if x.span])

    def _replace_in_header(self, replacement: Replacement, edit: Edit) -> None:
        site, construct = replacement.site, replacement.site.statement
        first = procedure_scope(site.scope).first_executable
        assert first is not None
        self._of(first).ahead += (Line(declaration) for _, declaration, _ in replacement.results)
        for name, _, _ in replacement.results:
            self.make_private(name, site.source)
        condition, _, (start, _) = replacement.results[0]
        if isinstance(construct, Do) and construct.condition:
            edit.text = re.sub(r"(?i),?\s*while\s*\(\s*$", "", edit.text[:start])
            edit.after += indented([*replacement.lines, f"if (.not. {condition}) exit"])
        elif isinstance(construct, If) and site.source.start != construct.source.start:
            self._nest_else_if(construct, site.source)
            edit.ahead += [Line("else"), *replacement.lines]
            edit.text = f"if ({condition}) then"
        else:
            edit.before += replacement.lines
            edit.text = replaced(edit.text, [(span, name) for name, _, span in replacement.results])

    def _nest_else_if(self, construct: If, source: SourceStatement) -> None:
        """Nothing can be evaluated ahead of an ELSE IF, so it becomes an IF inside an ELSE."""
        assert construct.end is not None
        self._of(construct.end).ahead.insert(0, Line("end if"))
        later = (each.source for each in construct.branches if each.source.start > source.start)
        for each in later if construct.name else ():
            edit = self._of(each)
            name = re.escape(construct.name or "")
            edit.text = re.sub(rf"(?i)(^else|\)\s*then)\s*{name}$", r"\1", edit.text)

    def rewrite(self, source: SourceStatement, change: Callable[[str], str]) -> None:
        """Changes what is left of a statement's own text."""
        edit = self._of(source)
        edit.text = change(edit.text)

    def surround(
        self, first: SourceStatement, before: list[Line], last: SourceStatement, after: list[Line]
    ) -> None:
        self._of(first).before += before
        if after:
            self._of(last).after += after

    def enclose(
        self, first: SourceStatement, ahead: list[Line], last: SourceStatement, after: list[Line]
    ) -> None:
        """Around all that these statements, and those between, have become."""
        self._of(first).ahead += ahead
        self._of(last).after += after

    def declare(self, scope: Scope, declaration: str) -> None:
        assert scope.first_executable is not None
        self.precede(scope.first_executable, [Line(declaration)])

    def make_private(self, name: str, source: SourceStatement) -> None:
        """Gives each of the user's threads at `source` its own copy of a variable of ours."""
        if team := self.regions.innermost_team(source):
            self._of(team.source).text += f" private({name})"

    def precede(self, source: SourceStatement, lines: list[Line]) -> None:
        self._of(source).ahead[:0] = lines

    def begin_with(self, scope: Scope, lines: list[Line]) -> None:
        """They run once, even if the first statement is the target of a jump."""
        assert scope.first_executable is not None
        self._of(scope.first_executable).ahead += lines

    def make_recursive(self, scope: Scope) -> None:
        assert scope.header is not None
        edit = self._of(scope.header)
        edit.text = f"recursive {edit.text}"

    def save_locals(self, on_threads: Container[Procedure]) -> None:
        """Does what -fno-automatic does, but not to our BLOCKs, or to what our threads call."""
        for outer in procedure_scopes(self._program) if self._program.meaning.saves_locals else ():
            for scope in (outer, *construct_scopes(outer.body)):
                if scope.saves_locals and outer.procedure not in on_threads:
                    self.declare(scope, self._save_statement(scope))

    def _save_statement(self, scope: Scope) -> str:
        """Under -finit, gfortran takes a bare SAVE to cover results and automatic arrays too."""
        result = scope.procedure.result if scope.procedure else None
        has_unknown = any(isinstance(each, UnknownName) for each in scope.names.values())
        if has_unknown or not self._program.meaning.presets:
            return "save"
        own = (x for x in own_variables(scope) if not x.has(Attribute.DUMMY | Attribute.COMMON))
        fixed = (x for x in own if x is not result and all(map(is_constant, declared_sizes(x))))
        return "; ".join(f"save {each.name}" for each in fixed) or "! It has nothing to save."

    def add_procedure(self, module: Scope, lines: list[Line]) -> None:
        assert module.end is not None
        edit = self._of(module.end)
        if module.contains is None and not edit.ahead:
            edit.ahead.append(Line("contains"))
        edit.ahead += indented(lines)

    def make_public(self, module: Scope, name: str) -> None:
        assert module.contains is not None
        self.precede(module.contains, [Line(f"public :: {name}")])

    def move_loop_ends(self) -> None:
        """A `do 10` must end after all that its last statement, or its inner loop, has become."""
        taken = {each.label for each in self._program.statements}
        free = (label for label in range(99999, 0, -1) if label not in taken)
        for last, nest in self._labelled_loops().items():
            end = self.by_start.get(last.start)
            has_grown = bool(end and (end.before or end.after)) and not _END_DO.fullmatch(last.text)
            label = None
            for loop in reversed(nest):
                if has_grown:
                    label, has_grown = next(free), False
                    self._of(last).after.append(Line(f"{label} continue"))
                if label:
                    header = self._of(loop)
                    header.text = _DO_LABEL.sub(rf"\g<1>{label}", header.text)
                if closing := self._closings.get(loop.start):
                    self._of(last).after += closing
                    has_grown = True

    def lift_default_none(self) -> None:
        """It would forbid our variables in the loop or region. gfortran has checked the user's."""
        for each in self._statements():
            is_loop = isinstance(each, Construct) and each.keyword == "do"
            if (is_loop or isinstance(each, Forall)) and _DEFAULT_NONE.search(each.source.text):
                edit = self._of(each.source)
                edit.text = _DEFAULT_NONE.sub("", edit.text)
            elif isinstance(each, Directive) and "default(none)" in each.clauses:
                edit = self._of(each.source)
                edit.text = _DEFAULT_NONE.sub("default(shared)", edit.text)

    def _labelled_loops(self) -> dict[SourceStatement, list[SourceStatement]]:
        """The DO statements that each terminal statement ends, from the outermost in."""
        nests: dict[SourceStatement, list[SourceStatement]] = {}
        for each in self._statements():
            end = each.end if isinstance(each, Do | Forall) else None
            if isinstance(each, Construct) and each.keyword == "do":
                end = each.scopes[0].end
            if end and end.label and _DO_LABEL.match(each.source.text):
                nests.setdefault(end, []).append(each.source)
        return nests

    def _statements(self) -> Iterator[Statement]:
        for scope in procedure_scopes(self._program):
            yield from all_statements(scope.body)


def _parentheses(source: SourceStatement, copies: Sequence[Copy]) -> list[tuple[Span, str]]:
    """What to insert in the text of one statement, which may end with another one."""
    found = []
    for inner, (start, end) in copies:
        if inner.start == source.start:
            shift = len(source.text) - len(inner.text) if source.text.endswith(inner.text) else 0
            found += [((at + shift, at + shift), x) for at, x in ((start, "("), (end, ")"))]
    return found
