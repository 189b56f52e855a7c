"""Tells what the host may do while loops wait in the queue.

Code is *quiet* if it can reach no element of an array, but for a few *watched* places. The runtime
is shown their addresses first, and runs the queue if one of its loops touches them. In

    t = t + dt * weight(stage)

the local `t` needs no watch. The element does, and so does `dt` if it is a dummy, since a caller
may have passed an element for it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from esharp.analysis.effects import CallGraph, own_variables
from esharp.ir import make
from esharp.ir.entities import Attribute, Category, Procedure, Scope, Shape, Symbol
from esharp.ir.expressions import (
    Binary,
    Call,
    Designator,
    Expr,
    Intrinsic,
    Literal,
    Triplet,
    Unary,
)
from esharp.ir.layouts import is_contiguous
from esharp.ir.queries import (
    INDIRECT,
    divisor_of,
    evaluated_operands,
    is_constant,
    is_inquiry,
    is_object,
    is_simple_type,
    subject_of,
)
from esharp.ir.statements import Assignment
from esharp.ir.walk import children, declared_sizes, descendants

Watches = dict[Designator, bool]  # whether the host stores to each

_UNFORESEEN = Attribute.ALIAS | Attribute.VOLATILE
_HAS_OTHER_NAMES = Attribute.DUMMY | Attribute.TARGET | Attribute.COMMON


class LoudError(Exception):
    """The queue must be run first."""


class Quiet:
    def __init__(self, graph: CallGraph) -> None:
        self._graph = graph

    def values(self, roots: Iterable[Expr]) -> Watches:
        return dict.fromkeys((place for each in roots for place in self._watched(each)), False)

    def store(self, target: Expr, value: Expr) -> Watches:
        if not isinstance(target, Designator):
            raise LoudError
        watches = self.values([value, target])
        return watches | ({target: True} if target in watches else {})

    def assignment(self, statement: Assignment) -> Watches:
        if statement.defined:
            raise LoudError
        return self.store(statement.target, statement.value)

    def _watched(self, expr: Expr) -> Iterator[Designator]:
        if isinstance(expr, Literal) or is_constant(expr):
            return
        if isinstance(expr, Designator):
            yield from self._of_place(expr)
            return
        if isinstance(expr, Call):
            if not self._uses_only_numbers(expr.procedure):
                raise LoudError
        elif is_inquiry(expr):
            subject = subject_of(expr)
            # A descriptor in an element would be read.
            if subject is None or any(part.symbol.rank for part in subject.parts[:-1]):
                raise LoudError
        elif not isinstance(expr, Unary | Binary | Intrinsic):
            raise LoudError
        for operand in evaluated_operands(expr):
            yield from self._watched(operand)

    def _of_place(self, place: Designator) -> Iterator[Designator]:
        root, (*before, last) = place.root, place.parts
        inner = [each for subscript in children(place) for each in self._watched(subscript)]
        if root.has(Attribute.PARAMETER) or (root.has(Attribute.GENERATED) and not root.rank):
            yield from inner
            return
        if place.rank or not is_simple_type(place.type) or root.has(_UNFORESEEN):
            raise LoudError
        # Its address is taken even where the user's code would not get as far as to use it.
        is_indirect = last.symbol.has(INDIRECT) and not last.symbol.rank
        if (
            is_indirect
            or root.has(Attribute.OPTIONAL)
            or any(x.symbol.has(INDIRECT) for x in before)
        ):
            raise LoudError
        if any(map(children, inner)) or any(map(divisor_of, descendants(place))):
            raise LoudError
        if any(isinstance(each, Call) for each in descendants(place)):
            raise LoudError
        yield from inner
        if children(place) or _may_be_an_element(root):
            yield place

    def _uses_only_numbers(self, function: Procedure) -> bool:
        """It may have arrays of its own. But a subroutine that it passed one to would take the
        queue to be held, and leave its loops there."""
        effects = self._graph.effects(function)
        if effects.hazard or effects.follows_pointers or effects.stand_ins:
            return False
        if any(each.scope is None for each in effects.procedures):
            return False
        dummies = (x for each in effects.procedures for x in each.dummies)
        outer = (each for each in effects.outer_reads if not each.has(Attribute.PARAMETER))
        return all(map(_is_number, dummies)) and all(
            _is_number(each) and not _may_be_an_element(each) for each in outer
        )

    def call(self, call: Call) -> tuple[Watches, list[Designator]]:
        """Of a subroutine that is to run while loops wait. Also gives the storage that it is lent.

        gfortran must make no copy of an argument, since that would read it, and then free it.
        """
        values, lent = [], []
        for dummy, actual in zip(call.procedure.dummies, call.arguments, strict=True):
            if actual is None:
                continue
            if not dummy.rank and is_simple_type(dummy.type):
                values.append(actual)
                continue
            if not isinstance(actual, Designator) or not _is_passed_in_place(dummy, actual):
                raise LoudError
            values += children(actual)
            lent.append(make.whole(actual.parts))
        return self.values(values), lent

    def may_be_entered(self, scope: Scope) -> bool:
        """Whether its declarations are quiet, once a caller has watched the numbers it passes."""
        variables = own_variables(scope)
        if scope.unknown_locals or any(map(_is_reset_on_entry, variables)):
            return False
        sizes = (size for each in variables for size in declared_sizes(each))
        try:
            watches = self.values(sizes)
        except LoudError:
            return False
        dummies = scope.procedure.dummies if scope.procedure else ()
        return all(each.root in dummies and _is_number(each.root) for each in watches)


def _is_number(variable: Symbol) -> bool:
    is_plain = not variable.rank and not variable.has(INDIRECT | _UNFORESEEN)
    return is_plain and is_simple_type(variable.type)


def _may_be_an_element(variable: Symbol) -> bool:
    return variable.has(_HAS_OTHER_NAMES) and not variable.has(Attribute.VALUE)


def _is_reset_on_entry(variable: Symbol) -> bool:
    is_given_anew = variable.is_intent_out or variable.has(Attribute.VALUE)
    is_plain = is_simple_type(variable.type) and not variable.has(INDIRECT)
    return is_given_anew and not is_plain


def _is_passed_in_place(dummy: Symbol, actual: Designator) -> bool:
    symbols = [part.symbol for part in actual.parts]
    unusual = _UNFORESEEN | Attribute.OPTIONAL | Attribute.PARAMETER | Attribute.POINTER
    if any(each.has(unusual | Attribute.POLYMORPHIC) for each in symbols) or actual.substring:
        return False
    if any(each.rank or each.has(INDIRECT) for each in symbols[:-1]) or dummy.type != actual.type:
        return False
    if actual.type.category is Category.CHARACTER or is_object(symbols[-1]):
        return False
    if dummy.has(Attribute.OPTIONAL | Attribute.VALUE) or bool(dummy.rank) != bool(actual.rank):
        return False
    if not actual.rank:
        return not symbols[-1].rank and not symbols[-1].has(INDIRECT) and bool(actual.type.derived)
    subscripts = actual.parts[-1].subscripts
    if subscripts is None and is_contiguous(symbols[-1]):
        return True
    has_vector = any(not isinstance(each, Triplet) and each.rank for each in subscripts or ())
    takes_gaps = dummy.shape is Shape.ASSUMED_SHAPE and not dummy.has(Attribute.CONTIGUOUS)
    return takes_gaps and not has_vector
