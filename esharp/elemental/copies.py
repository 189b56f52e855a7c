"""Where the text of a site needs the parentheses of `components.py`, if gfortran is to run it."""

from __future__ import annotations

from collections.abc import Iterator

from esharp.elemental.components import mended
from esharp.ir.expressions import Expr, Unary
from esharp.ir.sites import Site
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import all_statements, expressions_of
from esharp.ir.statements import Assignment, Where
from esharp.ir.walk import descendants

MISREAD = "the elements of an array may not follow one another in memory"

Span = tuple[int, int]
Copy = tuple[SourceStatement, Span]


def needed_copies(site: Site) -> tuple[Copy, ...]:
    found: list[Copy] = []
    for source, expr, target in _expressions(site):
        if (new := mended(expr, target)) is not expr:
            added = (x for x in descendants(new) if isinstance(x, Unary) and x.span is None)
            found += ((source, each.operand.span) for each in added if each.operand.span)
    return tuple(found)


def _expressions(site: Site) -> Iterator[tuple[SourceStatement, Expr, Expr | None]]:
    """Each with the statement that holds it, and what it is assigned to."""
    if site.pieces and not isinstance(site.statement, Assignment):
        yield from ((site.source, each, None) for each in site.expressions)
        return
    for statement in all_statements([site.statement]):
        if isinstance(statement, Where):
            yield from ((x.source, x.condition, None) for x in statement.branches if x.condition)
            continue
        for each in expressions_of(statement):
            if isinstance(statement, Assignment) and each is statement.value:
                yield statement.source, each, statement.target
            else:
                yield statement.source, each, None
