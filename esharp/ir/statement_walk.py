"""Visits the user's statements."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from esharp.ir.entities import Program, Scope
from esharp.ir.expressions import Expr
from esharp.ir.statements import (
    Assignment,
    CallStatement,
    Construct,
    Do,
    Forall,
    If,
    Other,
    Range,
    Select,
    Statement,
    Where,
)


def inner_bodies(statement: Statement) -> list[tuple[Statement, ...]]:
    match statement:
        case If() | Where():
            return [branch.body for branch in statement.branches]
        case Do() | Forall():
            return [statement.body]
        case Select():
            return [case.body for case in statement.cases]
        case Construct():
            return [scope.body for scope in statement.scopes]
    return []


def all_statements(body: Iterable[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        for inner in inner_bodies(statement):
            yield from all_statements(inner)


def procedure_scopes(program: Program) -> list[Scope]:
    """The program units, and the procedures inside them at any depth."""
    scopes = list(program.units)
    for scope in scopes:  # grows as we go
        scopes += scope.contained
    return scopes


def has_entry(scope: Scope) -> bool:
    return any(isinstance(s, Other) and s.keyword == "entry" for s in all_statements(scope.body))


def construct_scopes(body: Iterable[Statement]) -> list[Scope]:
    """Those of the BLOCKs and their kin, at any depth."""
    constructs = (each for each in all_statements(body) if isinstance(each, Construct))
    return [scope for each in constructs for scope in each.scopes]


def range_bounds(ranges: Iterable[Range]) -> list[Expr]:
    return [bound for each in ranges for bound in (each.start, each.stop, each.step) if bound]


def expressions_of(statement: Statement) -> list[Expr]:
    """The statement's own expressions, but not those of its bodies."""
    match statement:
        case Assignment():
            return [statement.defined] if statement.defined else [statement.target, statement.value]
        case CallStatement():
            return [statement.call]
        case If() | Where():
            return [branch.condition for branch in statement.branches if branch.condition]
        case Do(range=counted, condition=condition):
            return range_bounds([counted]) if counted else [condition] if condition else []
        case Forall():
            return range_bounds(statement.ranges) + ([statement.mask] if statement.mask else [])
        case Select():
            return [statement.selector]
        case Other():
            return [*statement.expressions, *statement.repeated]
    return []


def expressions_in(body: Iterable[Statement]) -> list[Expr]:
    return [expr for statement in all_statements(body) for expr in expressions_of(statement)]


def words_in(text: str) -> list[str]:
    """Every name that a statement could mention, and some that it does not."""
    return re.findall(r"[a-z][\w$]*", text.lower())
