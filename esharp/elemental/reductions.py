"""Lowers sum, maxloc, findloc and their kin, with DIM and MASK."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from esharp.elemental import faults, searches
from esharp.elemental.arrays import (
    Array,
    Positions,
    at_least_one,
    broadcast,
    common_extents,
    inserted,
    positions_at,
    without,
)
from esharp.elemental.builder import Builder
from esharp.elemental.dimensions import along
from esharp.ir import make
from esharp.ir.constants import integer_value, known_truth
from esharp.ir.entities import INDEX, LOGICAL, Category, Type
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Unary
from esharp.ir.indices import index, offset, product
from esharp.ir.intrinsics import LOCATIONS, argument_of
from esharp.ir.loops import Accumulate, Fold, Label, Leave, Region
from esharp.ir.queries import is_floating
from esharp.ir.walk import children, descendants
from esharp.reasons import Reason, Refusal
from esharp.records import frozen

_FOLDS = {
    "sum": Fold.SUM,
    "product": Fold.PRODUCT,
    "all": Fold.ALL,
    "any": Fold.ANY,
    "parity": Fold.PARITY,
    "iall": Fold.IAND,
    "iany": Fold.IOR,
    "iparity": Fold.IEOR,
}
IN_ORDER = "--fp strict adds and multiplies reals in order"


@frozen
class Terms:
    """What one value of a reduction is made from."""

    values: Array
    mask: Array = broadcast(make.TRUE)
    is_back: Expr = make.FALSE  # of equal elements, the last is wanted

    def each(self, b: Builder, use: Callable[[Expr, Positions], object], in_order: bool) -> None:
        def one(at: Positions) -> None:
            b.when(self.mask.at(at), lambda: use(self.values.at(at), at))

        b.loop(self.values.extents, one, in_order=in_order)

    def line(self, axis: int, through: Positions) -> Terms:
        def cut(array: Array) -> Array:
            count = [self.values.extents[axis]]
            return array.mapped(count, lambda at: inserted(through, axis, at[0]))

        return replace(self, values=cut(self.values), mask=cut(self.mask))


def reduction(b: Builder, call: Intrinsic) -> Array:
    subject, dim = call.arguments[0], argument_of(call, "dim")
    assert subject is not None
    if subject.type.category is Category.CHARACTER and call.name != "findloc":
        raise Refusal(Reason.CHARACTER, f"it takes the {call.name} of strings")
    if call.name == "dot_product":
        assert call.arguments[1] is not None
        return broadcast(dot(b, call.type, b.array(subject), b.array(call.arguments[1]), True))
    terms = _terms(b, subject, argument_of(call, "mask"))
    if back := argument_of(call, "back"):
        terms = replace(terms, is_back=b.array(back).at(()))
        if call.name != "findloc" and terms.mask.rank and not dim:
            if known_truth(back) is not False:
                b.differs_from_gfortran(f"{call.name} has BACK and a mask, but no DIM")
    if sought := argument_of(call, "value"):
        if dim and terms.mask.rank > 2:
            b.differs_from_gfortran("findloc has DIM, and a mask of more than two dimensions")
        terms = Terms(_matches(b, terms, sought), is_back=terms.is_back)
    if dim is None or subject.rank == 1:
        if call.name in ("any", "all") and not b.in_loop:
            return broadcast(_settled(b, call, subject, terms))
        result = _found(b, subject, terms) if sought else _reduced(b, call, terms)
        if call.name in LOCATIONS and not call.rank:
            result = make.convert(result, call.type)
        return _subscripts(b, call, terms, result) if call.rank else broadcast(result)

    def variant(axis: int) -> Array:
        def at(through: Positions) -> Expr:
            line = terms.line(axis, through)
            if not sought:
                return make.convert(_reduced(b, call, line), call.type)
            # Vectors go along the first axis. Across it, each lane stops at its own match.
            search = searches.in_order if axis else searches.in_any_order
            return make.convert(search(b, line.values, line.is_back), call.type)

        return Array(call.type, without(terms.values.extents, axis), at, is_costly=True)

    return along(b, dim, subject.rank, variant)


def _matches(b: Builder, terms: Terms, sought: Expr) -> Array:
    """Whether FINDLOC may give each element."""
    values, value = terms.values, b.array(sought).at(())
    if _may_not_fit(sought, values.type):
        b.differs_from_gfortran("the value that findloc seeks may not fit the type of the array")
    operator = ".eqv." if values.type.category is Category.LOGICAL else "=="
    return _selected(b, terms, lambda each: make.compare(each, operator, value))


def _selected(b: Builder, terms: Terms, test: Callable[[Expr], Expr]) -> Array:
    """Whether each element is under the mask, and passes the test."""
    like = Array(LOGICAL, terms.values.extents, terms.values.at)

    def at(positions: Positions) -> Expr:
        def passes() -> Expr:
            return test(terms.values.at(positions))

        if (is_selected := terms.mask.at(positions)) == make.TRUE:
            return passes()
        return b.choose(like, is_selected, passes, lambda: make.FALSE)

    return replace(like, at=at)


def _may_not_fit(value: Expr, of: Type) -> bool:
    """gfortran converts the value to the array's type, where the standard compares as `==` does."""
    if value.type.category is Category.INTEGER and of.category is Category.INTEGER:
        known, limit = integer_value(value), 1 << 8 * of.kind - 1
        return value.type.kind > of.kind and (known is None or not -limit <= known < limit)
    if not is_floating(value.type):
        return False
    loses_part = value.type.category is Category.COMPLEX and of.category is not Category.COMPLEX
    return loses_part or not is_floating(of) or value.type.kind > of.kind


