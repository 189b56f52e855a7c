"""Refuses a DO loop from the effects of its calls alone, where inlining would only waste time.

    do step = 1, steps
      call advance(u)       ! "each trip reads u, where the one before may have stored to it"
      call count()          ! "count is not pure: it changes calls, which it saves"
    end do

A sure reason comes ahead of a missing body, so that the link is not asked for one in vain.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

from esharp.analysis.carried import Traffic
from esharp.analysis.effects import CallGraph
from esharp.analysis.surveys import Survey
from esharp.ir.entities import Procedure
from esharp.ir.statements import Do
from esharp.reasons import Reason, Refusal

# In a loop's callees. With few, an exact answer is cheap; with many, a long shot is too dear.
_FEW_STATEMENTS, _MANY_STATEMENTS = 30, 200
_traffic: WeakKeyDictionary[CallGraph, dict[Procedure, Traffic]] = WeakKeyDictionary()


def check_effects(loop: Do, survey: Survey, graph: CallGraph) -> None:
    callees = dict.fromkeys(each.procedure for each in survey.calls)
    obstacles = list(filter(None, map(graph.obstacle_to_inlining, callees)))
    for each in obstacles:
        if each.reason is Reason.IMPURE:
            raise Refusal(each.reason, each.message, each.cause)
    called = graph.inlined_size(survey) - survey.size
    if loop.range and called > _FEW_STATEMENTS:
        traffic = Traffic(loop.body, _traffic.setdefault(graph, {}))
        if found := traffic.carried(loop.range.variable, is_large=called > _MANY_STATEMENTS):
            message = (
                f"one trip stores to {found.name} at {found.stored}, "
                f"and the next may read that at {found.read}"
            )
            raise Refusal(Reason.DEPENDENCE, message)
    for each in obstacles:
        raise Refusal(each.reason, each.message, each.cause)
