"""Shows the proof of a DO loop all that a call does, where the call is kept for threads to make.

The proof sees only the arguments, so a call that may touch more is refused. A work array that the
callee fills gets a store of its own first, which shows that no trip reads what another left:

    call gradient(u(:, k), work)        work(:) = 0
                                        call gradient(u(:, k), work)
"""

from __future__ import annotations

from dataclasses import replace

from esharp.analysis.coverage import coverage, is_just_covered
from esharp.analysis.effects import CallGraph, location_of
from esharp.analysis.overlap import may_meet
from esharp.analysis.sharing import are_neighbours, may_be_associated
from esharp.analysis.surveys import Survey
from esharp.analysis.writes import passed_up, stores_of
from esharp.elemental.arrays import broadcast
from esharp.elemental.builder import Builder
from esharp.ir import make
from esharp.ir.entities import Attribute, Shape, Symbol
from esharp.ir.expressions import Call, Designator
from esharp.ir.queries import is_constant
from esharp.ir.statement_walk import all_statements
from esharp.ir.statements import Do
from esharp.ir.walk import children, descendants
from esharp.reasons import Reason, Refusal


def check_calls(loop: Do, survey: Survey, graph: CallGraph) -> None:
    places = [x for each in all_statements([loop]) for x in stores_of(each)]
    counters = {x.range.variable for x in all_statements([loop]) if isinstance(x, Do) and x.range}
    for call in survey.calls:
        effects = graph.effects(call.procedure)
        if effects.hazard:
            raise Refusal(effects.hazard.reason, effects.hazard.message, effects.hazard.cause)
        for each in passed_up(call, effects.writes):
            if isinstance(each, Designator) and each.root in counters:
                raise _refusal(call, f"may change the counter {each.root.name}")
            places.append(each)
    stored = list(dict.fromkeys(each for each in places if isinstance(each, Designator)))
    for call in survey.calls:
        for read in graph.effects(call.procedure).outer_reads:
            if any(may_meet(each, make.variable(read)) for each in stored):
                raise _refusal(call, f"reads {read.name}, which the loop changes")
        for dummy, actual in zip(call.procedure.dummies, call.arguments, strict=False):
            if isinstance(actual, Designator) and any(may_meet(each, actual) for each in stored):
                if not _stays_inside(dummy, actual, graph):
                    raise _refusal(call, f"may go past the part of {actual.root.name} that it gets")
            if isinstance(actual, Designator) and _may_overrun(dummy, actual, graph):
                for each in (x for x in stored if _may_follow(x, actual)):
                    what = f"may go past the end of {actual.root.name}, into {each.root.name}"
                    raise _refusal(call, what)


def _refusal(call: Call, what: str) -> Refusal:
    message = f"{call.procedure.name} is not inlined, and {what}"
    return Refusal(Reason.DEPENDENCE, message, location_of(call.procedure))


def _stays_inside(dummy: Symbol, actual: Designator, graph: CallGraph) -> bool:
    if not dummy.rank or not any(part.subscripts for part in actual.parts):
        return True
    return is_just_covered(dummy, actual) and coverage(dummy, graph).stays_inside


def _may_overrun(dummy: Symbol, actual: Designator, graph: CallGraph) -> bool:
    """The tests of memory go by declared bounds. Those of `x(1)`, or in COMMON, may be false."""
    root = actual.root
    if not dummy.rank or dummy.shape not in (Shape.EXPLICIT, Shape.ASSUMED_SIZE):
        return False
    last = root.dimensions[-1].upper if root.rank and root.has(Attribute.DUMMY) else None
    if len(actual.parts) > 1 or not (root.has(Attribute.COMMON) or (last and is_constant(last))):
        return False
    return not (is_just_covered(dummy, actual) and coverage(dummy, graph).stays_inside)


def _may_follow(stored: Designator, array: Designator) -> bool:
    ours, theirs = array.root, stored.root
    if are_neighbours(stored, array) and ours.owner and ours.common_block is not None:
        members = ours.owner.common_blocks[ours.common_block]
        return theirs in members[members.index(ours) + 1 :]
    return may_be_associated(stored, array)


def with_known_inputs(call: Call, graph: CallGraph) -> Call:
    """A dummy with no INTENT counts as an output, unless the body shows that it is none."""
    effects = graph.effects(call.procedure)
    if effects.writes_more or effects.stand_ins:
        return call
    return replace(call, inputs=tuple(x for x in call.procedure.dummies if not graph.stores_to(x)))


def clear_work_variables(b: Builder, call: Call) -> None:
    """Those that are the same in each trip, and that the call sets before it reads them."""
    pairs = zip(call.procedure.dummies, call.arguments, strict=False)
    filled = [
        actual
        for dummy, actual in pairs
        if isinstance(actual, Designator) and b.graph.stores_to(dummy)
        if is_just_covered(dummy, actual) and coverage(dummy, b.graph).fills
    ]
    others = [each for each in children(call) if not any(each is x for x in filled)]
    others += (x for each in filled for x in children(each))
    read = [each for each in descendants(*others) if isinstance(each, Designator)]
    for each in filled:
        is_steady = all(map(is_constant, children(each)))
        if is_steady and not any(may_meet(each, x) for x in read):
            places = b.array(each) if each.rank else broadcast(b.scalar(each))
            b.copy(places, broadcast(make.number(0, each.type)))
