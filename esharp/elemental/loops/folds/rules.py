"""Recognises a step that folds terms into a place, and tells by which rule.

    k = k + a(i) - 1                        a sum, with the terms a(i) and -1
    found = .true.                          a flag
    m = max(m, x)                           a maximum
    when x > m:  m = x;  at = i             a maximum, with the companion `at`
    when a(i) > a(p):  p = i                the same, where the maximum itself has no variable

Whether the loop uses the place in any other way is for `search.py` to say.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

from esharp.ir import make
from esharp.ir.entities import Category, Type
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Unary
from esharp.ir.indices import same
from esharp.ir.loops import Body, Fold, Let, Step, Store, When
from esharp.ir.queries import is_constant, is_floating, is_simple_type
from esharp.ir.walk import children, descendants, has_at_most, replaced, with_children
from esharp.records import frozen

_OPERATORS = {
    "+": Fold.SUM,
    "-": Fold.SUM,
    "*": Fold.PRODUCT,
    ".and.": Fold.ALL,
    ".or.": Fold.ANY,
    ".neqv.": Fold.PARITY,
    ".eqv.": Fold.PARITY,
    **{each.value: each for each in (Fold.MIN, Fold.MAX, Fold.IAND, Fold.IOR, Fold.IEOR)},
}
_MOST_NODES = 30  # of a value that takes its name's place
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


@frozen
class Rule:
    fold: Fold
    flag: Expr | None = None  # the constant that each update stores
    # For an extreme:
    takes_equal: bool = False  # the last of equals wins
    takes_unordered: bool = False  # a NaN replaces it, and whatever comes next replaces the NaN
    is_intrinsic: bool = False  # MAX or MIN of reals, where gfortran's optimiser settles those two

    @property
    def is_extreme(self) -> bool:
        return self.fold in (Fold.MIN, Fold.MAX)

    def takes(self, term: Expr, best: Expr) -> Expr:
        operator = ("<" if self.fold is Fold.MIN else ">") + "=" * self.takes_equal
        if self.takes_unordered:
            return make.negated(make.compare(term, _OPPOSITE[operator], best))
        return make.compare(term, operator, best)


@frozen
class Update:
    step: Step
    total: Expr  # the place; or what the terms are compared with, if the step does not store that
    rule: Rule
    terms: tuple[Expr, ...]
    guards: tuple[Expr, ...] = ()  # the rest of the condition
    companions: tuple[Store, ...] = ()
    stores_total: bool = True
    is_follower: bool = False  # a later step makes the total follow the terms


def bare(expr: Expr) -> Expr:
    while isinstance(expr, Unary) and expr.operator in ("()", "+"):
        expr = expr.operand
    return expr


def update_by_store(step: Store, is_loose: bool) -> Update | None:
    """`is_loose`: sums and products may be regrouped though they round."""
    total, value = step.target, bare(step.value)
    if not is_simple_type(total.type):
        return None
    if is_constant(value):
        return Update(step, total, Rule(Fold.ANY, flag=value), (make.TRUE,))
    is_narrowed = isinstance(value, Intrinsic) and value.name in ("int", "logical")
    value = bare(children(value)[0]) if is_narrowed else value
    fold = _fold_of(value)
    if fold is None or value.type.category is not total.type.category:
        return None
    is_extreme = fold in (Fold.MIN, Fold.MAX)
    is_real = total.type.category is Category.REAL
    if is_floating(total.type) and not is_extreme and not is_loose:
        return None
    if is_extreme and value.type != total.type:  # the other folds wrap round alike in any kind
        return None
    operands = _operands(value, fold, total)
    if operands is None:
        return None
    terms = [make.convert(each, total.type) for each in operands if each is not total]
    if is_extreme and is_real:
        # The processor's instruction gives its second operand for a NaN, or for equals.
        is_early = operands[-1] is not total
        return Update(step, total, Rule(fold, None, is_early, is_early, True), tuple(terms))
    return Update(step, total, Rule(fold), (reduce(lambda a, b: make.folded(fold, a, b), terms),))


def _fold_of(expr: Expr) -> Fold | None:
    if isinstance(expr, Binary):
        return _OPERATORS.get(expr.operator)
    return _OPERATORS.get(expr.name) if isinstance(expr, Intrinsic) else None


def _operands(value: Expr, fold: Fold, total: Designator) -> list[Expr] | None:
    """Those of the chain of one operator that leads down to the total, with the total itself."""
    before: list[Expr] = []
    after: list[Expr] = []
    while (value := bare(value)) != total:
        inner = children(value)
        holders = [n for n, each in enumerate(inner) if total in descendants(each)]
        if _fold_of(value) is not fold or len(holders) != 1:
            return None
        if value.type.category is not total.type.category:
            return None
        operator, at = value.operator if isinstance(value, Binary) else "", holders[0]
        left, right = inner[:at], inner[at + 1 :]
        if operator == "-":
            if left:
                return None
            right = [Unary(total.type, 0, "-", make.convert(right[0], total.type))]
        elif operator == ".eqv.":
            right.append(make.TRUE)
        before, after, value = before + left, right + after, inner[at]
    return [*before, total, *after]


def updates_by_choice(step: When) -> Iterator[Update]:
    """The ways to read `when x > m`, the likeliest first."""
    if step.otherwise or not (stores := _plain_stores(step.then)):
        return
    conditions = _conjuncts(step.condition)
    for position, condition in enumerate(conditions):
        guards = (*conditions[:position], *conditions[position + 1 :])
        for compared, rule, total in _comparisons(condition):
            term = make.convert(compared, total.type)
            if any(each.target == total and bare(each.value) == term for each in stores):
                own = next(each for each in stores if each.target == total)
                others = tuple(each for each in stores if each is not own)
                if bare(own.value) == term:
                    yield Update(step, total, rule, (term,), guards, others)
            elif _stands_for(total, term, stores):
                yield Update(step, total, rule, (term,), guards, tuple(stores), False)
            elif isinstance(total, Designator) and not rule.takes_unordered:
                yield Update(step, total, rule, (term,), guards, tuple(stores), False, True)


def _plain_stores(body: Body) -> list[Store]:
    """Its stores, with values in the place of its names. Empty if it does anything else."""
    stores: list[Store] = []
    values: dict[Expr, Expr] = {}
    for step in body:
        if isinstance(step, Let) and has_at_most(step.value, _MOST_NODES) and len(values) < 4:
            values[make.variable(step.symbol)] = replaced(step.value, values)
        elif isinstance(step, Store):
            stores.append(replace(step, value=replaced(step.value, values)) if values else step)
        else:
            return []
    return stores


def _conjuncts(condition: Expr) -> list[Expr]:
    condition = bare(condition)
    if isinstance(condition, Binary) and condition.operator == ".and.":
        return _conjuncts(condition.left) + _conjuncts(condition.right)
    return [condition]


def _comparisons(test: Expr) -> Iterator[tuple[Expr, Rule, Expr]]:
    """Each as a term, a rule, and the total that the term would replace."""
    is_negated = False
    while isinstance(test, Unary) and test.operator == ".not.":
        test, is_negated = bare(test.operand), not is_negated
    if not isinstance(test, Binary) or test.operator not in _MIRRORED:
        return
    operator = _OPPOSITE[test.operator] if is_negated else test.operator
    left, right = bare(test.left), bare(test.right)
    for term, how, total in (left, operator, right), (right, _MIRRORED[operator], left):
        if _is_compared_as(term.type, total.type):
            fold = Fold.MIN if how.startswith("<") else Fold.MAX
            takes_unordered = is_negated and total.type.category is Category.REAL
            yield term, Rule(fold, None, how.endswith("="), takes_unordered), total


def _is_compared_as(term: Type, total: Type) -> bool:
    if term.category is total.category:
        return term.category in (Category.INTEGER, Category.REAL) and term.kind <= total.kind
    return term.category is Category.INTEGER and total.category is Category.REAL


def _stands_for(total: Expr, term: Expr, stores: list[Store]) -> bool:
    """Whether the stores make `total` equal to the term, as `p = i` makes `a(p)` equal `a(i)`."""
    values: dict[Expr, Expr] = {each.target: each.value for each in stores}
    return not values.keys().isdisjoint(descendants(total)) and _alike(
        replaced(total, values), term
    )


def _alike(first: Expr, second: Expr) -> bool:
    if first.type.category is second.type.category is Category.INTEGER and same(first, second):
        return True
    outlines = (with_children(each, lambda _: make.ZERO) for each in (first, second))
    if len(set(outlines)) > 1:
        return False
    return all(map(_alike, children(first), children(second)))


def may_be_minus_zero(term: Expr) -> bool:
    return bare(term).type.category is not Category.INTEGER and _may_have_minus_sign(term)


def _may_have_minus_sign(term: Expr) -> bool:
    """A sum must have none in either operand: rounding downwards, `1 - 1` is -0.0."""
    match bare(term):
        case Intrinsic(name="abs" | "exp"):
            return False
        case Intrinsic(name="sqrt" | "max" | "min") | Binary(operator="+") as each:
            return any(map(_may_have_minus_sign, children(each)))
        case Binary(operator="*", left=left, right=right):
            return left != right
        case Binary(operator="**", right=right):
            return right != make.integer(2, right.type)
    return True
