"""Regroups a fold that has no companions: the loop accumulates a total, which then joins the place.

    loop                                    $total = 0
      k = k + a(i)                ->        loop:  $total sum= a(i)
                                            if $total /= 0:  k = k + $total

The place is touched only if the loop would change it, so it may be absent or out of bounds else.

A total of reals passes over NaN, and may be either of two equal zeros. So that the result is still
the loop's, a total can watch for such *doubts*, and can rank its zeros by their order in the loop.
"""

from __future__ import annotations

from collections.abc import Mapping

from esharp.elemental.builder import Builder
from esharp.elemental.loops.folds.rules import Update, may_be_minus_zero
from esharp.elemental.loops.folds.search import Found, Search
from esharp.ir import make
from esharp.ir.entities import INDEX, LOGICAL, Category, Type
from esharp.ir.expressions import Designator, Expr, Unary
from esharp.ir.indices import Index, index, offset, trip_count
from esharp.ir.loops import Accumulate, Body, Fold, Loop, ParallelLoop, Repeat, Step, Store, When
from esharp.ir.walk import bodies, own_expressions

Ranks = Mapping[Step, Index]  # for each update, how many trips of its loops come before


def minds_nan(found: Found) -> bool:
    return found.rule.takes_unordered or found.rule.is_intrinsic


def minds_zeros(found: Found) -> bool:
    is_real = found.rule.is_extreme and found.total.type.category is Category.REAL
    return is_real and any(map(may_be_minus_zero, found.terms))


class Total:
    def __init__(
        self, b: Builder, search: Search, found: Found, *, doubts: bool, ranks: Ranks | None = None
    ) -> None:
        """Emits its variables."""
        self._b, self._found, self._rule = b, found, found.rule
        self._place = search.place_outside(found.total)
        of = LOGICAL if self._rule.flag else self._place.type
        self._total = self._variable(self._place.parts[-1].symbol.name, self._rule.fold, of)
        self._has_nan = self._has_minus_zero = self._first_zero = None
        if found.rule.takes_unordered or (doubts and minds_nan(found)):
            self._has_nan = self._variable("has_nan", Fold.ANY, LOGICAL)
        if doubts and minds_zeros(found):
            self._has_minus_zero = self._variable("has_minus_zero", Fold.ANY, LOGICAL)
        elif ranks and minds_zeros(found):
            self._first_zero = self._variable("first_zero", Fold.MIN, INDEX)
        self._ranks = ranks or {}

    def _variable(self, name: str, fold: Fold, of: Type) -> Designator:
        return self._b.variable(name, of, make.fold_identity(fold, of))

    def updates(self) -> dict[Step, Body]:
        steps: dict[Step, Body] = {}
        earlier = 0
        for each in self._found.updates:
            steps[each.step] = self._update(each, earlier)
            earlier += len(each.terms)
        return steps

    def _update(self, update: Update, earlier: int) -> Body:
        def offer_all() -> None:
            for number, term in enumerate(update.terms, earlier):
                self._offer(update, term, number)

        return self._b.collect(lambda: self._b.when(make.all_of(update.guards), offer_all))

    def _offer(self, update: Update, term: Expr, number: int) -> None:
        b = self._b
        if self._has_nan or self._has_minus_zero or self._first_zero:
            term = b.let("term", term)
        b.emit(Accumulate(self._total.root, self._rule.fold, term, origin=update.step.origin))
        if self._has_nan:
            b.emit(Accumulate(self._has_nan.root, Fold.ANY, make.is_nan(term)))
        if self._has_minus_zero:
            b.emit(Accumulate(self._has_minus_zero.root, Fold.ANY, _is_minus_zero(term)))
        if self._first_zero:  # the sign is the lowest bit of the key
            rank = self._ranks[update.step] * len(self._found.terms) + number
            sign = make.merge(make.ONE, make.ZERO, _has_minus_sign(term))
            key = (rank * (-2 if self._rule.takes_equal else 2) + sign).expr()
            offer = Accumulate(self._first_zero.root, Fold.MIN, key)
            b.emit(When(_is_zero(term), (offer,), is_rare=True))

    def doubts(self) -> list[Expr]:
        """If any holds after the loop, its terms must be taken in order after all."""
        found: list[Expr] = [self._has_nan] if self._has_nan else []
        if self._has_minus_zero:
            found.append(make.all_of([self._has_minus_zero, _is_zero(self._total)]))
        return found

    def stores(self) -> Step:
        rule, place, total = self._rule, self._place, self._total
        none = make.fold_identity(rule.fold, total.type)
        if rule.flag:
            return When(total, (Store(place, rule.flag),))
        if total.type.category is Category.LOGICAL:
            store = Store(place, make.folded(rule.fold, place, total))
            return When(make.negated(total) if rule.fold is Fold.ALL else total, (store,))
        if not rule.is_extreme:
            store = Store(place, make.folded(rule.fold, place, total))
            return When(make.compare(total, "/=", none), (store,))
        steps: Body = (When(rule.takes(total, place), (Store(place, total),)),)
        if total.type.category is Category.INTEGER:
            return When(make.compare(total, "/=", none), steps)
        if self._first_zero:
            zero = make.number(0, total.type)
            is_odd = make.intrinsic("btest", LOGICAL, self._first_zero, make.ZERO)
            one = make.number(1, total.type)
            sign = make.merge(Unary(total.type, 0, "-", one), one, is_odd)
            signed = Store(total, make.intrinsic("sign", total.type, zero, sign))
            steps = (When(_is_zero(total), (signed,)), *steps)
        has_terms = [make.compare(total, "==", total), *filter(None, [self._has_nan])]
        return When(make.any_of(has_terms), steps)


