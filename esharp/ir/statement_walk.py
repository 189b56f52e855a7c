"""Visits the user's statements, and lists the expressions that each of them holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from esharp.ir.entities import Program, Scope, Symbol
from esharp.ir.expressions import ArrayConstructor, Designator, Expr, Mention, Opaque
from esharp.ir.statements import (
    Action,
    Allocate,
    Assignment,
    CallStatement,
    Construct,
    Do,
    Entry,
    Forall,
    If,
    InputOutput,
    PointerAssignment,
    Range,
    Select,
    Statement,
    Where,
)
from esharp.ir.walk import descendants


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
    return any(isinstance(each, Entry) for each in all_statements(scope.body))


def construct_scopes(body: Iterable[Statement]) -> list[Scope]:
    """Those of the BLOCKs and their kin, at any depth."""
    constructs = (each for each in all_statements(body) if isinstance(each, Construct))
    return [scope for each in constructs for scope in each.scopes]


def range_bounds(ranges: Iterable[Range]) -> list[Expr]:
    return [bound for each in ranges for bound in (each.start, each.stop, each.step) if bound]


def expressions_of(statement: Statement) -> list[Expr]:
    """The statement's own expressions that may hold sites, but not those of its bodies."""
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
        case InputOutput():
            return [*statement.expressions, *statement.repeated]
        case Action():
            return list(statement.expressions)
    return []


def expressions_in(body: Iterable[Statement]) -> list[Expr]:
    return [expr for statement in all_statements(body) for expr in expressions_of(statement)]


def other_operands(statement: Statement) -> list[Expr]:
    """With `expressions_of`, these are all that the statement itself names."""
    if isinstance(statement, Construct):
        return [*(each for _, each in statement.selectors), *filter(None, [statement.header])]
    if not isinstance(statement, Action):
        return []
    operands: list[Expr] = [*statement.inputs, *statement.outputs, *statement.handles]
    if isinstance(statement, PointerAssignment):
        operands.append(statement.target)
    elif isinstance(statement, Allocate) and statement.mold:
        operands.append(statement.mold)
    return operands


def operands_in(body: Iterable[Statement]) -> list[Expr]:
    """With the selectors of ASSOCIATE and of GO TO, and all else that `expressions_in` omits."""
    statements = all_statements(body)
    return [x for each in statements for x in (*expressions_of(each), *other_operands(each))]


def mentions_of(expr: Expr) -> Iterable[Mention]:
    """The names that this node holds outside the tree."""
    return expr.mentions if isinstance(expr, Opaque | ArrayConstructor) else ()


def variables_in(*roots: Expr) -> set[Symbol]:
    """All that they name, in their trees or outside them."""
    nodes = list(descendants(*roots))
    mentioned = (mention.entity for each in nodes for mention in mentions_of(each))
    found = {each for each in mentioned if isinstance(each, Symbol)}
    return found | {each.root for each in nodes if isinstance(each, Designator)}


def may_jump(statement: Statement) -> bool:
    """Whether control may not come to the statement after it. A Jump does not count."""
    if isinstance(statement, Action):
        return statement.labels != () or not statement.falls_through
    return isinstance(statement, CallStatement) and bool(statement.labels)