def _found(b: Builder, subject: Expr, terms: Terms) -> Expr:
    in_order = partial(searches.in_order, b, terms.values, terms.is_back)
    if b.in_loop:
        return in_order()
    in_parallel = partial(searches.in_any_order, b, terms.values, terms.is_back)
    like = Array(INDEX, terms.values.extents, terms.values.at)
    return _in_order_if_it_may_fault(b, "findloc", subject, like, in_order, in_parallel)


def _terms(b: Builder, subject: Expr, mask: Expr | None) -> Terms:
    if mask is None or mask is subject:
        return Terms(faults.unless_empty(b, subject, subject))
    if mask.rank:
        return Terms(faults.unless_empty(b, subject, subject), b.array(mask))
    selects = b.array(mask)
    with b.wanting(selects.at(())):
        return Terms(b.array(subject), selects)


def dot(b: Builder, of: Type, left: Array, right: Array, conjugates: bool) -> Expr:
    is_logical = of.category is Category.LOGICAL

    def term(at: Positions) -> Expr:
        first = left.at(at)
        if conjugates and first.type.category is Category.COMPLEX:
            first = make.intrinsic("conjg", first.type, first)
        operands = make.convert(first, of), make.convert(right.at(at), of)
        return make.binary(".and." if is_logical else "*", *operands)

    is_costly = left.is_costly or right.is_costly
    terms = Terms(Array(of, common_extents([left, right]), term, is_costly=is_costly))
    return fold(b, Fold.ANY if is_logical else Fold.SUM, terms)


def fold(b: Builder, how: Fold, terms: Terms) -> Designator:
    of = terms.values.type
    in_order = b.is_strict and is_floating(of) and how in (Fold.SUM, Fold.PRODUCT)
    if in_order and not b.in_loop:
        b.note(Reason.STRICT_ORDER, IN_ORDER)
        terms = _computed_once(b, terms)
    total = b.variable(how.value, of, make.fold_identity(how, of))
    terms.each(b, lambda value, _: b.emit(Accumulate(total.root, how, value, in_order)), in_order)
    return total


def _reduced(b: Builder, call: Intrinsic, terms: Terms) -> Expr:
    if call.name == "all":  # as a chain of masked comparisons, each vector would wait for the last
        return make.negated(fold(b, Fold.ANY, _changed(terms, call.type, make.negated)))
    if call.name in _FOLDS:
        return fold(b, _FOLDS[call.name], terms)
    if call.name == "count":
        one, zero = make.number(1, call.type), make.number(0, call.type)
        return fold(b, Fold.SUM, _changed(terms, call.type, lambda on: make.merge(one, zero, on)))
    if call.name == "norm2":
        return _norm(b, terms)
    how = Fold.MAX if call.name.startswith("max") else Fold.MIN
    if call.name.endswith("val"):
        return _extreme(b, how, terms)
    if b.in_loop:
        return _first_extreme_in_order(b, how, terms)
    return _first_extreme(b, how, terms, may_round_apart=_may_round_apart(children(call)[0]))


def _may_round_apart(subject: Expr) -> bool:
    """Whether two kernels may give it different bits, as by fusing a product with a sum."""
    operations = [x for x in descendants(subject) if x.rank and is_floating(x.type)]
    operators = {each.operator for each in operations if isinstance(each, Binary)}
    names = {each.name for each in operations if isinstance(each, Intrinsic)}
    is_plain = all(isinstance(x, Designator | Unary | Binary | Intrinsic) for x in operations)
    if not is_plain or any(each.type.category is Category.COMPLEX for each in operations):
        return True
    return not names <= {"abs", "real", "min", "max"} or not (
        operators <= {"+", "-"} or operators <= {"*"}
    )


