"""Short ways from Fortran text to what the front end makes of it."""

from __future__ import annotations

import dataclasses
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from esharp.ir.entities import Program, Scope, Symbol
from esharp.ir.expressions import Expr, ImpliedDo, Part, Triplet
from esharp.ir.source import SourceStatement
from esharp.ir.statements import (
    Branch,
    Case,
    Construct,
    Do,
    Forall,
    If,
    InputOutput,
    Range,
    Select,
    Statement,
    Where,
)
from esharp.parse import Sources, analyse, read_sources

ROOT = Path(__file__).parents[2]


def sources_of(content: str | bytes, name: str = "test.f90") -> Sources:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_sources([str(path)])


def texts_of(content: str | bytes, name: str = "test.f90") -> list[str]:
    return [statement.text for statement in sources_of(content, name).statements]


def program_of(content: str | bytes, name: str = "test.f90") -> Program:
    return analyse(sources_of(content, name))


def last_unit(content: str) -> Scope:
    return program_of(content).units[-1]


def printed(scope: Scope) -> tuple[Expr, ...]:
    """The items of the PRINT statement that ends a scope."""
    statement = scope.body[-1]
    assert isinstance(statement, InputOutput) and statement.keyword == "print"
    return statement.expressions


def expression(text: str, declarations: str = "", modules: str = "") -> Expr:
    (only,) = printed(last_unit(f"{modules}\nprogram p\n{declarations}\nprint *, {text}\nend\n"))
    return only


def symbol(scope: Scope, name: str) -> Symbol:
    found = scope.lookup(name)
    assert isinstance(found, Symbol), found
    return found


def described(typed: Expr | Symbol) -> str:
    """As "real8" or "point/2", where what follows the slash is the rank."""
    derived = typed.type.derived
    name = derived.name if derived else f"{typed.type.category.value}{typed.type.kind}"
    return f"{name}/{typed.rank}" if typed.rank else name


def all_scopes(scopes: Sequence[Scope]) -> Iterator[Scope]:
    for scope in scopes:
        yield scope
        yield from all_scopes(scope.contained)


def all_statements(body: Sequence[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        for holder in _holders(statement):
            yield from all_statements(holder.body)


def _holders(statement: Statement) -> Sequence[Branch | Case | Scope | Do | Forall]:
    if isinstance(statement, If | Where):
        return statement.branches
    if isinstance(statement, Select):
        return statement.cases
    if isinstance(statement, Construct):
        return statement.scopes
    return [statement] if isinstance(statement, Do | Forall) else []


def own_expressions(statement: Statement) -> Iterator[tuple[SourceStatement, Expr]]:
    """Each expression and subexpression outside a statement's bodies, with where it stands."""
    if isinstance(statement, If | Where):
        for branch in statement.branches:
            yield from ((branch.source, each) for each in subexpressions(branch.condition))
    for field in dataclasses.fields(statement):
        if field.name != "defined":
            found = subexpressions(getattr(statement, field.name))
            yield from ((statement.source, each) for each in found)


def subexpressions(node: object, enter_loops: bool = True) -> Iterator[Expr]:
    if isinstance(node, Expr):
        yield node
    if isinstance(node, tuple):
        for each in node:
            yield from subexpressions(each, enter_loops)
    elif isinstance(node, Expr | Part | Triplet | Range) or (
        enter_loops and isinstance(node, ImpliedDo)
    ):
        yield from subexpressions(tuple(vars(node).values()), enter_loops)
