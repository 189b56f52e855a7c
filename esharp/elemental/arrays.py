"""An array expression as an index space, and a function from an index to a value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, Attribute, Category, Shape, Type
from esharp.ir.expressions import Binary, Designator, Expr, Literal, Unary
from esharp.ir.indices import extent, index, lower_bound
from esharp.ir.layouts import is_contiguous
from esharp.ir.queries import is_floating
from esharp.records import frozen

Positions = Sequence[Expr]  # one for each dimension, counted from 1


@frozen
class Array:
    """A scalar has no extents, and the same value at any position."""

    type: Type
    extents: tuple[Expr, ...]
    at: Callable[[Positions], Expr]  # may add steps to the body that is being built
    length: Expr | None = None  # of a character, where we know it
    lowers: tuple[Expr, ...] = ()  # of a whole array
    stored: Expr | None = None  # how the host names all of it, if that takes no copy
    is_place: bool = False  # an element is a variable, and takes no steps to reach
    has_no_gaps: bool = False  # a position past the end of a column is one in the next
    is_costly: bool = False  # an element should not be computed twice
    has_shape: Expr = make.TRUE  # unless it holds, the extents mean nothing

    @property
    def rank(self) -> int:
        return len(self.extents)

    def place(self, positions: Positions) -> Designator:
        element = self.at(positions)
        assert isinstance(element, Designator)
        return element

    def mapped(self, extents: Iterable[Expr], source: Callable[[Positions], Positions]) -> Array:
        """The same elements in another arrangement."""

        def at(positions: Positions) -> Expr:
            return self.at(source(positions))

        return replace(
            self, extents=tuple(extents), at=at, lowers=(), stored=None, has_no_gaps=False
        )


def broadcast(scalar: Expr) -> Array:
    return Array(scalar.type, (), lambda _: scalar)


def whole_array(whole: Designator) -> Array:
    axes = range(whole.parts[-1].symbol.rank)
    lowers = tuple(lower_bound(whole, axis) for axis in axes)

    def at(positions: Positions) -> Expr:
        pairs = zip(lowers, positions, strict=True)
        return make.element(whole, ((index(lower) + at - 1).expr() for lower, at in pairs))

    extents = tuple(extent(whole, axis) for axis in axes)
    array = Array(whole.type, extents, at, length_of(whole), lowers, whole, is_place=True)
    last = whole.parts[-1].symbol
    return replace(array, has_no_gaps=is_contiguous(last) or last.has(Attribute.CONTIGUOUS))


def length_of(place: Designator) -> Expr | None:
    if place.type.category is not Category.CHARACTER:
        return None
    if place.substring is None:
        if (known := integer_value(place.parts[-1].symbol.length)) is not None:
            return make.integer(max(known, 0))
        if len(place.parts) == 1 and place.root.shape is not Shape.ASSUMED_SIZE:
            place = make.whole(place.parts)
    return make.intrinsic("len", INDEX, replace(place, span=None))


def common_extents(operands: Iterable[Array]) -> tuple[Expr, ...]:
    """The extents of arrays that conform: constants, or else those of the first that has any."""
    arrays = [operand for operand in operands if operand.extents]

    def along(axis: int) -> Expr:
        constants = (x.extents[axis] for x in arrays if isinstance(x.extents[axis], Literal))
        sure = (x.extents[axis] for x in arrays if x.has_shape == make.TRUE)
        if found := next(constants, None) or next(sure, None):
            return found
        found = arrays[-1].extents[axis]
        for each in reversed(arrays[:-1]):
            found = make.merge(each.extents[axis], found, each.has_shape)
        return found

    return tuple(map(along, range(arrays[0].rank))) if arrays else ()


def any_has_shape(operands: Iterable[Array]) -> Expr:
    tests = [operand.has_shape for operand in operands if operand.extents]
    return make.TRUE if make.TRUE in tests else make.any_of(tests)


def rounded(value: Expr) -> Expr:
    """As a store would leave it, so that a product does not fuse with a later sum."""
    is_operation = isinstance(value, Binary | Unary) and is_floating(value.type)
    return Unary(value.type, value.rank, "()", value) if is_operation else value


def inserted(items: Sequence[Expr], axis: int, item: Expr) -> tuple[Expr, ...]:
    return (*items[:axis], item, *items[axis:])


def without(items: Sequence[Expr], axis: int) -> tuple[Expr, ...]:
    return (*items[:axis], *items[axis + 1 :])


def positions_at(offset: Expr, extents: Sequence[Expr]) -> list[Expr]:
    """The positions of the element that has `offset` elements before it."""
    positions = []
    for each in extents[:-1]:
        positions.append((index(make.intrinsic("remainder", INDEX, offset, each)) + 1).expr())
        offset = make.intrinsic("quotient", INDEX, offset, each)
    return [*positions, (index(offset) + 1).expr()]


def at_least_one(count: Expr) -> Expr:
    if isinstance(count, Literal):
        return make.integer(max(int(count.value), 1))
    return make.intrinsic("max", INDEX, count, make.ONE)
