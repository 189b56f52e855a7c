"""Finds the statements that run only as the program ends.

    if (x < 0) then
      print *, 'negative', x      ! these two are the last words of their branch
      stop 1
    end if

At most one trip of a loop comes to them, so what they print need not keep the loop serial.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

from esharp.ir.constants import known_truth
from esharp.ir.entities import Scope
from esharp.ir.expressions import Call
from esharp.ir.statement_walk import all_statements, inner_bodies, may_jump
from esharp.ir.statements import CallStatement, If, Jump, Statement, Stop

_MOST_CALLS_DEEP = 3


def last_words(body: Sequence[Statement], depth: int = _MOST_CALLS_DEEP) -> range:
    """The positions of the first statement that stops, and of those that surely lead to it."""
    for last, statement in enumerate(body):
        if _stops(statement, depth):
            first = last
            while first and not body[first].source.label and not may_leave(body[first - 1]):
                first -= 1
            return range(first, last + 1)
    return range(0)


def statements_that_return(body: Sequence[Statement]) -> Iterator[Statement]:
    """Those at any depth, but for last words and the branches that a constant rules out."""
    fatal = last_words(body)
    for statement in (each for position, each in enumerate(body) if position not in fatal):
        yield statement
        for inner in possible_bodies(statement):
            yield from statements_that_return(inner)


def possible_bodies(statement: Statement) -> list[tuple[Statement, ...]]:
    if not isinstance(statement, If):
        return inner_bodies(statement)
    found = []
    for branch in statement.branches:
        truth = known_truth(branch.condition) if branch.condition else True
        found += [] if truth is False else [branch.body]
        if truth:
            break
    return found


def _stops(statement: Statement, depth: int) -> bool:
    if isinstance(statement, CallStatement) and isinstance(statement.call, Call) and depth:
        scope = statement.call.procedure.scope
        return scope is not None and _never_returns(scope, depth - 1)
    return isinstance(statement, Stop)


@lru_cache(maxsize=256)
def _never_returns(scope: Scope, depth: int) -> bool:
    return 0 in last_words(scope.body, depth)


def may_leave(statement: Statement) -> bool:
    inside = (each for each in all_statements([statement]) if not isinstance(each, Stop))
    return any(isinstance(each, Jump) or may_jump(each) for each in inside)
