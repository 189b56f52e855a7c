"""Works out which elements of a variable some steps store to, and which they read before that.

It takes an outline, and gives sets of isl's. For

    w(0) = 0
    do k = 1, n
      w(k) = w(k - 1) + w(n + 1)

the elements from 0 to `n` are surely stored, and only `n + 1` is *exposed*: read with the value
that it had before. What is sure may be too little, and the other sets too much, but never the other
way round.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import field

import islpy
from islpy import Context, Set

from esharp.elemental.loops.outline_nodes import (
    Branched,
    Enclosed,
    Filled,
    Left,
    Node,
    Repeated,
    Text,
    Touched,
    Unknown,
)
from esharp.ir.loops import Label, Route
from esharp.records import mutable

_PARAMETER = islpy.dim_type.param
# As isl counts them, since the clock must not decide what is parallel. A million take about 0.2 s.
_LEAST_OPERATIONS, _OPERATIONS_OF_A_USE, _MOST_OPERATIONS = 150_000, 15_000, 2_000_000
_LONG = 7  # trips


@mutable
class Summary:
    exposed: Set
    stored: Set  # on some path
    sure: Set  # on each path to the end. If there is no such path, that is all elements
    sure_at: dict[Label, Set] = field(default_factory=dict)  # on each path that leaves for a label


class Sections:
    """Its methods raise isl's Error if it runs out of operations."""

    def __init__(self, route: Route, unknowns: Iterable[Unknown], uses: int) -> None:
        self._context, self._route = Context(), route
        allowed = _LEAST_OPERATIONS + _OPERATIONS_OF_A_USE * uses
        self._context.set_max_operations(min(allowed, _MOST_OPERATIONS))
        self._unknowns = {each.name: each for each in unknowns}
        self._axes = [f"e{axis}" for axis in range(sum(each.rank for each in route))]
        self.all, self.none = self._set("true"), self._set("false")
        self.usual = self.all  # the values of the unknowns for which its loops are long

    def _set(self, condition: str, *parts: Text, extra: str = "") -> Set:
        names = sorted({each.name for part in parts for each in part.unknowns} | {extra} - {""})
        text = f"[{', '.join(names)}] -> {{ [{', '.join(self._axes)}] : {condition} }}"
        return Set(text, context=self._context)

    def along_last_axis(self, low: Text, high: Text) -> Set:
        return self._set(f"{low.isl} <= {self._axes[-1]} <= {high.isl}", low, high)

    def of(self, nodes: Sequence[Node]) -> Summary:
        total = Summary(self.none, self.none, self.none)
        for node in nodes:
            if self._route in node.routes or None in node.routes:
                total = self._then(total, self._of_node(node))
        return total

    def _then(self, first: Summary, second: Summary) -> Summary:
        sure_at = dict(first.sure_at)
        for label, sure in second.sure_at.items():
            sure_at[label] = sure_at.get(label, self.all).intersect(_union(first.sure, sure))
        exposed = _union(first.exposed, second.exposed.subtract(first.sure))
        stored, sure = _union(first.stored, second.stored), _union(first.sure, second.sure)
        return Summary(exposed, stored, sure, sure_at)

    def _of_node(self, node: Node) -> Summary:
        none = self.none
        match node:
            case Touched():
                pairs = zip(self._axes, node.subscripts, strict=True)
                equal = " and ".join(f"{axis} = {each.isl}" for axis, each in pairs)
                element = self._set(equal or "true", *node.subscripts)
                if node.is_write:
                    return Summary(none, element, element if node.is_sure else none)
                return Summary(element, none, none)
            case Filled():
                run = f"{node.below.isl} < e0 <= {node.last.isl}"
                return Summary(none, none, self._set(run, node.below, node.last))
            case Left():
                return Summary(none, none, self.all, {node.label: none})
            case Enclosed():
                inner = self.of(node.body)
                inner.sure = inner.sure.intersect(inner.sure_at.pop(node.label, self.all))
                return inner
            case Branched():
                return self._branched(node)
        assert isinstance(node, Repeated)
        return self._repeated(node)

    def _branched(self, node: Branched) -> Summary:
        then, otherwise = self.of(node.then), self.of(node.otherwise)
        # What no other step mentions can tell us nothing.
        lone = {each for each in node.condition.unknowns if each.mentions == 1 and not each.value}
        if lone and lone == node.condition.unknowns:
            may_hold = may_fail = self.all
        else:
            holds = self._set(node.condition.isl, node.condition)
            may_hold, may_fail = (
                self.for_some(each, lone.__contains__) for each in (holds, holds.complement())
            )

        def either(first: Set, second: Set) -> Set:
            return _union(first.intersect(may_hold), second.intersect(may_fail))

        def both(first: Set, second: Set) -> Set:
            ours, theirs = first.union(may_hold.complement()), second.union(may_fail.complement())
            return ours.intersect(theirs).coalesce()

        sure_at = {
            label: both(then.sure_at.get(label, self.all), otherwise.sure_at.get(label, self.all))
            for label in {**then.sure_at, **otherwise.sure_at}
        }
        exposed = either(then.exposed, otherwise.exposed)
        stored = either(then.stored, otherwise.stored)
        return Summary(exposed, stored, both(then.sure, otherwise.sure), sure_at)

    def _repeated(self, node: Repeated) -> Summary:
        trip, counter = self.of(node.body), node.counter

        def varies(unknown: Unknown) -> bool:
            return unknown.depth >= counter.depth

        if node.counted is None:
            sure_at = {x: self.for_each(y, varies) for x, y in trip.sure_at.items()}
            exposed, stored = (self.for_some(each, varies) for each in (trip.exposed, trip.stored))
            return Summary(exposed, stored, self.all if node.is_endless else self.none, sure_at)
        start, stop, step = node.counted
        name, ahead = counter.name, "<" if step > 0 else ">"
        within = f"{start.isl} {ahead}= {name} {ahead}= {stop.isl}"
        if abs(step) > 1:
            within += f" and ({name} - ({start.isl})) mod {abs(step)} = 0"
        trips = self._set(within, start, stop, extra=name)
        if self._route in node.routes and all(x.value for x in start.unknowns | stop.unknowns):
            long = self._set(f"{start.isl} + {_LONG * step} {ahead}= {stop.isl}", start, stop)
            self.usual = self.usual if long.is_empty() else self.usual.intersect(long)
        sure = self.for_each(trip.sure, lambda x: varies(x) and x is not counter).intersect(trips)
        exposed = trip.exposed.intersect(trips)
        if not exposed.is_empty() and not sure.is_empty():
            exposed = exposed.subtract(self._in_earlier_trips(sure, counter, ahead))
        exposed, stored, sure = (
            self.for_some(each, varies) for each in (exposed, trip.stored.intersect(trips), sure)
        )
        return Summary(exposed, stored, sure, dict.fromkeys(trip.sure_at, self.none))

    def _in_earlier_trips(self, elements: Set, counter: Unknown, ahead: str) -> Set:
        position = elements.find_dim_by_name(_PARAMETER, counter.name)
        elements = elements.set_dim_name(_PARAMETER, position, "then")
        now = Text(counter.name, frozenset([counter]))
        elements = elements.intersect(self._set(f"then {ahead} {now.isl}", now, extra="then"))
        return elements.project_out(_PARAMETER, elements.find_dim_by_name(_PARAMETER, "then"), 1)

    def for_some(self, elements: Set, is_free: Callable[[Unknown], bool]) -> Set:
        """Those that are in the set for some values of these unknowns."""
        for position in reversed(range(elements.dim(_PARAMETER))):
            if is_free(self._unknown(elements, position)):
                elements = elements.project_out(_PARAMETER, position, 1)
        return elements.coalesce()

    def for_each(self, elements: Set, is_free: Callable[[Unknown], bool]) -> Set:
        """Those that are in the set whatever values these unknowns have."""
        if not any(map(is_free, self.unknowns_of(elements))):
            return self.for_some(elements, is_free)
        return self.for_some(elements.complement(), is_free).complement().coalesce()

    def unknowns_of(self, elements: Set) -> list[Unknown]:
        used = (
            n for n in range(elements.dim(_PARAMETER)) if elements.involves_dims(_PARAMETER, n, 1)
        )
        return [self._unknown(elements, n) for n in used]

    def _unknown(self, elements: Set, position: int) -> Unknown:
        return self._unknowns[str(elements.get_dim_name(_PARAMETER, position))]


def _union(first: Set, second: Set) -> Set:
    if first.plain_is_empty() or second.plain_is_empty():
        return second if first.plain_is_empty() else first
    return first.union(second).coalesce()
