"""Tests whether the arrays of an assignment differ in shape, as those of a faulty program may.

gfortran then walks one array by the shape of another, and may go past its end. Otherwise the
statement touches only the sections that it names.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from esharp.ir import make
from esharp.ir.entities import INDEX, Attribute
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Opaque, Unary
from esharp.ir.intrinsics import Family
from esharp.ir.queries import family_of
from esharp.ir.walk import children
from esharp.residency.places import Subscript
from esharp.residency.storage import has_vector_subscript


def shapes_differ(sides: list[Expr], narrow: Callable[[Subscript], Subscript]) -> Expr:
    """TRUE unless the host can safely tell. `narrow` keeps the subscripts that it can evaluate."""
    arrays = list(dict.fromkeys(each for side in sides for each in _arrays(side)))
    if not all(_is_plain(each, narrow) and each.rank == arrays[0].rank for each in arrays):
        return make.TRUE
    sizes = (
        [make.intrinsic("size", INDEX, each, make.integer(axis + 1)) for each in arrays]
        for axis in range(arrays[0].rank if arrays else 0)
    )
    return make.any_of(make.compare(x, "/=", first) for first, *others in sizes for x in others)


def _arrays(expr: Expr) -> Iterator[Expr]:
    is_elemental = isinstance(expr, Intrinsic) and family_of(expr) is Family.ELEMENTAL
    if isinstance(expr, Opaque) or (
        expr.rank and not (is_elemental or isinstance(expr, Unary | Binary))
    ):
        yield expr
    else:
        yield from (each for child in children(expr) for each in _arrays(child))


def _is_plain(array: Expr, narrow: Callable[[Subscript], Subscript]) -> bool:
    if not isinstance(array, Designator) or has_vector_subscript(array):
        return False
    subscripts = (each for part in array.parts for each in part.subscripts or ())
    is_there = not array.root.has(Attribute.OPTIONAL) and array.parts[-1].has_rank
    return is_there and all(narrow(each) == each for each in subscripts)
