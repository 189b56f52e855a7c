"""The procedures whose large locals must move to the stack before threads may call them."""

from __future__ import annotations

from esharp.analysis.effects import CallGraph, location_of, own_variables
from esharp.analysis.purity import SURELY_ON_THE_STACK, is_static_for_its_size, most_bytes
from esharp.analysis.visibility import unit_of
from esharp.ir.entities import Attribute, Category, Procedure, Scope, Symbol, Type
from esharp.ir.expressions import Call
from esharp.ir.loops import Body, ParallelLoop
from esharp.ir.queries import has_component, stored_components
from esharp.ir.statement_walk import construct_scopes
from esharp.ir.walk import all_expressions, all_steps
from esharp.options import Meaning
from esharp.reasons import Reason, Refusal

MOST_ON_THE_STACK = 64  # elements of a temporary
_MOST_IN_ANOTHER_FILE = 1 << 20  # bytes of one frame, since a worker's stack gets no more for it


def large_frames(body: Body, graph: CallGraph, meaning: Meaning) -> dict[Procedure, int]:
    """The bytes of fixed-size locals, of each procedure that a team reaches, if they are static."""
    loops = (step for step in all_steps(body) if isinstance(step, ParallelLoop))
    calls = (
        each for loop in loops for each in all_expressions(loop.body) if isinstance(each, Call)
    )
    effects = [graph.effects(call.procedure) for call in calls]
    for saved in (each.saved_scratch for each in effects if each.saved_scratch):
        assert saved.owner is not None
        message = f"threads would share {saved.name}, which {saved.owner.name} saves"
        raise Refusal(Reason.NOT_THREAD_SAFE, message)
    scopes = (x.scope for each in effects for x in each.procedures if not x.is_recursive)
    frames = {each.procedure: _frame(each) for each in scopes if each and each.procedure}
    large = {each: size for each, size in frames.items() if _may_be_static(each, size)}
    for procedure, size in list(large.items()):
        if procedure.scope and unit_of(procedure.scope).marker:
            # We cannot change how that file is compiled, so we go by gfortran's own rule.
            is_usual = size <= _MOST_IN_ANOTHER_FILE and not meaning.has_small_frames
            if is_usual and not _has_static_local(procedure.scope):
                del large[procedure]
                continue
            message = f"{procedure.name} has static locals, and is in another file"
            raise Refusal(Reason.NOT_THREAD_SAFE, message, location_of(procedure))
        result = procedure.result
        if result and result.name == procedure.name and _is_callers(result):
            # Once it is recursive, gfortran takes a subscript of its result for a call.
            message = f"{procedure.name} has static locals, and no RESULT clause"
            raise Refusal(Reason.NOT_THREAD_SAFE, message, location_of(procedure))
    return large


def _may_be_static(procedure: Procedure, size: int) -> bool:
    assert procedure.scope is not None
    scopes = [procedure.scope, *construct_scopes(procedure.scope.body)]
    return size > SURELY_ON_THE_STACK or any(each.saves_locals for each in scopes)


def _has_static_local(scope: Scope) -> bool:
    scopes = [scope, *construct_scopes(scope.body)]
    variables = (each for inner in scopes for each in own_variables(inner))
    return any(each.saves_locals for each in scopes) or any(map(is_static_for_its_size, variables))


def _is_callers(result: Symbol) -> bool:
    return result.rank > 0 or result.type.category is Category.CHARACTER


def _frame(scope: Scope) -> int:
    scopes = [scope, *construct_scopes(scope.body)]
    result = scope.procedure.result if scope.procedure else None
    return sum(
        most_bytes(each)
        for inner in scopes
        for each in own_variables(inner)
        if not each.has(Attribute.DUMMY) and not (each is result and _is_callers(each))
    )


def may_be_large(of: Type) -> bool:
    """gfortran makes a large variable static, and then threads would share it."""
    if has_component(of, Attribute.DEFERRED_LENGTH):
        return False  # in an OpenMP region, it would miscopy an allocatable one
    return any(each.rank or each.length for each in stored_components(of.derived))
