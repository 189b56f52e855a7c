"""Tests what the proof of a DO loop takes for granted, and the conditions that it names.

For `y(i, j) = x(i + k, j) + s`, where all are dummies, that is:

    1 <= i <= size(y, 1)       or else two trips might store to one element of y
    y apart from x and s       by one span for each variable, and one call for all the pairs

Unlike those of an array statement, these tests take no declared bound on trust. But a subscript
cannot lead from one allocation to another in a program that works, so a whole allocatable or local
array is a fair span.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from functools import cache, cached_property

from esharp.analysis.dependence import Proof
from esharp.analysis.overlap import may_alias, route_of, through_pointer
from esharp.analysis.sharing import are_neighbours, may_be_associated
from esharp.analysis.subscripts import column_axes
from esharp.ir import make
from esharp.ir.entities import LOGICAL, UNKNOWN, Attribute, Symbol
from esharp.ir.expressions import ArrayConstructor, Designator, Expr, Part
from esharp.ir.indices import Index, extent, extreme_of, index, lower_bound
from esharp.ir.layouts import is_contiguous
from esharp.ir.loops import OrderedLoop
from esharp.ir.queries import INDIRECT, is_built_in_place, is_object, is_simple_type, scalar_symbol
from esharp.ir.walk import children
from esharp.preconditions.ahead import Ahead
from esharp.preconditions.checklist import Checklist
from esharp.preconditions.extents import Axis, Range
from esharp.preconditions.held_arrays import may_hold, require_held_apart
from esharp.preconditions.loop_keys import require_distinct
from esharp.preconditions.loop_ranges import LoopRanges
from esharp.preconditions.overlaps import untestable, with_components
from esharp.preconditions.spans import Spans, box_around, reachable_parts
from esharp.preconditions.touches import Touch
from esharp.reasons import Reason, Refusal
from esharp.records import mutable_unique

MayShare = Callable[[Designator, Designator], bool]  # as far as the callers tell

_BORROWED = Attribute.DUMMY | Attribute.COMMON | Attribute.ALIAS | Attribute.POINTER
_LONG_STRIDE, _MOST_IN_32_BITS = 1 << 12, 2**31 - 1


@mutable_unique
class _Block:
    """The touches of one array or scalar that the host can find. An array may be of structures."""

    parts: int  # how many lead to it; 0 if the host cannot name it
    touches: list[Touch] = field(default_factory=list)

    @cached_property
    def routes(self) -> list[Touch]:
        return list({(route_of(x.place), x.is_write): x for x in self.touches}.values())

    @cached_property
    def is_stored(self) -> bool:
        return any(each.is_write for each in self.routes)

    @cached_property
    def is_bare(self) -> bool:
        return all(len(each.place.parts) == 1 for each in self.routes)

    @cached_property
    def is_exposed(self) -> bool:
        """Whether it may lie in another variable, or next to one."""
        places = (each.place for each in self.routes)
        return any(
            x.root.has(_BORROWED) or is_built_in_place(x.root) or x.parts[1:] for x in places
        )

    @cached_property
    def axes(self) -> list[list[Axis]]:
        """For each of its dimensions, that of each touch."""
        place, part = self.touches[0].place, max(self.parts - 1, 0)
        rank = (
            place.parts[part].symbol.rank if self.parts or place.root.has(Attribute.COMMON) else 0
        )
        return [[Axis(x, part, n) for x in self.touches] for n in range(rank)]


class LoopTests:
    def __init__(
        self,
        checklist: Checklist,
        spans: Spans,
        touches: Sequence[Touch],
        proofs: Sequence[Proof],
        may_share: MayShare,
    ) -> None:
        self._checklist, self._spans, self._proofs = checklist, spans, proofs
        self._touches = [each for one in touches for each in with_components(one)]
        self._ranges = LoopRanges(checklist, self._touches, proofs)
        self._may_share = may_share
        self._bounds = cache(self._bounds_of)

    def test(self, ahead: Ahead) -> None:
        for proof in self._proofs:
            for inequality in proof.inequalities:
                self._require_one_of(inequality.slacks, ahead)
        routes: dict[object, list[Touch]] = {}
        for touch in self._touches:
            routes.setdefault(route_of(touch.place), []).append(touch)
        stored = {each.place.root for each in self._touches if each.is_write}
        for touches in (each for each in routes.values() if each[0].place.root in stored):
            self._require_columns(touches)
        self._require_apart()
        self._ranges.finish()
        for proof in self._proofs:
            require_distinct(self._checklist, proof, ahead)

    def _require_one_of(self, slacks: Sequence[Index], ahead: Ahead) -> None:
        slacks = [each.with_factors(ahead.resolved) for each in slacks]
        slacks = [each for each in slacks if all(map(ahead.knows, each.factors()))]
        if not slacks:
            self._checklist.try_later()
            raise Refusal(Reason.DEPENDENCE, "its subscripts may meet, and it cannot test for that")
        if len(slacks) == 1:
            self._checklist.require_at_least_zero(slacks[0])
        else:
            tests = (make.compare(each.expr(), ">=", make.ZERO) for each in slacks)
            self._checklist.require(make.any_of(tests))

    def _require_columns(self, touches: Sequence[Touch]) -> None:
        """That different subscripts name different elements. The touches have one route."""
        place = touches[0].place
        loops = {each.context.loop for each in touches}
        if all(isinstance(x, OrderedLoop) and x.keeps_order_of(place) for x in loops - {None}):
            if sum(bool(part.symbol.rank) for part in place.parts) < 2:
                return
        is_stored = any(each.is_write for each in touches)
        columns = set(column_axes(place))
        ranked = [n for n, part in enumerate(place.parts) if part.symbol.rank]
        for part in ranked:
            symbol = place.parts[part].symbol
            is_outermost = (part, symbol.rank - 1) not in columns
            if is_outermost and not is_stored:
                continue
            axes = [[Axis(x, part, n) for x in touches] for n in range(symbol.rank)]
            # A subscript that is the same everywhere lets the one before it run on.
            free = [n for n, each in enumerate(axes) if not self._is_fixed(each)]
            if not is_outermost or not is_contiguous(symbol):
                free = list(range(symbol.rank)) if len(free) > 1 or not is_outermost else free
            ends = [*free[1:], *([] if is_outermost else [symbol.rank])]
            for first, end in zip(free, ends, strict=False):
                for touch in (x.touch for x in self._ranges.extremes(axes[first])):
                    if touch.context.loop:
                        self._require_within([Axis(touch, part, n) for n in range(first, end)])
            for axis in self._ranges.extremes(axes[free[-1]]) if free and is_stored else ():
                self._require_no_wrap(axis)

    def _is_fixed(self, axes: Sequence[Axis]) -> bool:
        values = map(self._ranges.subscript, axes)
        return not any(map(self._ranges.moves, axes)) and len({x and x.key for x in values}) == 1

    def _require_within(self, run: Sequence[Axis]) -> None:
        """That the element lies within these dimensions. Only the first subscript moves."""
        axis, ahead = run[0], run[0].touch.ahead
        if not isinstance(axis.subscript, Expr) and not children(axis.touch.place):
            return  # the whole array
        before, room = (x.with_factors(ahead.resolved) for x in _room(run, as_written=False))
        if all(ahead.knows(x) for each in (before, room) for x in each.factors()):
            low, high = self._ranges.of(axis)
            slacks = [low + before, room - high]
        elif isinstance(written := axis.as_written, Expr) and not written.rank:
            before, room = _room(run, as_written=True)  # only a kernel can reach its bounds
            values = [(before + written).expr(), (room - written).expr()]
            slacks = [self._ranges.by_dry_run(axis.touch, x)[0] for x in values]
        else:
            return
        for slack in slacks:
            self._checklist.require_at_least_zero(slack)

    def _require_no_wrap(self, axis: Axis) -> None:
        """The proof takes `i * n` for a whole number, but it may be one of 32 bits."""
        value, walk = self._ranges.subscript(axis), self._ranges.walk_of(axis.touch)
        if value is None or walk is None or not walk.integers.has_short_product:
            return
        terms = (x for x in value.terms if walk.integers.moves(Index([x])))
        if any(len(factors) > 1 or abs(multiple) > _LONG_STRIDE for multiple, factors in terms):
            if known := self._ranges.known(axis):
                self._checklist.require_at_least_zero(known[0] + _MOST_IN_32_BITS)
                self._checklist.require_at_least_zero(known[1] * -1 + _MOST_IN_32_BITS)

    def _require_apart(self) -> None:
        blocks = _blocks(self._touches)
        exposed = [each for each in blocks if each.is_exposed]
        tested: dict[_Block, None] = {}
        held: dict[tuple[tuple[Part, ...], _Block], Touch] = {}
        for stored in (each for each in blocks if each.is_stored):
            for other in blocks if stored.is_exposed else exposed:
                is_plain = stored in tested and other in tested and stored.is_bare and other.is_bare
                if other is stored or is_plain or not (pairs := list(self._doubts(stored, other))):
                    continue
                if self._can_measure(stored, other, pairs[0]):
                    tested |= {stored: None, other: None}
                    for pair in pairs:
                        for ours, theirs, block in ((*pair, other), (*pair[::-1], stored)):
                            if _is_held(ours, theirs):
                                held[ours.place.parts[:-1], block] = ours
        spans = {each: self._span(each) for each in sorted(tested, key=lambda x: not x.is_stored)}
        for (_, block), touch in held.items():
            require_held_apart(self._checklist, self._spans.extents, touch, spans[block])
        if len(set(spans.values())) < len(spans):
            self._checklist.require(make.FALSE)
        elif len(spans) == 2:
            self._checklist.require(make.intrinsic("apart", LOGICAL, *spans.values()))
        elif spans:
            counts = map(make.integer, (len(spans), sum(each.is_stored for each in spans)))
            listed = ArrayConstructor(UNKNOWN, 1, tuple(spans.values()))
            self._checklist.require(make.intrinsic("all_apart", LOGICAL, listed, *counts))

    def _doubts(self, stored: _Block, other: _Block) -> Iterator[tuple[Touch, Touch]]:
        for ours in (each for each in stored.routes if each.is_write):
            for theirs in other.routes:
                places = ours.place, theirs.place
                if may_alias(*places) or may_be_associated(*places):
                    if self._is_measured_cheaply(stored, other) or self._may_share(*places):
                        yield ours, theirs
                elif are_neighbours(*places) and _home(ours) == _home(theirs):
                    if not all(map(self._keeps_to_its_bounds, (stored, other))):
                        yield ours, theirs

    def _is_measured_cheaply(self, *blocks: _Block) -> bool:
        return all(each.parts and self._bounds(each) is not None for each in blocks)

    def _keeps_to_its_bounds(self, block: _Block) -> bool:
        """As far as is known when compiling."""
        for axis in (x for each in block.axes for x in self._ranges.extremes(each)):
            known, (first, last) = self._ranges.known(axis), axis.declared()
            slacks = [(known[0] - first).constant, (last - known[1]).constant] if known else [None]
            if any(each is None or each < 0 for each in slacks):
                return False
        return True

    def _can_measure(self, stored: _Block, other: _Block, pair: tuple[Touch, Touch]) -> bool:
        """False if one is a procedure's own variable, which can have no other name here."""
        for block, (ours, theirs) in ((stored, pair), (other, pair[::-1])):
            root = ours.place.root
            is_of_module = root.owner is not None and root.owner.is_module
            if block.parts or (is_of_module and not is_object(root)):
                continue  # the host or an accessor can measure it
            may_be_it = root.rank and root.type == theirs.place.type
            if is_of_module or may_be_it or may_alias(ours.place, theirs.place):
                raise untestable(pair[0].place, pair[1].place)
            return False
        return True

    def _bounds_of(self, block: _Block) -> list[Range] | None:
        """None if it takes a dry run."""
        if not block.axes:
            return []
        symbol = block.touches[0].place.parts[block.parts - 1].symbol
        declared = [each[0].declared() for each in block.axes]
        is_borrowed = symbol.has(_BORROWED) or is_built_in_place(symbol) or block.parts > 1
        if symbol.has(Attribute.ALLOCATABLE) or not is_borrowed:
            return declared
        known = [list(map(self._ranges.known, self._ranges.extremes(each))) for each in block.axes]
        if all(all(each) for each in known):
            return [_hull([x for x in each if x]) for each in known]
        return None  # even a pointer's bounds: its target may go on past them

    def _span(self, block: _Block) -> Designator:
        touch = block.touches[0]
        if not block.parts:  # its span is all that is declared, and in COMMON that may be false
            for axis in (x for each in block.axes for x in self._ranges.extremes(each)):
                self._require_within([axis])
            return self._spans.of_hidden(touch.place.root)
        if (bounds := self._bounds(block)) is None:
            extremes = map(self._ranges.extremes, block.axes)
            bounds = [_hull(list(map(self._ranges.of, each))) for each in extremes]
        is_optional = any(each.may_not_exist for each in block.touches)
        parts = touch.place.parts[: block.parts]
        if bounds and not _may_take_turns(parts[-1].symbol):
            first, last = (box_around(parts, [(x[n], x[n]) for x in bounds])[0] for n in (0, 1))
            return self._spans.between(first, last, is_optional=is_optional)
        outline = box_around(parts, bounds)
        return self._spans.measured(outline, is_optional=is_optional)