def _settled(b: Builder, call: Intrinsic, subject: Expr, terms: Terms) -> Expr:
    """ANY or ALL."""
    how = _FOLDS[call.name]

    def in_order() -> Expr:
        total = b.variable(how.value, call.type, make.fold_identity(how, call.type))
        end = Label("search")

        def visit(value: Expr, _: Positions) -> None:
            b.store(total, value)
            b.when(total if how is Fold.ANY else make.negated(total), lambda: b.emit(Leave(end)))

        b.emit(Region(end, b.collect(lambda: terms.each(b, visit, in_order=True))))
        return total

    in_parallel = partial(_reduced, b, call, terms)
    return _in_order_if_it_may_fault(b, call.name, subject, terms.values, in_order, in_parallel)


def _in_order_if_it_may_fault(
    b: Builder,
    name: str,
    subject: Expr,
    like: Array,
    in_order: Callable[[], Expr],
    in_parallel: Callable[[], Expr],
) -> Expr:
    """gfortran stops at the element that settles a search, so a later one cannot fault.

    `like` has the type of the result and the extents of the subject.
    """
    if stopper := faults.procedure_that_stops(b, subject):
        b.note(Reason.PARTLY_SERIAL, f"{stopper.name} may stop, so {name} keeps its order")
        return in_order()
    if not (divisors := faults.array_divisors(subject)):
        return in_parallel()
    arrays = list(map(b.array, divisors))

    def is_zero(at: Positions) -> Expr:
        return make.any_of(make.compare(x.at(at), "==", make.number(0, x.type)) for x in arrays)

    has_zero = fold(b, Fold.ANY, Terms(Array(LOGICAL, like.extents, is_zero)))
    return b.choose(like, has_zero, in_order, in_parallel)


def _changed(terms: Terms, to: Type, change: Callable[[Expr], Expr]) -> Terms:
    values = terms.values
    changed = Array(to, values.extents, lambda at: change(values.at(at)))
    return replace(terms, values=changed)


def _computed_once(b: Builder, terms: Terms) -> Terms:
    mask = b.reusable(terms.mask)
    if not terms.values.is_costly:
        return replace(terms, mask=mask)
    return replace(terms, values=_stored(b, Terms(terms.values, mask)), mask=mask)


def _stored(b: Builder, terms: Terms) -> Array:
    copy = b.temporary("terms", terms.values.type, terms.values.extents)
    terms.each(b, lambda value, at: b.store(copy.place(at), value), in_order=False)
    return copy


def _extreme(b: Builder, how: Fold, terms: Terms) -> Expr:
    of = terms.values.type
    if of.category is Category.INTEGER:
        return fold(b, how, terms)
    # Of nothing it is the largest number of the other sign; of nothing but NaN, it is NaN.
    best = b.variable(how.value, of, make.fold_identity(how, of))
    seen = b.variable("seen", LOGICAL, make.FALSE) if terms.mask.rank else None
    in_order = b.is_strict and b.in_loop

    def use(value: Expr, _: Positions) -> None:
        b.emit(Accumulate(best.root, how, value, in_order))
        if seen:
            b.emit(Accumulate(seen.root, Fold.ANY, make.TRUE))

    terms.each(b, use, in_order)
    if b.is_strict and not b.in_loop:
        b.when(
            make.compare(best, "==", make.number(0, of)), lambda: _take_first_zero(b, terms, best)
        )
    has_elements = make.compare(product(terms.values.extents).expr(), ">", make.ZERO)
    limit = make.huge(of) if how is Fold.MIN else Unary(of, 0, "-", make.huge(of))
    return make.merge(best, limit, seen or make.all_of([terms.mask.at(()), has_elements]))


