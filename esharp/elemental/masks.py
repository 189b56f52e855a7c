"""Lowers WHERE: to one loop where that gives the same result, and else statement by statement."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from esharp.analysis.dependence import DependenceTest
from esharp.analysis.overlap import accesses, may_meet, meets_by_association
from esharp.elemental import faults
from esharp.elemental.arrays import Array, Positions
from esharp.elemental.assignments import Control, everywhere, sides_of, sweep, target_of
from esharp.elemental.builder import Builder
from esharp.elemental.nests import NO_FORALL, Nest, Trip
from esharp.ir import make
from esharp.ir.entities import LOGICAL, Category, Type
from esharp.ir.expressions import Designator, Expr
from esharp.ir.loops import Accumulate, Body, Fold
from esharp.ir.queries import may_fault
from esharp.ir.statement_walk import all_statements
from esharp.ir.statements import Assignment, Branch, Statement, Where
from esharp.ir.walk import all_steps, descendants, own_expressions
from esharp.reasons import Reason, Refusal

Element = Callable[[Positions], None]
Reach = Callable[[Positions, Callable[[], object]], object]  # does something under the masks
Prepared = TypeVar("Prepared")
SAVED_MASK = Type(Category.LOGICAL, 1)


def where(b: Builder, statement: Where) -> None:
    _note_what_gfortran_gets_wrong(b, statement)
    steps, is_right = b.capture(lambda: _Fusion(b).attempt(statement))
    if is_right:
        b.emit(*steps)
    else:
        stepwise(b, NO_FORALL, statement)


def _note_what_gfortran_gets_wrong(b: Builder, statement: Where) -> None:
    inner = (each for each in all_statements([statement]) if isinstance(each, Where))
    masks = [branch.condition for each in inner for branch in each.branches if branch.condition]
    if any(map(may_fault, masks[1:])):
        b.differs_from_gfortran("an inner mask must not be evaluated where an outer one is false")
    for each in all_statements([statement]):
        if isinstance(each, Assignment) and isinstance(target := each.target, Designator):
            nodes = descendants(each.value)
            scalars = [node for node in nodes if isinstance(node, Designator) and not node.rank]
            if any(may_meet(target, scalar) for scalar in scalars):
                b.differs_from_gfortran(
                    f"an element of {target.root.name} is read once, beforehand"
                )
            if not each.value.rank and b.graph.impure_calls(each.value):
                b.differs_from_gfortran("the function on its right side is called once")
    if b.graph.impure_calls(*masks):
        b.differs_from_gfortran("the function in its mask is called once")


class _Fusion:
    """Does all of a construct for one element at a time."""

    def __init__(self, b: Builder) -> None:
        self._b = b
        self._targets: list[Designator] = []
        self._extents: list[tuple[Expr, ...]] = []
        self._is_right = True

    def attempt(self, statement: Where) -> bool:
        element = self._branches(statement.branches, lambda _, action: action())
        space = self._b.space(self._extents[0], element)
        self._b.emit_space(space)
        test = DependenceTest(space, self._b.graph)
        verdict = test.of_loop(is_one_assignment=len(self._targets) == 1)
        if any(meets_by_association(each.write, each.other.place) for each in verdict.dependences):
            self._b.differs_from_gfortran("its two sides may overlap through an associate name")
        return self._is_right and verdict.is_independent

    def _ahead(self, prepare: Callable[[], Prepared]) -> Prepared:
        """Evaluates scalars before the loop, and so before the stores of earlier statements."""
        steps, prepared = self._b.capture(prepare)
        self._b.emit(*steps)
        self._check_ahead(steps)
        return prepared

    def _check_ahead(self, steps: Body) -> None:
        reads = accesses(steps, self._b.graph)
        is_impure = any(self._b.graph.impure_calls(*own_expressions(x)) for x in all_steps(steps))
        if any(may_meet(target, each.place) for target in self._targets for each in reads):
            self._is_right = False
        if is_impure and self._extents:
            self._is_right = False  # it may change what an earlier mask or statement reads

    def _branches(self, branches: Sequence[Branch], reach: Reach | None) -> Element:
        """`reach` is None where the masks cannot be evaluated before the loop."""
        if not branches:
            return lambda _: None
        b, condition = self._b, branches[0].condition
        if condition is None:
            return self._body(branches[0].body, reach)
        mask = self._ahead(lambda: b.array(condition))
        self._extents.append(mask.extents)

        def within(holds: bool) -> Reach | None:
            def inner(at: Positions, action: Callable[[], object]) -> None:
                b.when(mask.at(at) if holds else make.negated(mask.at(at)), action)

            return reach and (lambda at, action: reach(at, lambda: inner(at, action)))

        then = self._body(branches[0].body, within(True))
        otherwise = self._branches(branches[1:], within(False))
        return lambda at: b.when(mask.at(at), lambda: then(at), lambda: otherwise(at))

    def _body(self, body: Sequence[Statement], reach: Reach | None) -> Element:
        parts = []
        for position, each in enumerate(body):
            if isinstance(each, Where):  # its masks may read what the statements before it store
                parts.append(self._branches(each.branches, None if position else reach))
            else:
                parts.append(self._assignment(assignment_in(each), reach))

        def element(at: Positions) -> None:
            for part in parts:
                part(at)

        return element

    def _assignment(self, assignment: Assignment, reach: Reach | None) -> Element:
        b, value = self._b, assignment.value
        if _is_evaluated_under_mask(value):
            self._check_ahead(b.collect(lambda: b.hold(b.scalar(value))))
            if reach:
                assignment = replace(assignment, value=_if_any(b, value, self._extents[0], reach))
            else:
                self._is_right = False
        sides = self._ahead(lambda: sides_of(b, assignment))
        self._targets.append(target_of(b, assignment))
        return lambda at: sides.assign(b, at)


def _is_evaluated_under_mask(value: Expr) -> bool:
    """gfortran evaluates a right side that is all scalar for each chosen element, if any."""
    return not value.rank and faults.is_worth_guarding(value)


def _if_any(b: Builder, value: Expr, extents: Sequence[Expr], reach: Reach) -> Designator:
    def is_any_chosen() -> Expr:
        found = b.variable("any", LOGICAL, make.FALSE)
        step = Accumulate(found.root, Fold.ANY, make.TRUE)
        b.loop(extents, lambda at: reach(at, lambda: b.emit(step)))
        return found

    return faults.only_if(b, value, faults.safe_or_wanted(b, value, is_any_chosen))


def assignment_in(statement: Statement) -> Assignment:
    if not isinstance(statement, Assignment):
        message = "a statement inside it is not an assignment of values"
        raise Refusal(Reason.UNSUPPORTED, message, statement.source.location)
    return statement


def stepwise(b: Builder, nest: Nest, statement: Where, pending: Control = everywhere) -> None:
    for branch in statement.branches:
        control = pending
        if branch.condition:
            control, pending = _split(b, nest, branch.condition, pending)
        for each in branch.body:
            if isinstance(each, Where):
                stepwise(b, nest, each, control)
            else:
                _sweep(b, nest, assignment_in(each), control)


def _sweep(b: Builder, nest: Nest, assignment: Assignment, control: Control) -> None:
    value, target = assignment.value, assignment.target
    is_varying_string = bool(nest.box) and value.type.category is Category.CHARACTER
    if not _is_evaluated_under_mask(value) or b.graph.impure_calls(target) or is_varying_string:
        sweep(b, nest, assignment, control)
        return

    def of_trip(trip: Positions) -> Designator:
        extents = b.array(target).extents
        return _if_any(b, value, extents, lambda at, action: b.when(control(trip, at), action))

    if not nest.box:
        sweep(b, nest, replace(assignment, value=of_trip(())), control)
        return
    table, stand_in = b.temporary("values", value.type, nest.box), make.generated("at", value.type)
    nest.run(lambda trip: b.store(table.place(trip), of_trip(trip)))

    def with_value(body: Trip, trip: Positions) -> None:
        with b.binding({stand_in: table.at(trip)}):
            body(trip)

    bound = replace(nest, run=lambda body: nest.run(lambda trip: with_value(body, trip)))
    sweep(b, bound, replace(assignment, value=make.variable(stand_in)), control)


def _split(b: Builder, nest: Nest, condition: Expr, pending: Control) -> tuple[Control, Control]:
    """Saves a mask. Gives the pending elements for which it is true, and the others."""
    prepare = nest.prepared(lambda: b.array(condition))
    inner = nest.largest(b, lambda _: prepare().extents)
    saved = b.temporary("mask", SAVED_MASK, [*nest.box, *inner])

    def save(trip: Positions, mask: Array, at: Positions) -> None:
        place = saved.place((*trip, *at))
        b.when(
            pending(trip, at),
            lambda: b.store(place, mask.at(at)),
            lambda: b.store(place, make.FALSE),
        )

    def save_all(trip: Positions) -> None:
        mask = prepare()
        b.loop(mask.extents, lambda at: save(trip, mask, at))

    def chosen(trip: Positions, at: Positions) -> Expr:
        return saved.at((*trip, *at))

    nest.run(save_all)
    return chosen, lambda trip, at: make.all_of([pending(trip, at), make.negated(chosen(trip, at))])
