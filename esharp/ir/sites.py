"""A site is a statement, or a part of one, that esharp may replace with parallel code.

This file describes only what the user wrote and where it stands. Sites form a tree, since a
DO loop or a DO CONCURRENT is a site, and may hold loops and array statements that are sites too.
`elemental/sites.py` finds them, and `partition/` decides what becomes of each.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from esharp.ir.entities import Procedure, Scope, Symbol
from esharp.ir.expressions import Call, Expr
from esharp.ir.shares import Share
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import all_statements, expressions_in, operands_in
from esharp.ir.statements import Construct, Do, Forall, If, Select, Statement, Where
from esharp.ir.walk import descendants
from esharp.records import frozen_unique

# The kind of a statement that has no array work, and is replaced along with those around it.
SCALAR = "scalar"
_NAMED = (If, Do, Select, Where, Forall, Construct)


@frozen_unique
class Site:
    kind: str
    scope: Scope
    statement: Statement
    sources: tuple[SourceStatement, ...]  # its text: one statement, or all of a construct
    # Of an expression site, what the statement evaluates, and the arrays and reductions in that.
    expressions: tuple[Expr, ...] = ()
    pieces: tuple[Expr, ...] = ()
    action_of: If | None = None  # the one-line IF whose action it is
    is_pure: bool = False  # it stands where only pure code may
    may_be_hot: bool = True  # it may run more than once
    indices: tuple[Symbol, ...] = ()  # of the DO CONCURRENTs around it
    # It is `a = f(x)`, and the function may read `a` other than as an argument.
    call_reads_target: bool = False
    inner: tuple[Site, ...] = ()  # the sites in its body
    share: Share | None = None  # of a loop under `!$omp do`; the statement then runs only that

    @property
    def source(self) -> SourceStatement:
        return self.sources[0]

    @property
    def key(self) -> tuple[int, bool]:
        """It is the same in each translation of the same text."""
        return self.source.start, self.is_header

    @property
    def parts(self) -> tuple[Site, ...]:
        """The sites and scalar statements that it stands for."""
        return (self,)

    @property
    def statements(self) -> tuple[Statement, ...]:
        return tuple(each.statement for each in self.parts)

    @property
    def profiled(self) -> tuple[Site, ...]:
        """The parts that have a line in the profile. The runtime knows it by the first's number."""
        return tuple(each for each in self.parts if each.kind != SCALAR)

    @property
    def is_header(self) -> bool:
        """Whether it is in the IF, ELSE IF, DO or SELECT CASE statement of a construct."""
        return isinstance(self.statement, If | Do | Select) and not self.parts[0].is_loop

    @property
    def is_do(self) -> bool:
        """Whether it is a loop whose trips the language runs in order."""
        return self.kind == "do"

    @property
    def is_loop(self) -> bool:
        return self.kind in ("do", "do concurrent")

    @property
    def is_construct(self) -> bool:
        return self.is_loop or isinstance(self.statement, Where | Forall)

    def called(self) -> list[Procedure]:
        listed = operands_in if self.is_loop else expressions_in
        nodes = descendants(*(self.expressions or listed(self.statements)))
        return [each.procedure for each in nodes if isinstance(each, Call)]

    def may_repeat_text(self) -> bool:
        """Construct names and labels cannot be written twice."""
        if self.is_header:  # the ELSE IF of a named construct does not define the name
            held = [self.statement] if self.source.start == self.statement.source.start else []
        else:
            held = list(all_statements(self.statements))
        has_name = any(isinstance(each, _NAMED) and each.name for each in held)
        return not has_name and not any(each.label for each in self.sources[1:])

    def members(self) -> list[SourceStatement]:
        """The array statements inside it."""
        if not self.is_construct:
            return []
        inside = list(all_statements([self.statement]))[1:]
        sources = [x.source for x in (outside_do_loops(self.inner) if self.is_loop else inside)]
        return list({s.start: s for s in sources if s.start != self.source.start}.values())


@frozen_unique
class FusedSite(Site):
    """Neighbours that are replaced together, with the scalar statements between them."""

    neighbours: tuple[Site, ...] = ()

    @property
    def parts(self) -> tuple[Site, ...]:
        return self.neighbours


def all_sites(roots: Iterable[Site]) -> Iterator[Site]:
    """Each comes before those inside it."""
    for site in roots:
        yield site
        yield from all_sites(site.inner)


def outside_do_loops(sites: Iterable[Site]) -> Iterator[Site]:
    """The outermost sites that there would be, if no DO loop were one."""
    for site in sites:
        yield from outside_do_loops(site.inner) if site.is_do else (site,)
