"""Where gfortran puts the bytes of a structure, and the elements of an array.

Components lie in the order of their declaration, each at the next multiple of its alignment. The
structures in kernels and the types that Python sees are both made from this.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate

from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import Attribute, Category, DerivedType, Shape, Symbol, Type
from esharp.ir.expressions import Expr, Part
from esharp.ir.indices import Index, extent, index, lower_bound, product
from esharp.ir.queries import INDIRECT, is_built_in_place
from esharp.records import frozen


@frozen
class Member:
    """A component. One that refers to other storage holds only an address or a descriptor."""

    symbol: Symbol
    offset: int
    shape: tuple[int, ...] = ()
    length: int = 1  # of a string

    @property
    def count(self) -> int:
        return math.prod(self.shape) * self.length


@frozen
class TypeLayout:
    size: int
    alignment: int
    members: tuple[Member, ...] = ()
    lengths: int = 0  # of its deferred-length strings, each in 8 bytes after the last member


def why_no_layout(derived: DerivedType | None) -> str | None:
    if derived is None:
        return None
    if not derived.is_complete:
        return f"the layout of type {derived.name} is not known"
    for each in (each for each in derived.components if not each.has(INDIRECT)):
        if None in _shape_and_length(each):
            return f"the size of {each.name} is not known"
        if why := why_no_layout(each.type.derived):
            return why
    return None


def layout_of(of: Type) -> TypeLayout:
    """Of one element, or of one character. Ask `why_no_layout` first."""
    if of.derived is None:
        part = 16 if of.kind > 8 else of.kind
        return TypeLayout(part * (2 if of.category is Category.COMPLEX else 1), part)
    members, end, alignment = [], 0, 1
    for each in of.derived.components:
        if each.has(INDIRECT):
            table = 8 * each.has(Attribute.POLYMORPHIC)  # the address of its dynamic type's
            element = TypeLayout((40 + 24 * each.rank if each.rank else 8) + table, 8)
            member = Member(each, _rounded_up(end, 8))
        else:
            element, (shape, length) = layout_of(each.type), _shape_and_length(each)
            assert shape is not None and length is not None
            member = Member(each, _rounded_up(end, element.alignment), shape, max(length, 0))
        members.append(member)
        end = member.offset + member.count * element.size
        alignment = max(alignment, element.alignment)
    lengths = sum(each.has(Attribute.DEFERRED_LENGTH) for each in of.derived.components)
    end = _rounded_up(end, 8) + 8 * lengths if lengths else end
    return TypeLayout(_rounded_up(end, alignment), alignment, tuple(members), lengths)


def _shape_and_length(component: Symbol) -> tuple[tuple[int, ...] | None, int | None]:
    is_string = component.type.category is Category.CHARACTER
    length = integer_value(component.length) if is_string else 1
    return constant_shape(make.variable(component)), length


def _rounded_up(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


def is_contiguous(variable: Symbol) -> bool:
    """Whether its declaration alone rules out gaps between its elements."""
    if variable.rank and variable.has(Attribute.POLYMORPHIC):
        return False  # its elements are as far apart as those of its dynamic type
    is_explicit = variable.shape in (Shape.EXPLICIT, Shape.ASSUMED_SIZE)
    is_explicit &= not is_built_in_place(variable)
    return is_explicit or variable.has(Attribute.ALLOCATABLE) or not variable.rank


def subscripts_of(part: Part) -> list[Expr]:
    return [each for each in part.subscripts or () if isinstance(each, Expr)]


def distances(parts: Sequence[Part]) -> list[Index]:
    """How far the element that the last part names is from the array's first, on each axis."""
    whole, subscripts = make.whole(parts), subscripts_of(parts[-1])
    return [index(each) - lower_bound(whole, axis) for axis, each in enumerate(subscripts)]


def contiguous_strides(parts: Sequence[Part]) -> list[Index]:
    """In elements, of the array that the last part names."""
    whole, rank = make.whole(parts), parts[-1].symbol.rank
    extents = (extent(whole, axis) for axis in range(rank - 1))
    return list(accumulate(extents, Index.__mul__, initial=index(1)))[:rank]


def elements_before(parts: Sequence[Part]) -> Index:
    """How many come before the element that the last part names, in a contiguous array."""
    pairs = zip(distances(parts), contiguous_strides(parts), strict=False)
    return sum((distance * stride for distance, stride in pairs), index(0))


def element_count(array: Symbol) -> Index:
    return product(extent(make.variable(array), axis) for axis in range(array.rank))
