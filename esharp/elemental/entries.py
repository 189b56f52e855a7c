"""Makes up a site for an elemental procedure, so that callers outside the program can run it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import combinations

from esharp.analysis.effects import CallGraph
from esharp.elemental.lowering import lower
from esharp.ir import make
from esharp.ir.checks import check
from esharp.ir.entities import (
    UNKNOWN,
    Attribute,
    Category,
    Dimension,
    Procedure,
    Program,
    Scope,
    ScopeKind,
    Shape,
    Symbol,
    Type,
)
from esharp.ir.expressions import Call
from esharp.ir.loops import ParallelLoop
from esharp.ir.sites import Site
from esharp.ir.statements import Assignment, CallStatement, Statement
from esharp.reasons import Reason, Refusal
from esharp.records import frozen

_MOST_COMBINED = 3  # optional arguments: each choice among them is a loop of its own


@frozen
class Entry:
    """The procedure, applied to vectors of one length and any strides, which do not overlap."""

    loop: ParallelLoop
    vectors: dict[Symbol, Symbol]  # for each dummy that is present, and for the result


def elemental_procedures(program: Program) -> Iterator[tuple[Scope | None, Procedure]]:
    """Those of modules, each with its module, and the external ones."""
    for unit in program.units:
        module = unit if unit.is_module else None
        for scope in unit.contained if module else [unit]:
            if scope.procedure and scope.procedure.is_elemental:
                yield module, scope.procedure


def omissions(procedure: Procedure) -> list[tuple[Symbol, ...]]:
    """The sets of optional arguments that a caller may leave out: of many, only the last ones."""
    optional = [each for each in procedure.dummies if each.has(Attribute.OPTIONAL)]
    counts = range(len(optional) + 1)
    if len(optional) > _MOST_COMBINED:
        return [tuple(optional[len(optional) - count :]) for count in counts]
    return [each for count in counts for each in combinations(optional, count)]


def element_type(dummy: Symbol) -> Type:
    """A logical of any kind takes one byte, as NumPy's bool does."""
    return Type(Category.LOGICAL, 1) if dummy.type.category is Category.LOGICAL else dummy.type


def entry_of(
    procedure: Procedure, absent: Collection[Symbol], graph: CallGraph, *, is_strict: bool
) -> Entry:
    """Raises Refusal unless it comes to one loop of scalar arithmetic."""
    assert procedure.scope and procedure.scope.header
    source, scope, result = procedure.scope.header, Scope(ScopeKind.PROCEDURE, ""), procedure.result
    given = [each for each in (*procedure.dummies, result) if each and each not in absent]
    if not set(given) & set(procedure.dummies):
        raise Refusal(Reason.UNSUPPORTED, "it has no argument")
    vectors = {each: _vector(each, scope) for each in given}
    actuals = tuple(None if d in absent else make.variable(vectors[d]) for d in procedure.dummies)
    call = Call(result.type if result else UNKNOWN, 1, procedure, actuals, procedure.name)
    statement: Statement = CallStatement(source, call)
    if result:
        statement = Assignment(source, make.variable(vectors[result]), call)
    site = Site("assignment" if result else "elemental call", scope, statement, (source,))
    lowered = lower(site, graph, inlines=True, is_strict=is_strict)
    breaches = check(lowered.body)
    assert not breaches, breaches[0]
    match lowered.body:
        case (ParallelLoop() as loop,) if not lowered.conditions:
            return Entry(loop, vectors)
    raise Refusal(Reason.UNSUPPORTED, "it needs work on the host, around its loop")


def _vector(dummy: Symbol, scope: Scope) -> Symbol:
    if dummy.type.category is Category.CHARACTER:
        raise Refusal(Reason.CHARACTER, f"{dummy.name} is a string")
    bounds = (Dimension(make.ONE, None),)
    of = element_type(dummy)
    return Symbol(dummy.name, of, bounds, Shape.ASSUMED_SHAPE, Attribute.DUMMY, owner=scope)
