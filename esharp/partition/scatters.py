"""Finds the statements that would spend more on the test for repeated subscripts than they gain.

Before `a(k) = b` can run in parallel, one thread must see that no value of `k` comes twice. That
takes several times as long as the statement.
"""

from __future__ import annotations

from esharp.ir.expressions import Intrinsic
from esharp.ir.loops import Body, ParallelLoop, Require
from esharp.ir.walk import all_expressions, all_steps
from esharp.partition.cost import Costs
from esharp.reasons import Reason

LIGHT_SCATTER = Reason.SMALL.note("it does too little to repay the test for repeated subscripts")
_CYCLES_THAT_REPAY = 25  # for each subscript


def is_light_scatter(body: Body, costs: Costs) -> bool:
    tests = all_expressions(step for step in all_steps(body) if isinstance(step, Require))
    if not any(isinstance(each, Intrinsic) and each.name == "distinct" for each in tests):
        return False
    loops = [step for step in all_steps(body) if isinstance(step, ParallelLoop)]
    cycles = (costs.of_element(each).constant or _CYCLES_THAT_REPAY for each in loops)
    return all(len(each.indices) == 1 for each in loops) and sum(cycles) < _CYCLES_THAT_REPAY
