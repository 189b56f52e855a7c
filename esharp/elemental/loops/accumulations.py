"""Recognises accumulations, after undoing what inlining and array syntax have made of them.

    each k = 1, 2                          total%v(1) = total%v(1) + pair%v(1)
      $sum%v(k) = total%v(k) + pair%v(k)   total%v(2) = total%v(2) + pair%v(2)
    each k = 1, 2
      total%v(k) = $sum%v(k)

`exposed` turns the steps on the left into those on the right, and `terms_of` then reads each.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import islice

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.overlap import may_alias, may_meet
from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import Category
from esharp.ir.expressions import Binary, Designator, Expr, Unary
from esharp.ir.indices import index, lower_bound, narrowed, trip_count
from esharp.ir.loops import Body, Declare, Fold, Let, Loop, Region, Step, Store
from esharp.ir.queries import complex_holder, is_floating, is_simple_type
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    defined_in,
    descendants,
    renamed,
    replaced_in,
    with_bodies,
)

Term = tuple[Fold, Expr]

_FOLDS = {"+": Fold.SUM, "-": Fold.SUM, "*": Fold.PRODUCT, ".or.": Fold.ANY, ".and.": Fold.ALL}
_FEW_TRIPS, _MOST_UNROLLED = 9, 100  # the second counts steps
_FARTHEST_COPY = 64  # steps


def terms_of(step: Step) -> list[Term] | None:
    """What a store folds into its target, in order. `s = s + a - b` adds `a`, and then `-b`."""
    if not isinstance(step, Store) or not is_simple_type(step.target.type):
        return None
    target, value, terms = step.target, step.value, list[Term]()
    while not _is(target, value):
        if isinstance(value, Unary) and value.operator == "()":
            value = value.operand
            continue
        if not isinstance(value, Binary) or value.operator not in _FOLDS:
            return None
        is_left = any(_is(target, each) for each in descendants(value.left))
        if value.type != target.type or (value.operator == "-" and not is_left):
            return None
        term = value.right if is_left else value.left
        # gfortran does not make the other operand complex first, which would change its zeros.
        if target.type.category is Category.COMPLEX is not term.type.category:
            return None
        term = make.convert(term, target.type)
        term = Unary(term.type, 0, "-", term) if value.operator == "-" else term
        terms.insert(0, (_FOLDS[value.operator], term))
        value = value.left if is_left else value.right
    return terms or None


def _is(place: Designator, expr: Expr) -> bool:
    if not isinstance(expr, Designator) or expr.root is not place.root:
        return False
    return identity_of(expr) == identity_of(place)


def idle_term(fold: Fold, total: Expr, idle_zero: Expr) -> Expr | None:
    """A term that changes no bit of any total."""
    of = total.type
    if not is_floating(of):
        return make.fold_identity(fold, of)
    part = replace(of, category=Category.REAL)
    zero = make.convert(idle_zero, part)
    if fold is Fold.PRODUCT:  # by way of that zero, so that the host tests whether there is one
        return make.binary("+", make.number(1, of), zero) if of == part else None
    return zero if of == part else make.intrinsic("cmplx", of, zero, zero)


def are_apart(first: Designator, second: Designator) -> bool:
    """Whether their names or their constant subscripts differ. Other aliases are tested for."""
    if not may_meet(first, second):
        return True
    ours, theirs = fixed_position(first), fixed_position(second)
    if may_alias(first, second) or ours is None or theirs is None:
        return False
    return len(first.parts) == len(second.parts) and ours != theirs


def fixed_position(place: Designator) -> tuple[int, ...] | None:
    """Its subscripts, if they are constants, and no other constants can reach its storage."""
    if place.rank or place.substring or not is_simple_type(place.type):
        return None
    found = []
    ranked = [n for n, part in enumerate(place.parts) if part.subscripts]
    for n in ranked:
        whole = make.whole(place.parts[: n + 1])
        shape = constant_shape(whole)
        for axis, each in enumerate(place.parts[n].subscripts or ()):
            if not isinstance(each, Expr) or (value := index(each).constant) is None:
                return None
            if len(ranked) > 1 or axis < whole.rank - 1:
                before = (index(value) - lower_bound(whole, axis)).constant
                if shape is None or before is None or not 0 <= before < shape[axis]:
                    return None
            found.append(value)
    return tuple(found)


def identity_of(place: Designator) -> object:
    """Equal for two places that differ only in how their constant subscripts are written."""
    position = fixed_position(place)
    return place if position is None else (*(part.symbol for part in place.parts), position)


def exposed(body: Body, is_of_interest: Callable[[Step], bool]) -> Body:
    """The same work, with the short loops of interest unrolled. Each step is a new object."""
    body = _unrolled(body, is_of_interest)
    places = [each for each in all_expressions(body) if isinstance(each, Designator)]
    places += (make.variable(each.symbol) for each in all_steps(body) if isinstance(each, Let))
    own = defined_in(body)
    own -= {
        x.root for x in places if x.root in own and (fixed_position(x) is None or complex_holder(x))
    }
    counts = Counter(identity_of(each) for each in places if each.root in own)
    once = {each for each in places if each.root in own and counts[identity_of(each)] == 2}
    return _forwarded(body, once)


def _unrolled(body: Body, is_of_interest: Callable[[Step], bool]) -> Body:
    result: list[Step] = []
    for old in body:
        step = with_bodies(old, lambda inner: _unrolled(inner, is_of_interest))
        if isinstance(step, Loop) and is_of_interest(old) and (trips := _few_trips(step)):
            for trip in range(trips):
                value = narrowed(index(step.step) * trip + step.start, step.variable.type)
                steps = replaced_in(step.body, {make.variable(step.variable): value})
                result += _with_new_variables(steps)
        elif isinstance(step, Region):  # what comes before its first Leave need not be inside
            count = next((n for n, x in enumerate(step.body) if escaping_leaves((x,))), 0)
            result += *step.body[:count], replace(step, body=step.body[count:])
        else:
            result.append(step)
    return tuple(result)


def _few_trips(loop: Loop) -> int:
    if integer_value(loop.step) is None or index(loop.start).constant is None:
        return 0
    trips = index(trip_count(loop.start, loop.stop, loop.step)).constant or 0
    steps = list(islice(all_steps(loop.body), _MOST_UNROLLED + 1))
    if trips > _FEW_TRIPS or trips * len(steps) > _MOST_UNROLLED:
        return 0
    is_plain = not any(isinstance(x, Declare) and (x.symbol.rank or x.symbol.length) for x in steps)
    return trips if is_plain and not any(isinstance(x, Region | Loop) for x in steps) else 0


def _with_new_variables(body: Body) -> Body:
    return renamed(body, {x: make.generated(x.name, x.type) for x in defined_in(body)})


def _forwarded(body: Body, once: Collection[Designator]) -> Body:
    """`t = s + e` and then `s = t` become one store, where `t` has no other use."""
    steps: list[Step | None] = []
    givers: dict[Expr, int] = {}
    for old in body:
        step = replace(with_bodies(old, lambda inner: _forwarded(inner, once)))
        if isinstance(step, Store | Let) and (at := givers.get(step.value)) is not None:
            giver, between = steps[at], filter(None, steps[at + 1 :])
            assert isinstance(giver, Store | Let)
            if len(steps) - at <= _FARTHEST_COPY and giver.value.type == step.value.type:
                if _keep_value(giver.value, between):
                    steps[at], step = None, replace(step, value=giver.value)
        if isinstance(step, Store | Let):
            target = step.target if isinstance(step, Store) else make.variable(step.symbol)
            if target in once and isinstance(step.value, Binary):
                givers[target] = len(steps)
        elif not isinstance(step, Declare):
            givers = {}
        steps.append(step)
    return tuple(filter(None, steps))


def _keep_value(value: Expr, steps: Iterable[Step]) -> bool:
    places = [each for each in descendants(value) if isinstance(each, Designator)]
    targets = (each.target for each in steps if isinstance(each, Store))
    return all(are_apart(target, place) for target in targets for place in places)
