"""Finds the loops that are best printed as plain C loops, for gcc to give lanes or to call memmove.

Our vectors have one number of lanes for all types, so bytes fill a quarter of a register at most.
They hold no strings, and take structures apart. Such work goes to gcc, unless it has arithmetic on
reals: gcc might round its vector loop and its last few elements differently. Simple work on complex
numbers goes too, but in strips that put each element in the same place, wherever a chunk starts.
"""

from __future__ import annotations

from collections.abc import Iterator

from esharp.analysis.searches import sought_by
from esharp.elemental.arrays import whole_array
from esharp.ir import make
from esharp.ir.constants import is_costly_power
from esharp.ir.entities import Attribute, Category
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Unary
from esharp.ir.layouts import layout_of
from esharp.ir.loops import Accumulate, Body, Declare, Let, Loop, Step, Store, When
from esharp.ir.members import member
from esharp.ir.queries import INDIRECT, divisor_of, is_floating
from esharp.ir.strings import fixed_length, is_string
from esharp.ir.walk import accumulated_outside, all_steps, children, own_expressions, with_bodies
from esharp.partition.cost import operations_of

# gcc has no vector code for these, where we do.
_OUR_OWN = {"wrap", "quotient", "remainder", "leadz", "trailz", "popcnt", "poppar", "nint"}
_OUR_OWN |= {"floor", "ceiling", "ishftc", "dshiftl", "dshiftr"}


def is_better_plain(body: Body) -> bool:
    steps = list(all_steps(with_whole_copies(body)))
    if not all(isinstance(each, Let | Declare | Store | Accumulate | When) for each in steps):
        return False
    if any(isinstance(each, Declare) and each.symbol.rank for each in steps):
        return False
    folds = accumulated_outside(body)
    if any(is_floating(each.symbol.type) for each in folds):
        return False
    if not all(map(_is_plain, operations_of(body))):
        return False
    elements = list(_elements(body))
    if any(is_string(each) or each.type.kind <= 2 for each in elements):
        return True
    if any(isinstance(each, Store) and each.target.type.derived for each in steps):
        return not any(isinstance(each, When) for each in steps)
    # gcc fills a narrow total's register from two wide ones.
    is_narrow = bool(folds) and all(each.symbol.type.kind < 8 for each in folds)
    return is_narrow and not sought_by(body) and any(x.type.kind == 8 for x in elements)


def is_pairwise(body: Body) -> bool:
    """Whether it does so little with complex numbers that they are best left as pairs in memory."""
    if len(body) != 1 or not isinstance(body[0], Store):
        return False
    nodes = [each for each in operations_of(body) if is_floating(each.type)]
    names = [x.operator for x in nodes if isinstance(x, Binary | Unary)]
    names += [x.name for x in nodes if isinstance(x, Intrinsic)]
    is_simple = set(names) <= {"+", "-", "*", "conjg", "cmplx"} and names.count("*") <= 1
    return is_simple and all(x.type.category is Category.COMPLEX for x in _elements(body))


def rounds(body: Body) -> bool:
    return any(isinstance(each, Binary) and is_floating(each.type) for each in operations_of(body))


def widest_element(body: Body) -> int:
    """In bytes."""
    elements = _elements(with_whole_copies(body))
    sizes = (fixed_length(x) if is_string(x) else layout_of(x.type).size for x in elements)
    return max(filter(None, sizes), default=1)


def _elements(body: Body) -> Iterator[Designator]:
    return (x for x in operations_of(body) if isinstance(x, Designator) and children(x))


def _is_plain(expr: Expr) -> bool:
    if isinstance(expr, Binary):
        return not (is_floating(expr.type) or is_costly_power(expr) or divisor_of(expr))
    if not isinstance(expr, Intrinsic):
        return True
    if is_floating(expr.type):
        return expr.name in ("merge", "real") and expr.type.category is Category.REAL
    return expr.name not in _OUR_OWN and not divisor_of(expr)


def with_whole_copies(body: Body) -> Body:
    """One Store for those that copy each component of an array's element, as lowering left them."""
    steps: list[Step] = []
    while body:
        for target, source in _holders(body[0]):
            if (rest := _after_copy(body, target, source)) is not None:
                steps.append(Store(target, source))
                body = rest
                break
        else:
            steps.append(with_bodies(body[0], with_whole_copies))
            body = body[1:]
    return tuple(steps)


def _holders(step: Step) -> Iterator[tuple[Designator, Designator]]:
    """The two elements whose copy this step may begin."""
    while isinstance(step, Loop) and step.body:
        step = step.body[0]
    if isinstance(step, Store) and isinstance(step.value, Designator):
        for target in _elements_around(step.target):
            yield from ((target, x) for x in _elements_around(step.value) if x.type == target.type)


def _elements_around(place: Designator) -> Iterator[Designator]:
    for count, part in enumerate(place.parts[:-1], 1):
        if part.subscripts and not part.symbol.has(Attribute.POLYMORPHIC | Attribute.VIEW):
            yield make.designator(place.parts[:count])


def _after_copy(body: Body, target: Designator, source: Designator) -> Body | None:
    """The steps that follow, if these begin by copying all of the source."""
    first = body[0] if body else None
    if target.rank:
        array, counters = whole_array(target), list[Expr]()
        inner = body[:1]
        for extent in reversed(array.extents):
            if len(inner) != 1 or not isinstance(loop := inner[0], Loop):
                return None
            if own_expressions(loop) != (make.ONE, extent, make.ONE):
                return None
            inner, counters = loop.body, [make.variable(loop.variable), *counters]
        elements = array.place(counters), whole_array(source).place(counters)
        return body[1:] if _after_copy(inner, *elements) == () else None
    if (derived := target.type.derived) is None:
        is_copy = isinstance(first, Store) and (first.target, first.value) == (target, source)
        return body[1:] if is_copy else None
    for part in derived.components:
        rest = _after_copy(body, member(target, derived, part), member(source, derived, part))
        if rest is None or part.has(INDIRECT):
            return None
        body = rest
    return body
