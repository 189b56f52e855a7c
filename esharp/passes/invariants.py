"""Checks the result of each pass.

`ir/checks.py` has the rules for lowered steps, and `program_invariants.py` those for all the rest.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from esharp.elemental.lowering import Lowered
from esharp.errors import is_debugging
from esharp.ir.checks import check
from esharp.ir.entities import Symbol
from esharp.ir.loops import Body, ParallelLoop
from esharp.ir.walk import all_steps, defined_in
from esharp.partition.batches import in_order_parts
from esharp.partition.kernels import SimdKernel
from esharp.partition.plans import Candidate
from esharp.partition.rolling import RollingLoop
from esharp.partition.walks import FROM_RUNTIME


class Invariants:
    def __init__(self, results: Mapping[str, object]) -> None:
        self._results = results
        # Steps never change, so a body that a pass hands on as it was needs no second check.
        self._valid: set[Body] = set()

    def breaches(self, name: str, result: object) -> Iterator[str]:
        """`name`: what the pass gives."""
        if isinstance(result, Lowered | Candidate):
            yield from self._of_steps(result.body)
        if not is_debugging():
            return
        from esharp.passes.program_invariants import RULES  # an ordinary build need not load it

        if isinstance(result, Candidate):
            yield from _of_walks(result)
        for rule in RULES.get(name, ()):
            yield from rule({**self._results, name: result})

    def _of_steps(self, body: Body) -> Iterator[str]:
        if body not in self._valid:
            if not (found := check(body, frozenset(_windows(body)))):
                self._valid.add(body)
            yield from found


def _windows(body: Body) -> set[Symbol]:
    return {each.window for each in all_steps(body) if isinstance(each, RollingLoop)}


def _of_walks(candidate: Candidate) -> Iterator[str]:
    loops = (each for each in all_steps(candidate.body) if isinstance(each, ParallelLoop))
    given = (defined_in(candidate.body) - defined_in(loops)) | _windows(candidate.body)
    given |= {each.root for each in FROM_RUNTIME}
    for kernel in (each for each in candidate.kernels if isinstance(each, SimdKernel)):
        if split := kernel.schedule.split:
            yield from check((in_order_parts(split),), frozenset(given))
            given |= {split.first, split.last, *split.tables}
        for form in kernel.schedule.forms:
            yield from check(form.walk, frozenset(given).union(form.loop.indices[2:]))