def _is_zero(value: Expr) -> Expr:
    return make.compare(value, "==", make.number(0, value.type))


def _is_minus_zero(value: Expr) -> Expr:
    if value.type.kind > 8:
        return make.all_of([_is_zero(value), _has_minus_sign(value)])
    of = Type(Category.INTEGER, value.type.kind)
    bits = make.intrinsic("transfer", of, value, make.number(1, of), None)
    return make.compare(bits, "==", make.fold_identity(Fold.MAX, of))


def _has_minus_sign(value: Expr) -> Expr:
    sign = make.intrinsic("sign", value.type, make.number(1, value.type), value)
    return make.compare(sign, "<", make.number(0, value.type))


def loops_around(body: Body, found: Found) -> set[tuple[Loop | Repeat, ...]]:
    """The nests in which its updates stand, each from the innermost loop outwards."""
    wanted = {each.step for each in found.updates}

    def nests(steps: Body, around: tuple[Loop | Repeat, ...]) -> set[tuple[Loop | Repeat, ...]]:
        seen = set() if wanted.isdisjoint(steps) else {around}
        for step in steps:
            for inner in bodies(step):
                seen |= nests(inner, (step, *around) if isinstance(step, Loop | Repeat) else around)
        return seen

    return nests(body, ())


def ranks_of(search: Search, found: Found) -> Ranks | None:
    """None unless all the updates stand in one rectangular nest."""
    loop = search.loop
    (nest, *others) = loops_around(loop.body, found)
    if others or not isinstance(loop, ParallelLoop):
        return None
    positions: list[Index] = []
    counts: list[Expr] = []
    for each in nest:
        if isinstance(each, Repeat) or not all(map(search.is_invariant, own_expressions(each))):
            return None
        if (stride := index(each.step).constant) is None or stride == 0:
            return None
        # With a longer stride the ranks have gaps, which do no harm.
        sign = 1 if stride > 0 else -1
        positions.append((index(make.variable(each.variable)) - each.start) * sign + 1)
        counts.append(trip_count(each.start, each.stop, sign))
    rank = offset([*positions, *map(make.variable, loop.indices)], [*counts, *loop.extents])
    return {each.step: rank for each in found.updates}
