"""Proves that the trips of a loop may run in any order, or tells the user what prevents it.

A proof may have conditions, such as that `k` is at least `n` in `a(i + k) = a(i)`. The builder
keeps them, and `preconditions/loop_tests.py` tests them before the loop. It also tests what every
proof takes for granted: that arrays with different names lie apart, and that subscripts keep to
their columns.
"""

from __future__ import annotations

from esharp.analysis.dependence import DependenceTest, Distinct, Host, Proof
from esharp.analysis.meetings import Inequality
from esharp.analysis.overlap import route_of
from esharp.analysis.subscripts import is_cheap
from esharp.elemental.builder import Builder
from esharp.elemental.loops.obstacles import obstacle
from esharp.ir.entities import Attribute
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic
from esharp.ir.indices import is_never_zero
from esharp.ir.loops import ParallelLoop, Store
from esharp.ir.queries import (
    MATHEMATICAL,
    divisor_of,
    evaluated_operands,
    is_constant,
    is_floating,
    is_named,
    subject_of,
)
from esharp.ir.walk import all_expressions, children, defined_in, has_loops
from esharp.reasons import Reason, Refusal

_WORTH_A_TEST = 24  # operations in a trip. To test one index takes about 4 cycles, on one thread


def dependence_test(b: Builder, loop: ParallelLoop) -> DependenceTest:
    """Its verdicts hold only once `obstacle_to_any_order` has passed the loop, in some form."""
    own = defined_in([loop])

    def can_evaluate(expr: Expr) -> bool:
        if is_constant(expr):
            return True
        place = subject_of(expr) or expr
        if isinstance(place, Designator):
            is_ours = place.root.has(Attribute.GENERATED)
            if not (is_ours or is_named(place, b.outlook.can_name)):
                return False
            if place is expr and not all(map(is_constant, children(place))):
                return False
        elif isinstance(expr, Call) or ((by := divisor_of(expr)) and not is_never_zero(by)):
            return False
        return all(map(can_evaluate, evaluated_operands(expr)))

    host = Host(
        lambda each: None if each in own else b.let_values.get(each), can_evaluate, b.budget
    )
    return DependenceTest(loop, b.graph, host)


def obstacle_to_any_order(
    b: Builder, loop: ParallelLoop, *, may_add_tests: bool = True, is_promised: bool = False
) -> Refusal | None:
    """None if the trips are independent wherever the tests of `preconditions/` pass.

    Unless it `may_add_tests`, it may need only those of earlier proofs. `is_promised`: the user
    says that the trips are independent, so any test is likely to pass.
    """
    test = dependence_test(b, loop)
    known = {each.key for proof in b.proofs for each in proof.inequalities}
    inequalities: dict[object, Inequality] = {}
    distinct: list[Distinct] = []
    for verdict in test.by_variable():
        if verdict.dependences:
            return obstacle(test, verdict.dependences)
        for each in verdict.conditions:
            if isinstance(each, Inequality) and each.key not in known:
                inequalities[each.key] = each
            elif isinstance(each, Distinct) and each.otherwise:
                if not may_add_tests or not (is_promised or _pays(test, loop, each)):
                    return obstacle(test, [each.otherwise])
                distinct.append(each)
    if inequalities and not may_add_tests:
        return Refusal(Reason.DEPENDENCE, "it needs one more test at run time")
    b.proofs.append(Proof(loop, tuple(inequalities.values()), tuple(distinct)))
    return None


def _pays(test: DependenceTest, loop: ParallelLoop, distinct: Distinct) -> bool:
    """Whether indices are likely to be distinct, and cost little to test beside the loop."""
    route, walk = route_of(distinct.place), test.walk
    found = [(x, y) for x, y in walk.references.items() if route_of(x[1]) == route]
    keys = (x for at in distinct.keys for x in found[0][1].subscripts[at].factors())
    if not all(is_cheap(walk, each) for each in keys):
        return False
    if distinct.is_range:
        return True
    # An array that is only added to is most likely a histogram.
    stores = [
        step for (step, place), _ in found if isinstance(step, Store) and step.target == place
    ]
    if len(stores) == len(found) and all(x.target in children(x.value) for x in stores):
        return False
    if has_loops(loop.body):
        return True
    return sum(map(_operations, all_expressions(loop.body))) >= _WORTH_A_TEST


def _operations(expr: Expr) -> int:
    if isinstance(expr, Call) or (isinstance(expr, Intrinsic) and expr.name in MATHEMATICAL):
        return _WORTH_A_TEST
    if isinstance(expr, Designator):
        return bool(children(expr))
    return is_floating(expr.type) and isinstance(expr, Binary | Intrinsic)
