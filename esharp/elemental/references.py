"""Lowers a variable, an element or a section to places."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from esharp.analysis.overlap import may_touch
from esharp.elemental.arrays import Array, Positions, length_of, whole_array
from esharp.elemental.builder import Builder, Unbound
from esharp.ir import make
from esharp.ir.entities import INDEX, LOGICAL, Attribute, Shape, Symbol, Type
from esharp.ir.expressions import Designator, Expr, Literal, Part, Triplet
from esharp.ir.indices import index, lower_bound, trip_count
from esharp.ir.members import as_type, joined
from esharp.ir.queries import INDIRECT, complex_holder, is_whole_array, variable_in
from esharp.reasons import Reason, Refusal

Subscripts = Sequence[Expr | Triplet]


def element(b: Builder, source: Designator, *, pinned: bool = False) -> Expr:
    """A scalar, or a whole array as it stands. `pinned`: it stays the same place."""

    def subscript(expr: Expr) -> Expr:
        value = b.scalar(expr)
        return b.hold(value, "at", pinned=True) if pinned else value

    if holder := complex_holder(source):
        return _part_of(element(b, holder, pinned=pinned), source)
    first, *rest = (_lowered(part, subscript) for part in source.parts)
    root = _root(b, source)
    if isinstance(root, Array):
        if first.subscripts is None:
            raise Refusal(Reason.UNSUPPORTED, f"{source.root.name} is used as a whole")
        pairs = zip(_scalars(first.subscripts), root.lowers, strict=True)
        root = root.at([(index(each) - lower + 1).expr() for each, lower in pairs])
        if not isinstance(root, Designator):
            return root  # of an array that an inlined function computes
    elif not isinstance(root, Designator):
        return root
    elif first.subscripts is not None:
        root = make.element(root, _scalars(first.subscripts))
    substring = _substring(source, subscript) or root.substring
    place = joined(root, source.root.type.derived, rest)
    return replace(place, type=_type_of(place, source), rank=source.rank, substring=substring)


def _type_of(place: Designator, source: Designator) -> Type:
    """A CLASS dummy may stand for an object of an extension."""
    return place.type if source.type.derived else source.type


def section(
    b: Builder, source: Designator, *, pinned: bool = False, is_target: bool = False
) -> Array:
    def subscript(expr: Expr) -> Expr:
        return b.hold(b.scalar(expr), "at", pinned=pinned)

    ranked = next(n for n, part in enumerate(source.parts) if part.has_rank)
    whole = _whole(b, source, ranked, pinned)
    if is_whole_array(source):
        return whole

    def vector(expr: Expr) -> Array:
        values = b.array(expr)
        # A store must not change the subscripts of the stores that follow it.
        is_unsafe = is_target and may_touch(source, [expr], b.graph)
        return b.materialised(values, "subscripts") if is_unsafe else values

    subscripts = source.parts[ranked].subscripts
    chosen = whole if subscripts is None else _cut(whole, subscripts, subscript, vector)
    rest = tuple(_lowered(part, subscript) for part in source.parts[ranked + 1 :])
    substring = _substring(source, subscript)

    def extended(place: Designator) -> Designator:
        place = joined(place, source.parts[ranked].symbol.type.derived, rest)
        return replace(place, type=_type_of(place, source), substring=substring)

    def at(positions: Positions) -> Expr:
        value = chosen.at(positions)
        if isinstance(value, Designator):
            return extended(value)
        return _part_of(value, source) if complex_holder(source) else value

    stored = extended(chosen.stored) if isinstance(chosen.stored, Designator) else None
    sample = stored or (extended(whole.stored) if isinstance(whole.stored, Designator) else None)
    return Array(
        source.type,
        chosen.extents,
        at,
        length=sample and length_of(sample),
        stored=stored,
        is_place=chosen.is_place,
        has_no_gaps=chosen.has_no_gaps and not rest and not substring,
        is_costly=chosen.is_costly,
    )


def _part_of(number: Expr, source: Designator) -> Expr:
    """The part of a complex number that `source` ends in. The number may be no variable."""
    part = source.parts[-1].symbol
    if isinstance(number, Designator) and not number.root.has(Attribute.PARAMETER):
        return make.component(number, part)
    return make.intrinsic("real" if part.name == "re" else "aimag", part.type, number)


def _root(b: Builder, source: Designator) -> Expr | Array:
    symbol = source.root
    if any(part.symbol.has(Attribute.VOLATILE) for part in source.parts):
        raise Refusal(Reason.VOLATILE, f"{symbol.name} is volatile")
    if symbol in b.handles:
        if isinstance(storage := b.handles[symbol], Unbound):
            reason = Reason.POINTER if symbol.has(Attribute.POINTER) else Reason.ALLOCATABLE
            raise Refusal(reason, f"what {symbol.name} refers to is not known where it is used")
        return as_declared(storage, symbol)
    if symbol in b.names:
        bound = b.names[symbol]
        if bound is None:
            raise Refusal(Reason.UNSUPPORTED, f"{symbol.name} is used where it is absent")
        return as_declared(bound, symbol)
    root = Designator(symbol.type, symbol.rank, (Part(symbol, None, source.parts[0].spelling),))
    if symbol.has(Attribute.OPTIONAL):
        b.conditions[make.intrinsic("present", LOGICAL, root)] = None
    return root


def as_declared(bound: Expr | Array, name: Symbol) -> Expr | Array:
    """A name that is not polymorphic hides the dynamic type of the object that it stands for."""
    derived = name.type.derived
    if derived is None or name.has(Attribute.POLYMORPHIC):
        return bound

    def exact(value: Expr) -> Expr:
        return as_type(value, derived) if isinstance(value, Designator) else value

    if not isinstance(bound, Array):
        return exact(bound)
    stored = bound.stored if bound.stored and exact(bound.stored) == bound.stored else None
    return replace(bound, type=name.type, at=lambda at: exact(bound.at(at)), stored=stored)


def _whole(b: Builder, source: Designator, ranked: int, pinned: bool) -> Array:
    root = _root(b, source)
    if ranked == 0 and isinstance(root, Array):
        return root
    if ranked == 0 and isinstance(root, Designator) and _is_class_dummy(root.root):
        _require_true_elements(b, make.variable(root.root))
    path = make.whole(source.parts[: ranked + 1])
    has_subscripts = any(part.subscripts for part in path.parts)
    whole = element(b, path, pinned=pinned or has_subscripts)
    assert isinstance(whole, Designator)
    return whole_array(whole)


def _is_class_dummy(symbol: Symbol) -> bool:
    is_dummy = symbol.has(Attribute.DUMMY) and not symbol.has(INDIRECT)
    return is_dummy and symbol.rank > 0 and symbol.has(Attribute.POLYMORPHIC)


def _require_true_elements(b: Builder, whole: Designator) -> None:
    """gfortran 16 counts the elements of a CLASS dummy from the lower bounds of its argument.

    It gets sections right, so the host compares the first element with a section that holds it.
    """
    if not b.outlook.can_test:
        message = f"it cannot test here how gfortran finds the elements of {whole.root.name}"
        raise Refusal(Reason.OBJECT_ORIENTED, message)
    lowers = [lower_bound(whole, axis) for axis in range(whole.rank)]
    corner = replace(whole, parts=(Part(whole.root, tuple(Triplet(x, x) for x in lowers)),))
    places = (corner, make.element(whole, lowers))
    ours, theirs = (make.intrinsic("address", INDEX, each) for each in places)
    b.conditions[make.intrinsic("all", LOGICAL, make.compare(ours, "==", theirs), None)] = None


def _cut(
    whole: Array,
    subscripts: Subscripts,
    scalar: Callable[[Expr], Expr],
    vector: Callable[[Expr], Array],
) -> Array:
    extents: list[Expr] = []
    written: list[Expr | Triplet] = []
    axes: list[Array] = []  # the subscripts along each dimension
    for axis, each in enumerate(subscripts):
        if isinstance(each, Triplet):
            each = _triplet(each, scalar)
            axes.append(_progression(whole, axis, each))
        elif each.rank:
            axes.append(vector(each))
        else:
            each = scalar(each)
            axes.append(_progression(whole, axis, each))
        extents += axes[-1].extents
        written.append(each)

    def source(positions: Positions) -> Positions:
        remaining = iter(positions)
        found = (each.at([next(remaining)] if each.rank else []) for each in axes)
        return [(index(s) - lower + 1).expr() for s, lower in zip(found, whole.lowers, strict=True)]

    result = whole.mapped(extents, source)
    if any(isinstance(each, Expr) and each.rank for each in subscripts):
        return replace(result, is_place=False)
    result = replace(result, has_no_gaps=whole.has_no_gaps and _takes_whole_columns(written))
    if isinstance(whole.stored, Designator) and is_whole_array(whole.stored):
        *before, last = whole.stored.parts
        parts = (*before, replace(last, subscripts=tuple(written)))
        return replace(result, stored=Designator(whole.type, len(extents), parts))
    return result


def _takes_whole_columns(subscripts: Subscripts) -> bool:
    """As in `a(:, :, 2:5, k)`."""
    count = sum(isinstance(each, Triplet) for each in subscripts)
    *whole, last = subscripts[:count] or [Triplet()]
    is_run = isinstance(last, Triplet) and last.stride is None
    return is_run and all(each == Triplet() for each in whole)


def _progression(whole: Array, axis: int, subscript: Expr | Triplet) -> Array:
    if isinstance(subscript, Expr):
        return Array(INDEX, (), lambda _: subscript)
    lower, size = whole.lowers[axis], whole.extents[axis]
    first, stride = subscript.lower or lower, subscript.stride or make.ONE
    count = trip_count(first, subscript.upper or index(lower) + size - 1, stride)
    if subscript == Triplet():
        count = size
    elif not (subscript.lower and subscript.upper) and _may_hide_bounds(whole, axis):
        count = make.intrinsic("min", INDEX, count, size)
    return Array(INDEX, (count,), lambda at: ((index(at[0]) - 1) * stride + first).expr())


def _may_hide_bounds(whole: Array, axis: int) -> bool:
    """LBOUND says 1 of an empty dimension, whatever its bounds are."""
    stored = whole.stored
    if isinstance(stored, Designator) and stored.parts[-1].symbol.shape is Shape.ASSUMED_SIZE:
        if axis == whole.rank - 1:
            return False
    return not isinstance(whole.lowers[axis], Literal)


def may_be_misplaced(matrix: Expr) -> bool:
    """gfortran gives C a wrong start for `transpose(a%x)`, or a section of a pointer at `a%x`.

    To pass `a%x` itself, it may move the start of `a` for good.
    """
    place = variable_in(matrix)
    if not isinstance(place, Designator):
        return False
    *before, last = place.parts
    is_section = last.subscripts and last.symbol.has(Attribute.POINTER | Attribute.ALIAS)
    return bool(is_section) or any(part.has_rank for part in before)


def _scalars(subscripts: Subscripts) -> list[Expr]:
    return [each for each in subscripts if isinstance(each, Expr)]


def _lowered(part: Part, scalar: Callable[[Expr], Expr]) -> Part:
    if part.subscripts is None:
        return part
    return replace(part, subscripts=tuple(map(scalar, _scalars(part.subscripts))))


def _triplet(triplet: Triplet, scalar: Callable[[Expr], Expr]) -> Triplet:
    bounds = (triplet.lower, triplet.upper, triplet.stride)
    return Triplet(*(each and scalar(each) for each in bounds))


def _substring(source: Designator, scalar: Callable[[Expr], Expr]) -> Triplet | None:
    return source.substring and _triplet(source.substring, scalar)
