"""Tells how the elements lie that the lanes of a vector reach, and which of them are neighbours.

With lanes along `i`, the elements of `a(i)` are adjacent, those of `z(2 * i)` near, those of
`t(k, i)` far apart, and those of `x(list(i))` scattered. Within one lane, `x(1, j)` and `x(3, j)`
are fields of one *record*, as `p(j)%x` and `p(j)%z` are: their distance is a constant.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from enum import Enum, auto
from functools import lru_cache

from esharp.analysis.uniformity import Uniformity
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Symbol, Type
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import Index, extent, index
from esharp.ir.layouts import (
    elements_before,
    is_contiguous,
    layout_of,
    subscripts_of,
    why_no_layout,
)
from esharp.ir.loops import Step
from esharp.ir.queries import INDIRECT, evaluated_operands, is_constant, is_simple_type
from esharp.ir.strings import is_string
from esharp.ir.walk import children, own_expressions
from esharp.records import frozen, remembered

Record = tuple[Symbol, Hashable]  # equal for places whose distance is a constant
MOST_SHUFFLED = 8  # elements between lanes, as in runtime/lanes/memory.h
MOST_IN_WHOLE_VECTORS = 4  # likewise, if several fields move: see runtime/lanes/records.h


class Spacing(Enum):
    UNIFORM = auto()
    ADJACENT = auto()
    NEAR = auto()  # a few elements apart, and it is known how many
    FAR = auto()
    SCATTERED = auto()


def spacing_of(place: Designator, uniformity: Uniformity) -> Spacing:
    """An array that may have gaps is taken to have none along its first axis."""
    if not uniformity.varies(*children(place)):
        return Spacing.UNIFORM
    if place.root in uniformity.varying or not uniformity.is_evenly_spaced(place):
        return Spacing.SCATTERED
    apart = elements_apart(place, uniformity)
    if apart is None or not -1 <= apart <= MOST_SHUFFLED:
        return Spacing.FAR
    return Spacing.ADJACENT if apart == 1 else Spacing.NEAR


def elements_apart(place: Designator, uniformity: Uniformity) -> int | None:
    """From one lane to the next, if that is known. The place must be evenly spaced."""
    moving = [n for n, part in enumerate(place.parts) if uniformity.moves(part)]
    if len(moving) != 1:
        return None
    parts = place.parts[: moving[0] + 1]
    array, (first, *others) = parts[-1].symbol, subscripts_of(parts[-1])
    if uniformity.varies(*others):
        if not is_contiguous(array) or integer_value(extent(make.whole(parts), 0)) is None:
            return None
    position = elements_before(parts) if uniformity.varies(*others) else index(first)
    terms = [term for term in position.terms if uniformity.varies(*term[1])]
    if len(terms) != 1 or len(terms[0][1]) != 1:
        return None
    if len(parts) == len(place.parts):
        return terms[0][0]
    if why_no_layout(array.type.derived) or place.type.derived:
        return None
    return terms[0][0] * max(layout_of(array.type).size // layout_of(place.type).size, 1)


def scalars_apart(place: Designator, uniformity: Uniformity) -> int | None:
    """The same, exactly, in numbers of the place's kind. A complex one counts as two."""
    moving = [n for n, part in enumerate(place.parts) if uniformity.moves(part)]
    if len(moving) != 1 or not uniformity.is_evenly_spaced(place, with_guards=False):
        return None
    array = make.designator(place.parts[: moving[0] + 1])
    if (elements := elements_apart(array, uniformity)) is None or is_string(array):
        return None
    if array.type.derived and why_no_layout(array.type.derived):
        return None
    count, rest = divmod(elements * layout_of(array.type).size, place.type.kind)
    return None if rest else count


@frozen
class Field:
    record: Record
    offset: int  # in bytes, as if its array had no gaps
    holder: Designator  # it may meet whatever any field of the record may meet


@remembered
def field_of(place: Expr) -> Field | None:
    """None unless it is a number or a logical in memory."""
    if not isinstance(place, Designator) or place.rank or not is_simple_type(place.type):
        return None
    parts, offset = place.parts, 0
    while len(parts) > 1 and not parts[-1].symbol.has(INDIRECT):
        start = _offsets(parts[-2].symbol.type).get(parts[-1].symbol)
        if start is None or parts[-1].symbol.has(Attribute.VIEW):
            return None
        if (before := elements_before(parts).constant) is None:
            break
        offset += start + before * layout_of(parts[-1].symbol.type).size
        parts = parts[:-1]
    array, subscripts = parts[-1].symbol, list(map(index, subscripts_of(parts[-1])))
    if subscripts and parts == place.parts:
        if subscripts[1:] and is_contiguous(array):
            if integer_value(extent(make.whole(parts), 0)) is not None:  # columns are fields too
                subscripts = [elements_before(parts)]
        before = sum(multiple for multiple, factors in subscripts[0].terms if not factors)
        subscripts[0], offset = subscripts[0] - before, before * layout_of(place.type).size
    record = place.root, (parts[:-1], array, *map(_unordered, subscripts))
    return Field(record, offset, make.designator(parts))


@lru_cache(maxsize=64)
def _offsets(structure: Type) -> dict[Symbol, int]:
    if not structure.derived or why_no_layout(structure.derived):
        return {}
    return {each.symbol: each.offset for each in layout_of(structure).members}


def _unordered(value: Index) -> Hashable:
    return frozenset((times, frozenset(Counter(each).items())) for times, each in value.terms)


def may_be_transposed(place: Designator, uniformity: Uniformity) -> bool:
    """Whether to move rows and transpose them is better than to move its lanes one by one."""
    if place.type.category not in (Category.REAL, Category.INTEGER) or place.type.kind < 4:
        return False
    if place.root in uniformity.varying:
        return False
    spacing, is_even = spacing_of(place, uniformity), uniformity.is_evenly_spaced
    if spacing is Spacing.SCATTERED:
        return True
    return spacing in (Spacing.NEAR, Spacing.FAR) and is_even(place, with_guards=False)


def places_of(step: Step) -> Iterator[Designator]:
    """The elements and components that a step itself reads or stores to."""
    for root in own_expressions(step):
        yield from places_in(root)


@remembered
def places_in(root: Expr) -> list[Designator]:
    found, pending = [], [root]
    while pending:
        expr = pending.pop()
        if isinstance(expr, Designator) and (expr.root.rank or expr.parts[1:]):
            found += [] if is_constant(expr) else [expr]
        pending += reversed(evaluated_operands(expr))
    return found
