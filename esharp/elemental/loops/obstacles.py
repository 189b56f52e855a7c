"""Puts a dependence in words: the variable, the two statements, and what to change.

For `a(i) = a(i - 1) + 1` on line 7, it says:

    one trip stores to a at f.f90:7, and a later trip may read the same element at f.f90:7;
    that is a recurrence; if the old values are meant, store to a second array
"""

from __future__ import annotations

from collections.abc import Sequence

from esharp.analysis.dependence import Dependence, DependenceTest
from esharp.analysis.meetings import Direction
from esharp.analysis.overlap import have_one_route, route_of, through_pointer
from esharp.elemental.loops.accumulations import terms_of
from esharp.ir.expressions import Designator
from esharp.ir.loops import Step, Store
from esharp.ir.queries import is_floating
from esharp.ir.walk import descendants
from esharp.reasons import Reason, Refusal


def obstacle(test: DependenceTest, found: Sequence[Dependence]) -> Refusal:
    """All that are `found` are of one variable."""
    dependence = min(found, key=_obscurity)
    name = _name(dependence.write)
    if dependence.is_given_up:
        first, second = map(_at, dependence.statements)
        places = f"{first} and{second}" if first and second else first or second
        message = f"the subscripts of {name}{places} take too long to compare"
        return Refusal(
            Reason.DEPENDENCE, f"{message}; split the loop, or give {name} more dimensions"
        )
    return Refusal(Reason.DEPENDENCE, f"{_clash(dependence)}; {_advice(test, dependence)}")


def _obscurity(dependence: Dependence) -> tuple[int, ...]:
    """A value that flows from trip to trip explains the most, at the first place that reads it."""
    other, origin = dependence.other, dependence.statements[1].origin
    flows = Direction.LATER in dependence.direction
    return dependence.is_given_up, other.is_write, not flows, origin.line if origin else 0


def _name(place: Designator) -> str:
    return "%".join(part.symbol.name for part in place.parts)


def _at(step: Step) -> str:
    return f" at {step.origin}" if step.origin else ""


def _clash(dependence: Dependence) -> str:
    name, other = _name(dependence.write), dependence.other
    first, second = map(_at, dependence.statements)
    trip = {Direction.LATER: "a later", Direction.EARLIER: "an earlier"}
    which = trip.get(dependence.direction, "another")
    if other.place is None:
        does = f"may reach it through a pointer, in the call{second}"
    elif not have_one_route(dependence.write, other.place):
        does = f"may reach the same memory as {_name(other.place)}{second}"
    elif other.is_hidden:
        does = f"may read it in the call{second}"
    else:
        is_array = any(part.symbol.rank for part in dependence.write.parts)
        what = "the same element" if is_array else "it"
        does = f"may {'store to' if other.is_write else 'read'} {what}{second}"
    return f"one trip stores to {name}{first}, and {which} trip {does}"


def _advice(test: DependenceTest, dependence: Dependence) -> str:
    write, other, (store, step) = dependence.write, dependence.other, dependence.statements
    name, walk = _name(write), test.walk
    if other.place is None or other.is_hidden:
        return f"pass the procedure only the elements of {name} that it needs"
    if route_of(write) != route_of(other.place) and have_one_route(write, other.place):
        return "use only the components that a trip needs"
    if through_pointer(write, 1) or not have_one_route(write, other.place):
        return "pointers may share a target, so make the components allocatable"
    is_update = isinstance(store, Store) and write in descendants(store.value)
    if not any(part.symbol.rank for part in write.parts):
        if other.is_write:
            return f"if the last value of {name} is not needed, make it a local variable"
        if is_floating(write.type) and terms_of(store) and step is store:
            return f"in order, too little else would run in parallel; --fp loose regroups {name}"
        if is_update:
            return f"compute {name} from the loop's counter, or set it at the start of each trip"
        return f"set {name} on every path through a trip before it is read"
    references = [walk.references.get(each) for each in ((store, write), (step, other.place))]
    subscripts = [x for each in references if each for x in each.subscripts.values()]
    factors = {x for each in subscripts for x in each.factors() if x in walk.integers.ranks}
    if any(each not in walk.counters and each not in walk.integers.operations for each in factors):
        return "its subscripts may repeat, so let each trip gather into an element of its own"
    if all(each in walk.counters and each not in walk.indices.values() for each in factors):
        if is_update:
            return f"all trips add to the same elements, so give {name} a subscript for this loop"
        if not other.is_write:
            return (
                f"if {name} is a work array, set each element that a trip reads, before it reads it"
            )
    if other.is_write:
        return "give each trip its own elements"
    if dependence.direction is Direction.LATER:
        return "that is a recurrence; if the old values are meant, store to a second array"
    return "store to a second array, and copy it back after the loop"
