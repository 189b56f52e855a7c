"""Runs a list of passes. After each it checks the IR, counts the time, and dumps it if asked to.

A pass is a function. The runner keeps each result under the name that the pass `gives`, and hands
it to the later passes that take that name. Most passes run once, on the whole program.

A pass that is `on_demand` works on one item, such as a site, which is its last argument. Later
passes are handed a function of the item, so an item that nobody asks for costs nothing. Such passes
run one after another if they give the same name. Their function returns a `Refusal` if a pass
raises one, fails, or gives IR that is not valid: a fault of ours then costs only that item.
"""

from __future__ import annotations

import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from esharp.errors import EsharpError
from esharp.passes.invariants import Invariants
from esharp.reasons import Refusal, attempt
from esharp.records import frozen


@frozen
class Pass:
    name: str
    function: Callable[..., object]
    takes: str  # the names of its arguments, with blanks between
    gives: str
    on_demand: bool = False


def run_passes(passes: Sequence[Pass], **given: object) -> dict[str, Any]:
    """All the results, by name. A pass whose result is among the `given` does not run again."""
    results: dict[str, Any] = dict(given)
    runner = _Runner(_asked_for(passes), Invariants(results))
    for each in passes:
        if each.gives in given:
            runner.review(each, given[each.gives])
            continue
        arguments = [results[name] for name in each.takes.split()]
        if each.on_demand:
            run = partial(runner.run_on_item, each, arguments, results.get(each.gives))
            results[each.gives] = cache(run)
        else:
            results[each.gives] = runner.run(each, arguments)
    if "times" in runner.dumps:
        _write("times", "\n".join(f"{x.name:10}{runner.seconds[x.name]:8.3f} s" for x in passes))
    return results


def _asked_for(passes: Sequence[Pass]) -> set[str]:
    names = [each.name for each in passes]
    asked = set(os.environ.get("ESHARP_DUMP", "").replace(",", " ").split())
    if unknown := asked - {*names, "all", "times"}:
        known = ", ".join([*names, "all"])
        raise EsharpError(f"ESHARP_DUMP names {min(unknown)}; it may name {known} and times")
    return asked | set(names) if "all" in asked else asked


class _Runner:
    def __init__(self, dumps: set[str], invariants: Invariants) -> None:
        self.dumps = dumps
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._invariants = invariants
        self._counted = 0.0  # the sum of `seconds`

    def run(self, step: Pass, arguments: Sequence[object], item: object = None) -> object:
        # The time of the passes that this one asks for is theirs.
        start = time.perf_counter() - self._counted
        try:
            result = step.function(*arguments)
            self.review(step, result, item)
        finally:
            own = time.perf_counter() - self._counted - start
            self.seconds[step.name] += own
            self._counted += own
        return result

    def run_on_item(
        self,
        step: Pass,
        arguments: Sequence[object],
        earlier: Callable[[object], object] | None,
        item: object,
    ) -> object:
        so_far = earlier(item) if earlier else item
        if isinstance(so_far, Refusal):
            return so_far
        result = attempt(lambda: self.run(step, [*arguments, so_far], item))
        if isinstance(result, Refusal):
            self.review(step, result, item)
        return result

    def review(self, step: Pass, result: object, item: object = None) -> None:
        if step.name in self.dumps:
            from esharp.passes.dumps import dumped, heading  # an ordinary build need not load it

            _write(f"{step.name}: {heading(item)}" if item else step.name, dumped(result))
        breach = next(self._invariants.breaches(step.gives, result), None)
        assert breach is None, f"after the pass {step.name}, {breach}"


def _write(title: str, text: str) -> None:
    print(f"== {title}\n{text}", file=sys.stderr)
