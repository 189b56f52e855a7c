"""Tells whether two steps of a site may change places.

They may if neither stores to an array or a variable that the other uses.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from esharp.analysis.effects import CallGraph
from esharp.analysis.overlap import Access, accesses, may_meet
from esharp.ir.expressions import Designator
from esharp.ir.loops import (
    Declare,
    Finish,
    Let,
    Reallocate,
    Step,
)
from esharp.ir.walk import all_steps, changed_by, defined_in


class Order:
    def __init__(self, graph: CallGraph) -> None:
        self.graph = graph
        self._meanings: dict[Step, Step] = {}
        self._accesses: dict[Step, list[Access]] = {}

    def define(self, finish: Finish, meaning: Step) -> None:
        """Says what the user's own statement does, which its step does not show."""
        self._meanings[finish] = meaning

    def meaning(self, step: Step) -> Step:
        return self._meanings.get(step, step)

    def accesses(self, step: Step) -> list[Access]:
        """All that it reads and writes, but for the variables that live inside it."""
        if step not in self._accesses:
            meant = self.meaning(step)
            changed = (Access(x, True) for each in all_steps([meant]) for x in changed_by(each))
            found = dict.fromkeys([*accesses([meant], self.graph), *changed])
            own = set() if isinstance(step, Let | Declare) else defined_in([meant])
            self._accesses[step] = [a for a in found if not (a.place and a.place.root in own)]
        return self._accesses[step]

    def clashes(self, first: Step, second: Step) -> Iterable[tuple[Designator, Access]]:
        """Each write of one with what the other does to the same storage."""
        for writer, other in ((first, second), (second, first)):
            moves_bounds = any(isinstance(s, Reallocate | Let | Declare) for s in _outer(writer))
            for write in (a.place for a in self.accesses(writer) if a.is_write and a.place):
                for access in self.accesses(other):
                    if access.reads_bounds_only and not (moves_bounds or write.type.derived):
                        continue
                    if may_meet(write, access.place):
                        yield write, access

    def may_pass(self, step: Step, others: Sequence[Step]) -> bool:
        return not any(True for other in others for _ in self.clashes(step, other))


def _outer(step: Step) -> list[Step]:
    """The step, and the reallocations within it."""
    return [step, *(each for each in all_steps([step]) if isinstance(each, Reallocate))]