def _take_first_zero(b: Builder, terms: Terms, best: Designator) -> None:
    """Zeros of both signs are equal, and gfortran keeps the first."""
    zero, one = make.number(0, best.type), make.number(1, best.type)
    first = b.variable("first", INDEX, make.fold_identity(Fold.MIN, INDEX))

    def use(term: Expr, at: Positions) -> None:
        value = b.let("term", term)
        is_negative = make.compare(make.intrinsic("sign", best.type, one, value), "<", zero)
        key = offset(at, terms.values.extents) * 2 + make.merge(make.ONE, make.ZERO, is_negative)
        accumulate = Accumulate(first.root, Fold.MIN, key.expr())
        b.when(make.compare(value, "==", zero), lambda: b.emit(accumulate))

    terms.each(b, use, in_order=False)
    is_odd = make.intrinsic("btest", LOGICAL, first, make.ZERO)
    sign = make.merge(Unary(best.type, 0, "-", one), one, is_odd)
    b.store(best, make.intrinsic("sign", best.type, zero, sign))


def _first_extreme(b: Builder, how: Fold, terms: Terms, *, may_round_apart: bool) -> Expr:
    """The number of the extreme element, or 0. It takes two passes, each in any order."""
    terms = _computed_once(b, terms)
    if may_round_apart and not terms.values.is_place:  # and then nothing would be equal
        terms = replace(terms, values=_stored(b, terms))
    best = b.variable(how.value, terms.values.type, make.fold_identity(how, terms.values.type))
    seen = b.variable("seen", LOGICAL, make.FALSE) if terms.mask.rank else None

    def use(value: Expr, _: Positions) -> None:
        b.emit(Accumulate(best.root, how, value))
        if seen:
            b.emit(Accumulate(seen.root, Fold.ANY, make.TRUE))

    terms.each(b, use, in_order=False)
    is_back = terms.is_back
    if is_back != make.FALSE and is_floating(best.type):
        # Of nothing but NaN, gfortran gives the first in spite of BACK.
        is_back = b.let("back", make.all_of([is_back, make.negated(make.is_nan(best))]))

    def is_best(value: Expr) -> Expr:
        return make.any_of([make.compare(value, "==", best), make.is_nan(best)])

    matches, found = _selected(b, terms, is_best), b.variable("found", INDEX, make.ZERO)
    b.when(seen or make.TRUE, lambda: b.store(found, searches.in_any_order(b, matches, is_back)))
    return found


def _first_extreme_in_order(b: Builder, how: Fold, terms: Terms) -> Expr:
    of = terms.values.type
    found = b.variable("found", INDEX, make.ZERO)
    best = b.variable("best", of, make.number(0, of))

    def use(term: Expr, at: Positions) -> None:
        value = b.let("term", term)
        reasons: list[Expr] = [
            make.compare(found, "==", make.ZERO),
            make.compare(value, ">" if how is Fold.MAX else "<", best),
        ]
        if terms.is_back != make.FALSE:
            reasons.append(make.all_of([terms.is_back, make.compare(value, "==", best)]))
        if is_floating(of):
            reasons.append(make.all_of([make.is_nan(best), make.negated(make.is_nan(value))]))

        def take() -> None:
            b.store(found, (offset(at, terms.values.extents) + 1).expr())
            b.store(best, value)

        b.when(make.any_of(reasons), take)

    terms.each(b, use, in_order=True)
    return found


def _subscripts(b: Builder, call: Intrinsic, terms: Terms, number: Expr) -> Array:
    """The subscripts of the element with this number; zeros for the number 0."""
    extents = [at_least_one(each) for each in terms.values.extents]
    result = b.temporary("place", call.type, [make.integer(len(extents))])
    before = b.let("before", make.intrinsic("max", INDEX, (index(number) - 1).expr(), make.ZERO))
    is_found = make.compare(number, ">", make.ZERO)
    for axis, position in enumerate(positions_at(before, extents), 1):
        b.store(result.place([make.integer(axis)]), make.merge(position, make.ZERO, is_found))
    return result


def _norm(b: Builder, terms: Terms) -> Expr:
    """Scaled by the largest element, so that no square overflows or vanishes."""
    if b.is_strict:
        raise Refusal(Reason.STRICT_ORDER, "--fp strict leaves norm2 to gfortran")
    of = terms.values.type
    terms = _computed_once(b, terms)
    largest = fold(b, Fold.MAX, _changed(terms, of, lambda x: make.intrinsic("abs", of, x)))
    is_usable = make.all_of(
        [make.compare(largest, ">", make.number(0, of)), make.compare(largest, "<=", make.huge(of))]
    )
    scale = b.let("scale", make.merge(largest, make.number(1, of), is_usable))

    def square(value: Expr) -> Expr:
        scaled = b.let("scaled", make.binary("/", value, scale))
        return make.binary("*", scaled, scaled)

    total = fold(b, Fold.SUM, _changed(terms, of, square))
    return make.binary("*", scale, make.intrinsic("sqrt", of, total))
