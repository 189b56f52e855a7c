"""Writes out in each subscript the variables that a trip has computed it from.

    k = i + (j - 1) * n
    a(k) = b(k + 1)         ->     a(i + (j - 1) * n) = b(i + (j - 1) * n + 1)

Only then can it be seen that the lanes are neighbours, and need no gather.
"""

from __future__ import annotations

from esharp.analysis.flow import mentions
from esharp.analysis.overlap import may_meet
from esharp.ir import make
from esharp.ir.entities import Category, Symbol
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic
from esharp.ir.indices import Index, index
from esharp.ir.loops import Accumulate, Append, Body, Declare, Let, Loop, Repeat, Step, Store
from esharp.ir.queries import INDIRECT, is_inquiry, scalar_symbol, subject_of
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    bodies,
    children,
    defined_in,
    own_expressions,
    symbols_in,
    targets_in,
    with_bodies,
    with_children,
    with_own_expressions,
)

_MOST_TERMS, _MOST_KNOWN = 12, 64
_SHIFTS = ("shiftr", "shifta", "ishft", "iand", "ibits")
Known = dict[Symbol, Index]


def with_plain_subscripts(body: Body) -> Body:
    forwarding = _Forwarding(body)
    if not forwarding.variables:
        return body
    result = forwarding.body(body, {})
    return _without_unread(result, forwarding.variables) if forwarding.has_changed else body


def _given_value(step: Step) -> tuple[Symbol | None, Expr | None]:
    if isinstance(step, Let):
        return step.symbol, step.value
    if isinstance(step, Accumulate):
        return step.symbol, None
    return (scalar_symbol(step.target), step.value) if isinstance(step, Store) else (None, None)


def _changed_in(body: Body) -> set[Symbol | None]:
    return {_given_value(step)[0] for step in all_steps(body)}


class _Forwarding:
    def __init__(self, body: Body) -> None:
        self._own, self.has_changed = defined_in(body), False
        self._targets = {each for each in targets_in(body) if each.root not in self._own}
        self._steady: dict[Expr, bool] = {}
        appends = tuple(step for step in all_steps(body) if isinstance(step, Append))
        given = (each for each in _changed_in(body) - _changed_in(appends) if each in self._own)
        self.variables = {
            each
            for each in given
            if each and each.type.category is Category.INTEGER and each.type.kind >= 4
        }
        # A hash overflows on purpose, and its remainder may be taken by hand.
        self._may_wrap = symbols_in(
            *(
                children(each)[0]
                for each in (all_expressions(body) if self.variables else ())
                if each.type.category is Category.INTEGER
                if (isinstance(each, Binary) and each.operator == "/")
                or (isinstance(each, Intrinsic) and each.name in _SHIFTS)
            )
        )

    def body(self, steps: Body, known: Known) -> Body:
        result: list[Step] = []
        for step in steps:
            step = self._with_subscripts(step, known)
            if bodies(step):
                at_entry = dict(known)
                _forget(known, _changed_in((step,)))
                inner = known if isinstance(step, Loop | Repeat) else at_entry
                result.append(self._with_bodies(step, inner))
                continue
            symbol, value = _given_value(step)
            formula = None
            if symbol in self.variables and value and value.type.category is Category.INTEGER:
                if value.type.kind <= symbol.type.kind:
                    formula = self._written_out(index(value), known)
            _forget(known, {symbol} if symbol in self._own else set())
            if symbol and formula and self._is_worth_knowing(symbol, formula):
                known[symbol] = formula.with_factors(lambda each: self._named(each, result))
                if len(known) > _MOST_KNOWN:
                    del known[next(iter(known))]
            result.append(step)
        return tuple(result)

    def _with_bodies(self, step: Step, known: Known) -> Step:
        return with_bodies(step, lambda inner: self.body(inner, dict(known)))

    def _is_worth_knowing(self, symbol: Symbol, formula: Index) -> bool:
        factors = list(formula.factors())
        if factors and symbol in self._may_wrap:
            return False
        if len(formula.terms) > _MOST_TERMS or symbol in symbols_in(*factors):
            return False
        # In `k = first(j) + i`, it is the `i` that matters.
        steady = list(filter(self._is_steady, factors))
        return len(steady) == len(factors) or any(
            len(each) == 1 and each[0] in steady for _, each in formula.terms
        )

    def _named(self, factor: Expr, steps: list[Step]) -> Expr:
        if self._is_steady(factor):
            return factor
        steps.append(let := Let(make.generated("start", factor.type), factor))
        self.variables.add(let.symbol)
        return make.variable(let.symbol)

    def _is_steady(self, factor: Expr) -> bool:
        """Whether it costs nothing, and changes only if one of the trip's own scalars does."""
        if factor not in self._steady:
            if subject := subject_of(factor):
                answer = not children(subject) and subject.root not in self._own
            elif not isinstance(factor, Designator) or not _is_direct(factor):
                answer = False
            else:
                is_own = factor.root in self._own
                answer = is_own or not any(may_meet(each, factor) for each in self._targets)
            self._steady[factor] = answer
        return self._steady[factor]

    @staticmethod
    def _written_out(value: Index, known: Known) -> Index:
        def formula(factor: Expr) -> Expr:
            symbol = scalar_symbol(factor)
            return known[symbol].expr() if symbol in known else factor

        return value.with_factors(formula)

    def _with_subscripts(self, step: Step, known: Known) -> Step:
        """But for those of its bodies."""
        if known.keys().isdisjoint(symbols_in(*own_expressions(step))):
            return step

        def subscript(expr: Expr) -> Expr:
            value = index(expr := rewrite(expr))
            if known.keys().isdisjoint(map(scalar_symbol, value.factors())):
                return expr
            self.has_changed = True
            return self._written_out(value, known).expr()

        def rewrite(expr: Expr) -> Expr:
            if is_inquiry(expr) or known.keys().isdisjoint(symbols_in(expr)):
                return expr
            is_element = isinstance(expr, Designator) and not expr.substring
            return with_children(expr, subscript if is_element else rewrite)

        return with_own_expressions(step, rewrite)


def _is_direct(scalar: Designator) -> bool:
    return not any(part.symbol.rank or part.symbol.has(INDIRECT) for part in scalar.parts)


def _forget(known: Known, changed: set[Symbol | None]) -> None:
    for symbol, formula in list(known.items()) if changed else ():
        if symbol in changed or not changed.isdisjoint(symbols_in(*formula.factors())):
            del known[symbol]


def _without_unread(body: Body, variables: set[Symbol]) -> Body:
    """Drops those of the variables that serve only to set one another."""
    sources: dict[Symbol | None, set[Symbol]] = {}
    for step in all_steps(body):
        symbol, value = _given_value(step)
        if symbol in variables and value:
            sources.setdefault(symbol, set()).update(symbols_in(value))
        else:
            sources.setdefault(None, set()).update(mentions(step))
    read = list(sources.pop(None, ()))
    for symbol in read:  # grows as we go
        read += sources.pop(symbol, ())
    unread = variables.difference(read)

    def kept(steps: Body) -> Body:
        subjects = (x.symbol if isinstance(x, Declare) else _given_value(x)[0] for x in steps)
        pairs = zip(steps, subjects, strict=True)
        return tuple(with_bodies(step, kept) for step, symbol in pairs if symbol not in unread)

    return kept(body)
