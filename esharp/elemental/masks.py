"""Lowers WHERE: to one loop where that gives the same result, and else statement by statement."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from esharp.elemental.arrays import Array, Positions
from esharp.elemental.assignments import Control, everywhere, sides_of, sweep, target_of
from esharp.elemental.builder import Builder
from esharp.elemental.nests import NO_FORALL, Nest
from esharp.elemental.overlap import Trips, accesses, may_meet, meets_by_association
from esharp.elemental.statement_walk import all_statements
from esharp.ir import make
from esharp.ir.entities import Category, Type
from esharp.ir.expressions import Designator, Expr
from esharp.ir.queries import impure_calls, may_fault
from esharp.ir.statements import Assignment, Branch, Statement, Where
from esharp.ir.walk import descendants, own_expressions
from esharp.reasons import Reason, Refusal

Element = Callable[[Positions], None]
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
    if impure_calls(*masks):
        b.differs_from_gfortran("the function in its mask is called once")


class _Fusion:
    """Does all of a construct for one element at a time."""

    def __init__(self, b: Builder) -> None:
        self._b = b
        self._targets: list[Designator] = []
        self._extents: list[tuple[Expr, ...]] = []
        self._is_right = True

    def attempt(self, statement: Where) -> bool:
        element = self._branches(statement.branches)
        space = self._b.space(self._extents[0], element)
        self._b.emit_space(space)
        trips = Trips(space, self._b.graph)
        conflicts = list(trips.conflicts(is_one_to_one=len(self._targets) == 1))
        if any(map(meets_by_association, conflicts)):
            self._b.differs_from_gfortran("its two sides may overlap through an associate name")
        return self._is_right and not conflicts

    def _ahead(self, prepare: Callable[[], Prepared]) -> Prepared:
        """Evaluates scalars before the loop, and so before the stores of earlier statements."""
        steps, prepared = self._b.capture(prepare)
        self._b.emit(*steps)
        reads = accesses(steps, self._b.graph)
        is_impure = any(impure_calls(*own_expressions(step)) for step in steps)
        if any(may_meet(target, each.place) for target in self._targets for each in reads):
            self._is_right = False
        if is_impure and self._extents:
            self._is_right = False  # it may change what an earlier mask or statement reads
        return prepared

    def _branches(self, branches: Sequence[Branch]) -> Element:
        if not branches:
            return lambda _: None
        condition = branches[0].condition
        if condition is None:
            return self._body(branches[0].body)
        mask = self._ahead(lambda: self._b.array(condition))
        self._extents.append(mask.extents)
        then, otherwise = self._body(branches[0].body), self._branches(branches[1:])
        return lambda at: self._b.when(mask.at(at), lambda: then(at), lambda: otherwise(at))

    def _body(self, body: Sequence[Statement]) -> Element:
        parts = [self._statement(each) for each in body]

        def element(at: Positions) -> None:
            for part in parts:
                part(at)

        return element

    def _statement(self, statement: Statement) -> Element:
        if isinstance(statement, Where):
            return self._branches(statement.branches)
        assignment = assignment_in(statement)
        sides = self._ahead(lambda: sides_of(self._b, assignment))
        self._targets.append(target_of(self._b, assignment))
        return lambda at: sides.assign(self._b, at)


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
                sweep(b, nest, assignment_in(each), control)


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
