"""The tests of whether a variable exists: it may be an absent argument, or have no storage.

For `t%cells(i)%u`, where `t` is optional and both components are allocatable, they are
`present(t)`, `allocated(t%cells)` and `allocated(t%cells(i)%u)`. Each may be evaluated only if
those before it hold.
"""

from __future__ import annotations

from collections.abc import Iterator

from esharp.ir import make
from esharp.ir.entities import INDEX, LOGICAL, Attribute
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import extent, index, lower_bound
from esharp.ir.queries import INDIRECT


def has_storage(whole: Designator) -> Expr:
    """Of a pointer or an allocatable."""
    name = "associated" if whole.parts[-1].symbol.has(Attribute.POINTER) else "allocated"
    return make.intrinsic(name, LOGICAL, whole)


def existence_tests(
    place: Designator, *, is_read: bool = True, tests_subscripts: bool = False
) -> Iterator[Expr]:
    """Unless it `is_read`, the last pointer on the way needs no storage, only its descriptor.

    `tests_subscripts`: also whether the elements exist that hold a later pointer.
    """
    if place.root.has(Attribute.OPTIONAL):
        yield make.intrinsic("present", LOGICAL, make.variable(place.root))
    indirect = [n for n, part in enumerate(place.parts) if part.symbol.has(INDIRECT)]
    for n in indirect if is_read else indirect[:-1]:
        yield has_storage(whole := make.whole(place.parts[: n + 1]))
        for axis, subscript in enumerate(place.parts[n].subscripts or ()):
            if tests_subscripts and n < indirect[-1] and isinstance(subscript, Expr):
                before = (index(subscript) - lower_bound(whole, axis)).expr()
                size = make.convert(extent(whole, axis), INDEX)
                ends = make.compare(before, ">=", make.ZERO), make.compare(before, "<", size)
                yield make.all_of(ends)