def _blocks(touches: Sequence[Touch]) -> list[_Block]:
    blocks: dict[object, _Block] = {}
    of_place: dict[Designator, _Block] = {}
    for touch in touches:
        if touch.place not in of_place:
            parts = touch.place.parts[: reachable_parts(touch)]
            start = max((n for n, x in enumerate(parts) if x.symbol.has(INDIRECT)), default=0)
            arrays = (n + 1 for n in range(start, len(parts)) if parts[n].symbol.rank)
            count = next(arrays, len(parts))
            key = (parts[: count - 1], parts[count - 1].symbol) if count else touch.place.root
            of_place[touch.place] = blocks.setdefault(key, _Block(count))
        of_place[touch.place].touches.append(touch)
    return list(blocks.values())


def _may_take_turns(array: Symbol) -> bool:
    """Whether another array may lie in its gaps, as between the columns of `a(lda, *)`."""
    if not is_contiguous(array) or is_object(array) or not is_simple_type(array.type):
        return True
    rows = array.dimensions[0].upper
    return array.rank == 2 and array.has(Attribute.DUMMY) and bool(rows and scalar_symbol(rows))


def _home(touch: Touch) -> object:
    """The way to the allocation that it lies in."""
    parts = touch.place.parts
    count = max((n + 1 for n, x in enumerate(parts) if x.symbol.has(INDIRECT)), default=0)
    return parts[:count] if count else touch.place.root.common_block


