"""Foresees where the runtime cuts one loop, and what each rank then lacks.

It follows runtime/places/cut.c and runtime/ranks/{shares,reach}.c. An array lies on the ranks in
equal runs of its *home axis*, which is its last long one. Unless they lie in long runs, a rank
needs all the bytes from the first element that it touches to the last.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from esharp.ir.expressions import Expr
from esharp.ir.indices import Index, index, lower_bound
from esharp.residency.bounds import is_unfenced
from esharp.residency.footprints import Axis, Touch
from esharp.residency.traffic.moves import Move
from esharp.residency.traffic.sizes import FEW, SHORT, Sizes

_HALO_SHARE = 1 / 8  # of an axis. What is out of line by more than this is no halo
_MOST_RUNS = 1 << 16  # for each of a few ranks, which share ES_MOST_RUNS


class Cut:
    def __init__(self, extents: Sequence[Expr], touches: Sequence[Touch], sizes: Sizes) -> None:
        self._sizes = sizes
        counts = [sizes.amount(each) for each in extents]
        leader = max(filter(self._may_lead, touches), key=self._weight, default=None)
        axis = self._home_axis(leader) if leader else None
        self.is_on_one_rank = bool(
            leader and axis and self._count(axis) <= min(SHORT, self._length(leader) * _HALO_SHARE)
        )
        if axis and axis.index and math.prod(counts[axis.index :]) <= SHORT:
            self._index = axis.index
        else:
            self._index = _last_long(counts) + 1
            in_step = (x for x in touches if x.axes and self._follows(self._home_axis(x)))
            leader = leader if self.is_on_one_rank else max(in_step, key=self._weight, default=None)
        self._leader = leader

    def is_large(self, touch: Touch) -> bool:
        return self._sizes.span(touch, len(touch.axes)) > FEW

    def layers_of(self, touch: Touch) -> int:
        after = range(self._home(touch) + 1, len(touch.axes))
        return math.prod(self._sizes.extent(touch, each) for each in after)

    def is_shared_out(self, touch: Touch) -> bool:
        """Whether the ranks' ranges of it are apart, but for their edges."""
        if self.is_on_one_rank:
            return True
        if not touch.axes or self._strays(touch):
            return False
        following = (n for n, axis in enumerate(touch.axes) if self._follows(axis))
        return any(self._goes_in_runs(touch, each) for each in following)

    def clashes(self, store: Touch) -> bool:
        """Whether two ranks would store to one range."""
        if self.is_on_one_rank or not self.is_shared_out(store):
            return not self.is_on_one_rank
        course = self._home_axis(store).course
        if course is None:
            return False
        width = self._sizes.known(course.most[0] - course.least[0])
        step = self._sizes.known(course.least[self._index])
        return width is not None and step is not None and width >= abs(step)

    def move_of(self, touch: Touch) -> Move | None:
        """None if the rank that needs it is its home."""
        if not touch.axes or not self.is_large(touch):
            return None
        home = self._home_axis(touch)
        if self.is_on_one_rank:
            return None if self._is_beside_leader(touch) else Move.TO_ONE_RANK
        if self._strays(touch):
            is_gather = home.is_unknown and not home.course and not is_unfenced(touch.operand)
            return Move.WHOLE if is_gather else Move.FALSE_BOUND
        if self._follows(home):
            return self._misalignment(touch)
        first = touch.axes[0]
        if self._follows(first) and self._count(first) > SHORT * self._sizes.extent(touch, 0):
            return None  # it runs on from column to column, as RESHAPE does
        if self._count(home) > min(SHORT, self._length(touch) * _HALO_SHARE):
            if self.is_shared_out(touch):
                return Move.RESHUFFLE
            narrow = (n for n, axis in enumerate(touch.axes) if self._count(axis) <= SHORT)
            if not any(self._goes_in_runs(touch, n) for n in narrow if n < self._home(touch)):
                return Move.WHOLE
        return Move.PART if self._elements(touch) > FEW else None

    # ---- One touch ----

    def _home(self, touch: Touch) -> int:
        return _last_long([self._sizes.extent(touch, n) for n in range(len(touch.axes))])

    def _home_axis(self, touch: Touch) -> Axis:
        return touch.axes[self._home(touch)]

    def _length(self, touch: Touch) -> int:
        return self._sizes.extent(touch, self._home(touch))

    def _count(self, axis: Axis) -> int:
        if (course := axis.course) and not course.last_index:
            return self._sizes.amount(course.most[0] - course.least[0]) + 1
        return self._sizes.amount(axis.count)

    def _elements(self, touch: Touch) -> int:
        return math.prod(map(self._count, touch.axes)) * self._sizes.span(touch, 0)

    def _follows(self, axis: Axis) -> bool:
        if course := axis.course:
            return bool(course.least[self._index].terms and course.most[self._index].terms)
        return axis.index == self._index

    def _goes_in_runs(self, touch: Touch, number: int) -> bool:
        """Whether a rank that needs a part of this axis is spared the rest of it."""
        runs = math.prod(map(self._count, touch.axes[number + 1 :]))
        has_gaps = self._sizes.extent(touch, number) > SHORT
        return runs <= SHORT or (has_gaps and runs <= _MOST_RUNS)

    def _strays(self, touch: Touch) -> bool:
        return any(each.is_unknown and not each.course for each in touch.axes)

    def _may_lead(self, touch: Touch) -> bool:
        moves = any(each.index or each.course for each in touch.axes)
        return moves and bool((home := self._home_axis(touch)).index or home.count.constant == 1)

    def _weight(self, touch: Touch) -> float:
        home = self._home(touch)
        elements = self._sizes.span(touch, home) * math.prod(map(self._count, touch.axes[home:]))
        return elements * (1.5 if touch.is_store else 1) * (1 if touch.axes[home].index else 2)

    # ---- Beside the touch that leads ----

    def _line(self, touch: Touch) -> tuple[Index, Index]:
        """Its position in the first trip, and what a trip adds."""
        axis = self._home_axis(touch)
        if course := axis.course:
            first, slope = course.least[0], course.least[self._index]
            return course.base + first * course.step, slope * course.step
        return axis.first, axis.step

    def _offset(self, touch: Touch, leader: Touch) -> int | None:
        """Arrays with other lower bounds line up either by position or by subscript."""
        by_position = self._line(touch)[0] - self._line(leader)[0]
        own, leaders = (lower_bound(x.operand, self._home(x)) for x in (touch, leader))
        by_subscript = by_position + own - leaders
        known = (self._sizes.known(each) for each in (by_position, by_subscript))
        return min((abs(each) for each in known if each is not None), default=None)

    def _is_beside_leader(self, touch: Touch) -> bool:
        assert self._leader is not None
        offset = self._offset(touch, self._leader)
        is_near = offset is not None and offset <= SHORT
        is_narrow = self._count(self._home_axis(touch)) <= SHORT and not self._strays(touch)
        return (is_near and is_narrow) or self._elements(touch) <= FEW

    def _misalignment(self, touch: Touch) -> Move | None:
        leader, sizes = self._leader or touch, self._sizes
        (_, step), (_, lead_step) = self._line(touch), self._line(leader)
        if sizes.amount(step) * sizes.amount(lead_step) < 0:
            return Move.RESHUFFLE
        ends, lead_ends = self._ends(touch), self._ends(leader)
        if ends and lead_ends:
            if any(abs(x - y) > _HALO_SHARE for x, y in zip(ends, lead_ends, strict=True)):
                return Move.RESHUFFLE
        course = self._home_axis(touch).course
        offset = self._offset(touch, leader)
        if sizes.known(step - lead_step) != 0:
            # A grid and a coarser one, or a flat array and a matrix, have their cuts in line.
            return Move.RESHUFFLE if touch.operand == leader.operand else None
        if offset is None:
            return Move.HALO if course and not course.period else Move.SHIFT
        return Move.HALO if offset else None

    def _ends(self, touch: Touch) -> tuple[float, float] | None:
        """Where it starts and stops, as shares of its home axis."""
        axis = self._home_axis(touch)
        values = (axis.first, axis.first + axis.count * axis.step, axis.limit or index(0))
        first, end, length = map(self._sizes.known, values)
        if axis.course or first is None or end is None or not length:
            return None
        return first / length, end / length


def _last_long(extents: Sequence[int]) -> int:
    """Or else the longest."""
    return max(range(len(extents)), key=lambda n: (min(extents[n], SHORT + 1), n))
