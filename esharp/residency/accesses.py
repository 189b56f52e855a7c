"""Lists the loads and stores that a GPU kernel makes in the host's data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import field

from esharp.ir import make
from esharp.ir.expressions import Designator, Expr, Part
from esharp.ir.layouts import subscripts_of
from esharp.ir.loops import Body, Loop, Step, Store
from esharp.ir.queries import INDIRECT
from esharp.ir.walk import assigned_in, bodies, children, symbols_in, targets_of
from esharp.partition.evaluation import Evaluation
from esharp.records import frozen


@frozen
class Access:
    place: Designator
    host_parts: int  # the host passes the array or scalar that this many of its parts name
    is_store: bool
    within: tuple[Step, ...]  # the constructs around it, outermost first
    step: Step = field(compare=False)

    @property
    def operand(self) -> Designator:
        return make.whole(self.place.parts[: self.host_parts])

    @property
    def subscripts(self) -> list[Expr]:
        return subscripts_of(self.place.parts[self.host_parts - 1])

    @property
    def components(self) -> tuple[Part, ...]:
        return self.place.parts[self.host_parts :]

    @property
    def is_indirect(self) -> bool:
        return any(part.symbol.has(INDIRECT) for part in self.components)

    @property
    def loops(self) -> list[Loop]:
        return [each for each in self.within if isinstance(each, Loop)]


def accesses_in(body: Body, evaluation: Evaluation) -> list[Access]:
    """Leaves out a load of an element that has surely been loaded already."""
    assigned = assigned_in(body)

    def walk(steps: Body, around: tuple[Step, ...], loaded: set[Designator]) -> Iterator[Access]:
        for step in steps:
            within, seen = ((*around, step), set(loaded)) if bodies(step) else (around, loaded)
            for place, is_store in _places(step, evaluation):
                if is_store or place not in seen:
                    yield Access(place, evaluation.host_parts(place), is_store, within, step)
                if not is_store and assigned.isdisjoint(symbols_in(*children(place))):
                    seen.add(place)
            for inner in bodies(step):
                yield from walk(inner, within, set(seen))

    return list(walk(body, (), set()))


def _places(step: Step, evaluation: Evaluation) -> Iterator[tuple[Designator, bool]]:
    """Each with whether the step stores to it."""
    read = evaluation.of_step(step)
    if isinstance(step, Store):
        read = evaluation.within(step.value, *evaluation.operands(step.target))
    places = [(evaluation.place_read(x), False) for x in read if not evaluation.is_host_value(x)]
    for place, is_store in (*places, *((each, True) for each in targets_of(step))):
        if place and not evaluation.is_local(place.root):
            yield place, is_store
