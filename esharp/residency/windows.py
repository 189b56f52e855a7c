"""Gives a kernel several pointers to an array of which one trip touches parts that lie far apart.

A chunk of `u(:, j, new) = u(:, j, old)` needs a few columns of each level. Through one pointer, the
device would need room for all that lies between them. Through two *windows*, each part can lie
anywhere. So it is with the column that CSHIFT brings round from the far end.

A chunk of `y(i) = sum(a(i, :))` needs a few rows, which no pointer brings together. The kernel
takes the strides of such an array as arguments, so that the runtime can *pack* those rows.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence

from esharp.ir.constants import constant_shape
from esharp.ir.expressions import Designator, Part
from esharp.ir.indices import Index, index
from esharp.residency.footprints import Axis, Touch

# For each array that has more than one window, the number of that of each element.
Windows = Mapping[Designator, Mapping[tuple[Part, ...], int]]

_NEAR = 32  # positions, as those of a stencil are
_FEW_ELEMENTS = 1024


def packable(touches: Sequence[Touch], room: int) -> tuple[Designator, ...]:
    """No more than `room` strides are added."""
    found = []
    for operand in dict.fromkeys(each.operand for each in touches if _crosses_columns(each.axes)):
        shape = constant_shape(operand)
        if operand.rank <= room and (shape is None or math.prod(shape) > _FEW_ELEMENTS):
            room -= operand.rank
            found.append(operand)
    return tuple(found)


def _crosses_columns(axes: Sequence[Axis]) -> bool:
    """Whether the loop's last index that it follows is on an axis with a longer stride above it."""
    last_indices = [each.course.last_index if each.course else each.index for each in axes]
    if not any(last_indices):
        return False
    cut = max(range(len(axes)), key=lambda number: (last_indices[number], number))
    return any(each.count.constant != 1 for each in axes[cut + 1 :])


def windows_of(touches: Sequence[Touch], room: int) -> Windows:
    """No more than `room` are added to the one that each array has."""
    keys: dict[Designator, dict[tuple[Part, ...], Hashable]] = {}
    for touch in touches:
        keys.setdefault(touch.operand, {}).setdefault(touch.element, _whereabouts(touch.axes))
    found = {}
    for operand, of_elements in keys.items():
        distinct = list(dict.fromkeys(of_elements.values()))
        if 0 < len(distinct) - 1 <= room:
            room -= len(distinct) - 1
            found[operand] = {element: distinct.index(x) for element, x in of_elements.items()}
    return found


def _whereabouts(axes: Sequence[Axis]) -> Hashable:
    """The same for touches that stay near one another, from trip to trip."""
    if not any(each.index or each.course for each in axes):
        return None
    layer: list[Hashable] = []
    for axis in reversed(axes):
        if axis.index or axis.course or axis.count.constant != 1:
            return *layer, _path(axis)
        layer.append(axis.first.key)
    return None


def _path(axis: Axis) -> Hashable:
    course = axis.course
    if course is None:
        return axis.index and (_roughly(axis.first), (axis.index, axis.step.key))
    if course.period or course.divisor > 1:
        return tuple(each and each.key for each in course.sums), course.step, course.divisor
    at, *slopes = (each * course.step for each in course.least)
    moving = ((n, each.key) for n, each in enumerate(slopes, 1) if each.terms)
    return _roughly(course.base + at), *moving


def _roughly(position: Index) -> Hashable:
    constant = sum(multiple for multiple, factors in position.terms if not factors)
    return (position - index(constant)).key, round(constant / _NEAR)
