"""Keeps the fields of a record in variables while a trip works on them.

    p(i)%x = p(i)%x + dt * p(i)%u           x = p(i)%x;  y = p(i)%y;  u = p(i)%u;  v = p(i)%v
    p(i)%y = p(i)%y + dt * p(i)%v     ->    x = x + dt * u;  y = y + dt * v
                                            p(i)%x = x;  p(i)%y = y

The loads then stand together, and so do the stores. `moves_in` finds such a run again, and the
printer moves all its fields at once, by one row for each lane and a transposition.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.overlap import may_meet
from esharp.analysis.uniformity import Uniformity
from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.loops import Accumulate, Append, Body, Declare, Step, Store
from esharp.ir.queries import is_inquiry, scalar_symbol
from esharp.ir.walk import (
    Rewrite,
    all_steps,
    bodies,
    children,
    defined_in,
    rewritten,
    sizes_declared_in,
    symbols_in,
    targets_in,
    with_bodies,
    with_children,
)
from esharp.partition.spacing import (
    Field,
    Record,
    Spacing,
    elements_apart,
    field_of,
    may_be_transposed,
    places_in,
    places_of,
    spacing_of,
)
from esharp.partition.write_backs import may_be_read_only
from esharp.records import mutable

_MOST_OPEN = 24  # records at one point of a body
_MOST_BYTES = 256  # that one Move spans, as in runtime/include/esharp_lanes.h
Key = tuple[Record, int]  # a record, and an offset in it


def key_of(place: Expr) -> Key | None:
    found = field_of(place) if isinstance(place, Designator) else None
    return (found.record, found.offset) if found else None


def standing_in(stand_ins: Mapping[Key, Designator]) -> Rewrite:
    """Puts other places for these fields, however their subscripts are spelled."""
    roots = {root for (root, _), _ in stand_ins}

    def swap(expr: Expr) -> Expr:
        if is_inquiry(expr) or roots.isdisjoint(symbols_in(expr)):
            return expr
        key = key_of(expr)
        return stand_ins[key] if key and key in stand_ins else with_children(expr, swap)

    return swap


def variable_for(place: Designator) -> Designator:
    return make.variable(make.generated(place.parts[-1].symbol.name, place.type))


class Uses:
    """What some steps do to memory and to variables, with all that their bodies do."""

    def __init__(self, steps: Body) -> None:
        inner = list(all_steps(steps))
        self.places = list(dict.fromkeys(each for step in inner for each in places_of(step)))
        self.targets = list(dict.fromkeys(targets_in(steps)))
        self.changing = defined_in(steps) | {each.root for each in self.targets}
        self.changing |= {each.symbol for each in inner if isinstance(each, Accumulate)}
        self.stored = set(map(key_of, self.targets))

    def moves(self, place: Designator) -> bool:
        """Whether they may change which element this is."""
        subscripts = children(place)
        if not self.changing.isdisjoint(_read_by(subscripts)):
            return True
        read = (x for each in subscripts for x in places_in(each))
        return any(may_meet(target, each) for each in read for target in self.targets)

    def strangers(self, of: Field, *, is_stored: bool) -> Iterator[Designator]:
        """The places outside its record that would notice if its loads and stores were moved."""
        for other in (*self.targets, *(self.places if is_stored else ())):
            theirs = field_of(other)
            if (not theirs or theirs.record != of.record) and may_meet(of.holder, other):
                yield other


def _read_by(roots: Sequence[Expr]) -> set[Symbol]:
    """The scalars among them. The bounds of an array do not change with its elements."""
    found = {symbol for each in roots if (symbol := scalar_symbol(each))}
    return found.union(*(_read_by(children(each)) for each in roots))


@mutable
class _Stretch:
    """The steps over which one record is held."""

    of: Field
    first: int
    last: int = 0
    fields: dict[int, Designator] = field(default_factory=dict)  # that it surely reaches
    seen: dict[int, int] = field(default_factory=dict)  # how many steps use each offset
    stored: set[int] = field(default_factory=set)
    set_first: set[int] = field(default_factory=set)

    def add(self, position: int, step: Step, uses: Uses) -> None:
        def ours(places: Iterable[Designator]) -> list[tuple[int, Designator]]:
            found = ((field_of(each), each) for each in places)
            return [(x.offset, each) for x, each in found if x and x.record == self.of.record]

        own = ours(places_of(step))
        if isinstance(step, Store) and own and own[0][1] is step.target:
            if own[0][0] not in self.seen and own[0][0] not in dict(own[1:]):
                self.set_first.add(own[0][0])
        self.fields.update(own)
        self.stored.update(dict(ours(uses.targets)))
        for offset in dict(ours(uses.places)):
            self.seen[offset], self.last = self.seen.get(offset, 0) + 1, position

    def keep_worthy_fields(self, uniformity: Uniformity) -> None:
        """Those that will move with others, and those that would be loaded just after a store."""
        loaded = Counter(x.type for n, x in self.fields.items() if n not in self.set_first)
        stored = Counter(x.type for n, x in self.fields.items() if n in self.stored)
        self.fields = {
            offset: each
            for offset, each in self.fields.items()
            if _pays(each, loaded[each.type], uniformity)
            or _pays(each, stored[each.type], uniformity)
            or (offset in self.stored and self.seen[offset] > 1)
        }


def _pays(first: Designator, fields: int, uniformity: Uniformity) -> bool:
    """Whether to transpose rows is quicker than to move a vector for each field."""
    if fields < 2 or not may_be_transposed(first, uniformity):
        return False
    spacing = spacing_of(first, uniformity)
    if spacing is Spacing.NEAR:
        return (elements_apart(first, uniformity) or 0) > 1
    if spacing is Spacing.SCATTERED:
        return uniformity.likely_step(first) is None
    return True


def with_records(body: Body, uniformity: Uniformity, own: set[Symbol]) -> Body:
    """`own`: the variables of the trip. Those that it adds become varying in `uniformity`."""
    before: dict[int, list[Step]] = {}
    after: dict[int, list[Step]] = {}
    stand_ins: dict[int, dict[Key, Designator]] = {}
    for stretch in _stretches(body, uniformity, own):
        in_order = sorted(stretch.fields.items(), key=lambda x: (str(x[1].type), x[0]))
        held = {n: variable_for(each) for n, each in in_order}
        uniformity.varying.update(each.root for each in held.values())
        loads = (Store(held[n], each) for n, each in in_order if n not in stretch.set_first)
        before.setdefault(stretch.first, []).extend(
            [*(Declare(x.root) for x in held.values()), *loads]
        )
        stores = (Store(each, held[n]) for n, each in in_order if n in stretch.stored)
        after.setdefault(stretch.last, []).extend(stores)
        for position in range(stretch.first, stretch.last + 1):
            stand_ins.setdefault(position, {}).update(
                {(stretch.of.record, n): held[n] for n in held}
            )
    result: list[Step] = []
    for position, step in enumerate(body):
        if position in stand_ins:
            (step,) = rewritten((step,), standing_in(stand_ins[position]))
        if not isinstance(step, Append):
            step = with_bodies(step, lambda inner: with_records(inner, uniformity, own))
        result += (*before.get(position, ()), step, *after.get(position, ()))
    return tuple(result)


def _stretches(body: Body, uniformity: Uniformity, own: set[Symbol]) -> Iterator[_Stretch]:
    def is_candidate(place: Designator) -> bool:
        return place.root not in own and may_be_transposed(place, uniformity)

    candidates = [list(filter(is_candidate, places_of(step))) for step in body]
    if not any(candidates):
        return
    whole, in_bounds = Uses(body), sizes_declared_in(body)
    whole.changing = set()  # a subscript's scalars may change, but not what it loads
    current: dict[Record, _Stretch] = {}
    ended: list[_Stretch] = []
    for position, step in enumerate(body):
        uses, may_leave = Uses((step,)), bool(escaping_leaves((step,)))
        for place in candidates[position]:
            if (found := field_of(place)) and found.record not in current:
                if len(current) < _MOST_OPEN and place.root not in in_bounds:
                    if not whole.moves(place):
                        current[found.record] = _Stretch(found, position)
        for record, stretch in list(current.items()):
            stores_here = any(key and key[0] == record for key in uses.stored)
            is_stored = bool(stretch.stored) or (stores_here and bool(bodies(step)))
            is_cut = (may_leave and is_stored) or uses.moves(stretch.of.holder)
            if stores_here and not stretch.stored:
                is_cut = is_cut or may_be_read_only(stretch.of.holder, (step,))
            if not (is_cut := is_cut or any(uses.strangers(stretch.of, is_stored=is_stored))):
                stretch.add(position, step, uses)
            if is_cut or may_leave:
                ended.append(current.pop(record))
    for stretch in (*ended, *current.values()):
        stretch.keep_worthy_fields(uniformity)
        if stretch.fields:
            yield stretch


@mutable
class Move:
    """Steps that load neighbouring fields into variables, or store them from variables."""

    is_load: bool
    first: Designator
    steps: dict[int, Store]  # by their distance from the first, in elements


def moves_in(body: Body, uniformity: Uniformity) -> Iterator[Step | Move]:
    """The steps of a body, with a Move for each run of them that it pays to transpose."""
    position = 0
    while position < len(body):
        move = _move_from(body, position, uniformity) if uniformity.varying else None
        yield move or body[position]
        position += len(move.steps) if move else 1


def _move_from(body: Body, start: int, uniformity: Uniformity) -> Move | None:
    head = body[start]
    if not isinstance(head, Store):
        return None
    is_load = scalar_symbol(head.target) is not None
    first = head.value if is_load else head.target
    if not isinstance(first, Designator) or not (origin := field_of(first)):
        return None
    if not may_be_transposed(first, uniformity):
        return None
    steps: dict[int, Store] = {}
    most = _MOST_BYTES // first.type.kind
    for step in body[start : start + most]:
        if not isinstance(step, Store) or not step.target.type == step.value.type == first.type:
            break
        variable, place = (step.target, step.value)[:: 1 if is_load else -1]
        symbol, found = scalar_symbol(variable), field_of(place)
        if not symbol or (is_load and symbol in symbols_in(first)):
            break
        if not found or found.record != origin.record:
            break
        distance, rest = divmod(found.offset - origin.offset, first.type.kind)
        if rest or not max(steps, default=-1) < distance < most:
            break
        steps[distance] = step
    pays = _pays(first, len(steps), uniformity)
    return Move(is_load, first, steps) if pays else None
