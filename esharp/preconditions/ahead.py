"""Tells which values the host can work out ahead of a site's loops.

The tests stand at a *checkpoint*, before the site has stored anything. They can use a value only
if the later steps do not change it, and if it cannot fault to evaluate it that early.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from copy import copy

from esharp.analysis.overlap import Routes, may_meet
from esharp.ir import make
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.existence import existence_tests
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic
from esharp.ir.indices import extent, is_never_zero
from esharp.ir.loops import Reallocate
from esharp.ir.queries import (
    evaluated_operands,
    is_constant,
    is_inquiry,
    is_named,
    scalar_symbol,
    subject_of,
)
from esharp.ir.walk import children, descendants, has_at_most, symbols_in, with_children

_MOST_NODES = 200  # of a value that takes its name's place


class Ahead:
    """It follows the steps in order, so that a name can be replaced by what it stands for."""

    def __init__(
        self,
        defined: set[Symbol],
        written: Sequence[Designator],
        can_name: Callable[[Symbol], bool],
        *,
        tests_aliases: bool = False,
    ) -> None:
        """`defined`: by the steps before the checkpoint. `written`: by those after it.

        If the checkpoint `tests_aliases`, only a store by the same name can change a variable.
        """
        self._routes = Routes(written) if tests_aliases else None
        self._structures = [each for each in written if each.type.derived]
        self.can_name = can_name
        self._defined, self._written = defined, written
        self._values: dict[Symbol, Expr] = {}
        self._certain: set[Expr] = set()
        self._reallocations: dict[Designator, dict[Expr, Expr]] = {}

    def let(self, symbol: Symbol, value: Expr) -> None:
        """The value must be resolved, and stay the same for as long as its name is used."""
        if has_at_most(value, _MOST_NODES):
            self._values[symbol] = value

    def evaluates(self, expr: Expr) -> None:
        """The site surely evaluates this, so to do that early adds no fault."""
        self._certain.update(descendants(expr))

    def reallocate(self, step: Reallocate) -> None:
        sizes = {extent(step.target, n): self.resolved(x) for n, x in enumerate(step.extents)}
        self._reallocations[step.target] = sizes

    def is_reallocated(self, whole: Designator) -> bool:
        return whole in self._reallocations

    def snapshot(self) -> Ahead:
        """One that goes on learning values, but knows of no later reallocation."""
        other = copy(self)
        other._reallocations = dict(self._reallocations)
        return other

    def value_of(self, symbol: Symbol) -> Expr | None:
        return self._values.get(symbol)

    def resolved(self, expr: Expr, but_for: Container[Symbol] = ()) -> Expr:
        """The same value, in terms of what the variables hold at the checkpoint."""
        if (symbol := scalar_symbol(expr)) in self._values and symbol not in but_for:
            return self._values[symbol]
        if not self._reallocations and self._values.keys().isdisjoint(symbols_in(expr)):
            return expr
        if subject := subject_of(expr):
            if (answers := self._reallocations.get(subject)) is not None:
                if expr not in answers:  # a name that nothing defines, and so is never known
                    answers[expr] = make.variable(make.generated("bound", expr.type))
                return answers[expr]
        return with_children(expr, lambda each: self.resolved(each, but_for))

    def is_unchanged(self, place: Designator) -> bool:
        """Whether it holds at the checkpoint what it will hold when the site reads it."""
        root = place.root
        if root.has(Attribute.GENERATED) and root not in self._defined:
            return False
        if self._routes:
            return not self._routes.meet(place)
        return not any(may_meet(write, place) for write in self._written)

    def keeps_bounds(self, array: Designator) -> bool:
        if array.root.has(Attribute.GENERATED) and array.root not in self._defined:
            return False
        # To store a structure may reallocate its components.
        return not any(
            len(array.parts) > len(x.parts) and may_meet(x, array) for x in self._structures
        )

    def knows(self, expr: Expr) -> bool:
        """Whether the host can evaluate a resolved scalar, once its `guards_of` hold."""
        inner = evaluated_operands(expr)
        if is_constant(expr):
            return True
        if subject := subject_of(expr):
            if not is_named(subject, self.can_name) or not self.keeps_bounds(subject):
                return False
        elif expr.rank or isinstance(expr, Call):
            return False
        elif isinstance(expr, Designator):
            if not is_named(expr, self.can_name) or not self.is_unchanged(expr):
                return False
            if expr not in self._certain and not all(map(is_constant, inner)):
                return False
        elif may_divide_by_zero(expr) and expr not in self._certain:
            return False
        return all(map(self.knows, inner))


def may_divide_by_zero(expr: Expr) -> bool:
    divides = (isinstance(expr, Binary) and expr.operator == "/") or (
        isinstance(expr, Intrinsic) and expr.name in ("mod", "modulo", "quotient", "remainder")
    )
    is_integer = expr.type.category is Category.INTEGER
    if not divides or not is_integer:
        return False
    return not is_constant(divisor := children(expr)[1]) and not is_never_zero(divisor)


def guards_of(*values: Expr, located: Sequence[Designator] = ()) -> list[Expr]:
    """What must hold, in order, to evaluate the values and to find where the `located` are."""
    tests: dict[Expr, None] = {}

    def visit(expr: Expr, is_read: bool) -> None:
        for position, each in enumerate(children(expr)):
            visit(each, is_read=position > 0 or not is_inquiry(expr))
        if isinstance(expr, Designator):
            found = existence_tests(expr, is_read=is_read, tests_subscripts=True)
            tests.update(dict.fromkeys(found))

    for each in values:
        visit(each, is_read=True)
    for each in located:
        visit(each, is_read=False)
    return list(tests)
