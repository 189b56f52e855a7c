"""Finds the statements that run only as the program ends.

    if (x < 0) then
      print *, 'negative', x      ! these two are the last words of their branch
      stop 1
    end if

At most one trip of a loop comes to them, so what they print need not keep the loop serial.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from esharp.ir.entities import Scope
from esharp.ir.expressions import Call
from esharp.ir.statement_walk import all_statements, may_jump
from esharp.ir.statements import CallStatement, Jump, Statement, Stop

_MOST_CALLS_DEEP = 3


def last_words(body: Sequence[Statement], depth: int = _MOST_CALLS_DEEP) -> range:
    """The positions of the first statement that stops, and of those that surely lead to it."""
    for last, statement in enumerate(body):
        if _stops(statement, depth):
            first = last
            while first and not body[first].source.label and not _may_leave(body[first - 1]):
                first -= 1
            return range(first, last + 1)
    return range(0)


def _stops(statement: Statement, depth: int) -> bool:
    if isinstance(statement, CallStatement) and isinstance(statement.call, Call) and depth:
        scope = statement.call.procedure.scope
        return scope is not None and _never_returns(scope, depth - 1)
    return isinstance(statement, Stop)


@lru_cache(maxsize=256)
def _never_returns(scope: Scope, depth: int) -> bool:
    return 0 in last_words(scope.body, depth)


def _may_leave(statement: Statement) -> bool:
    inside = (each for each in all_statements([statement]) if not isinstance(each, Stop))
    return any(isinstance(each, Jump) or may_jump(each) for each in inside)