def _is_held(ours: Touch, theirs: Touch) -> bool:
    """Whether it is an array that each element of another holds, which no span covers."""
    if not 0 < (count := reachable_parts(ours)) < len(ours.place.parts):
        return False
    if may_hold(ours, theirs):
        return True
    is_elsewhere = any(part.symbol.has(INDIRECT) for part in ours.place.parts[count:])
    if is_elsewhere and may_alias(ours.place, theirs.place) and through_pointer(theirs.place):
        raise untestable(ours.place, theirs.place)
    return False


def _hull(ranges: Sequence[Range]) -> Range:
    lows, highs = ({each[n].key: each[n] for each in ranges}.values() for n in (0, 1))
    return extreme_of(lows, -1), extreme_of(highs, 1)


def _room(run: Sequence[Axis], *, as_written: bool) -> tuple[Index, Index]:
    """The first subscript is at least the negative of one, and at most the other."""
    axis = run[0]
    place = axis.touch.as_written if as_written else axis.touch.place
    whole = make.whole(place.parts[: axis.part + 1])
    before, size = index(lower_bound(whole, axis.number)) * -1, index(extent(whole, axis.number))
    for each in run[1:]:
        subscript = each.as_written if as_written else each.subscript
        assert isinstance(subscript, Expr)
        before += (index(subscript) - lower_bound(whole, each.number)) * size
        size *= extent(whole, each.number)
    return before, size - before - 1
