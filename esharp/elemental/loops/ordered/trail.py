"""Splits off the steps that need the order of some variables, so that they can follow the rest.

    do j = i + 1, n             middle:  do j = i + 1, n
      if near(i, j)                        if near(i, j)
        f(j) = f(j) - push(i, j)             rows = rows + 1
                                             js(rows, trip) = j
                                             pushes(rows, trip) = push(i, j)
                                trail:   do row = 1, rows
                                           f(js(row, trip)) = f(js(row, trip)) - pushes(row, trip)

The middle evaluates, where the user's loop would, all that does not depend on those variables. A
trip has one row of such values. So has each trip of an inner loop, if it reaches an ordered step.
Where a row may pass a step by, it holds a flag, or for a sum a term that changes nothing.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import field, replace
from itertools import groupby

from esharp.analysis.flow import escaping_leaves
from esharp.elemental.loops.accumulations import idle_term, terms_of
from esharp.elemental.loops.ordered.dataflow import Dataflow, Unsplittable, is_skippable
from esharp.elemental.loops.ordered.registers import Registers
from esharp.elemental.loops.ordered.tables import Tables
from esharp.ir import make
from esharp.ir.entities import INDEX, INTEGER, LOGICAL, Category, Symbol, Type
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic, Unary
from esharp.ir.indices import index
from esharp.ir.loops import (
    Accumulate,
    Append,
    Body,
    Declare,
    Label,
    Leave,
    Let,
    Loop,
    Region,
    Repeat,
    Route,
    Step,
    Store,
    When,
)
from esharp.ir.queries import (
    evaluated_operands,
    is_constant,
    is_inquiry,
    is_simple_type,
    may_fault,
    scalar_symbol,
    subject_of,
)
from esharp.ir.walk import (
    bodies,
    children,
    declared_sizes,
    rewritten,
    with_bodies,
    with_children,
)
from esharp.records import mutable, mutable_unique


@mutable_unique
class _Stretch:
    """Steps of which a row runs all or none."""

    is_sure: bool = False
    flag: Expr | None = None


@mutable
class _Row:
    """What one trip records, of the site or of an inner loop."""

    count: Designator | None  # of an inner loop's rows so far
    number: Designator | None  # of the row that the trail is at
    opening: list[Step] = field(default_factory=list)
    closing: list[Step] = field(default_factory=list)
    replay: list[tuple[Expr | None, Step]] = field(default_factory=list)  # each with its flag
    known: dict[Expr, Expr] = field(default_factory=dict)  # recorded, and not changed since


class Trail:
    def __init__(self, uses: Dataflow, carried: Collection[Route], tables: Tables) -> None:
        self._uses, self._tables = uses, tables
        self._ordered = uses.following(carried)
        self._holders = uses.around(self._ordered)
        self._variables = uses.written_by(self._ordered)
        self.routes = {each for each in self._variables if each[0] not in uses.own}
        self.recording_loops: list[Step] = []  # the inner ones, each trip of which may add a row
        self._registers = Registers(uses, self._ordered, self.routes, self._is_invariant)
        self._steady: dict[Symbol | None, Expr] = {}
        self._middle_top: list[Step] = []
        self._trail_top: list[Step] = []
        row = _Row(None, None)
        middle = self._walk(uses.body, row, _Stretch(is_sure=True))
        self.middle: Body = (*self._middle_top, *row.opening, *middle, *row.closing)
        self.steps = self._registers.around(
            tables.for_each_trip((*self._trail_top, *_flagged(row)))
        )

    def _walk(self, body: Sequence[Step], row: _Row, stretch: _Stretch) -> Body:
        middle: list[Step] = []
        for step in body:
            if isinstance(step, Declare):
                middle += self._declared(step)
            elif step in self._ordered:
                self._defer(step, row, stretch, middle)
            elif step not in self._holders:
                middle.append(self._noted(step))
            elif isinstance(step, Loop | Repeat):
                middle.append(self._inner_loop(step, row))
            else:
                middle.append(self._branches(step, row, stretch))
            if step not in self._ordered and not isinstance(step, Let | Declare):
                row.known = {}
                stretch = _Stretch() if escaping_leaves((step,)) else stretch
        return tuple(middle)

    def _branches(self, step: Step, row: _Row, stretch: _Stretch) -> Step:
        def arm(body: Body) -> Body:
            row.known = {}
            return self._walk(body, row, _Stretch() if isinstance(step, When) else stretch)

        return with_bodies(step, arm)

    def _declared(self, step: Declare) -> Body:
        if not any(route[0] is step.symbol for route in self._variables):
            return (step,)
        if not all(map(self._is_invariant, declared_sizes(step.symbol))):
            raise Unsplittable
        self._trail_top.append(replace(step))
        return (step,) if step.symbol.type.derived else ()

    def _noted(self, step: Step) -> Step:
        if isinstance(step, Let) and step.value.type == step.symbol.type:
            if self._is_steady(step.value):
                self._steady[step.symbol] = self._resolved(step.value)
        return step

    # ---- Inner loops ----

    def _inner_loop(self, loop: Step, outer: _Row) -> Step:
        count = self._variable("rows", INTEGER, self._middle_top, make.integer(0, INTEGER))
        row = _Row(count, make.variable(make.generated("row", INDEX)))
        middle = with_bodies(loop, lambda body: self._towards_row(body, loop, row))
        end = self._column("rows", INTEGER, outer, count)
        assert row.number is not None
        start: Expr = make.ONE
        after: list[Step] = []
        if outer.count:
            done = self._variable("done", INTEGER, self._trail_top, make.integer(0, INTEGER))
            start, after = (index(done) + 1).expr(), [Store(done, end)]
        replay = Loop(row.number.root, start, make.convert(end, INDEX), make.ONE, _flagged(row))
        outer.replay += ((None, each) for each in (replay, *after))
        return middle

    def _towards_row(self, body: Body, loop: Step, row: _Row) -> Body:
        """The row is made as far inside branches and loops as it can be, so that few are."""
        inside = [n for n, step in enumerate(body) if step in self._holders]
        if not inside:
            return body
        start, end, only = inside[0], inside[-1] + 1, body[inside[0]]
        before = self._walk(body[:start], row, _Stretch())
        arms = sum(not self._holders.isdisjoint(each) for each in bodies(only))
        if len(inside) == arms == 1 and only not in self._ordered:
            nearest = only if isinstance(only, Loop | Repeat) else loop
            steps: Body = (with_bodies(only, lambda x: self._towards_row(x, nearest, row)),)
        else:
            end = len(body) if escaping_leaves(body[start:end]) else end
            self.recording_loops.append(loop)
            steps, leaves = _leaving_later(self._walk(body[start:end], row, _Stretch(True)), row)
            assert row.count is not None
            one_more = Store(row.count, make.binary("+", row.count, make.integer(1, INTEGER)))
            append = Append(Label("record"), (one_more, *row.closing)) if row.closing else one_more
            steps = (*row.opening, *steps, append, *leaves)
        return (*before, *steps, *self._walk(body[end:], row, _Stretch()))

    # ---- Ordered steps ----

    def _defer(self, step: Step, row: _Row, stretch: _Stretch, middle: list[Step]) -> None:
        is_sure = stretch.is_sure and row.count is None
        if isinstance(step, Store) and (total := self._registers.of(step.target, is_sure=is_sure)):
            terms = terms_of(step) or []
            idle = [idle_term(fold, total, self._tables.idle_zero) for fold, _ in terms]
            if terms and all(idle) and not any(self._needs_order(term) for _, term in terms):
                for (fold, term), nothing in zip(terms, idle, strict=True):
                    cell = self._record(term, row, middle, None if stretch.is_sure else nothing)
                    row.replay.append((None, Accumulate(total.root, fold, cell, in_order=True)))
                return
        if not stretch.is_sure and stretch.flag is None:
            stretch.flag = self._record(make.TRUE, row, middle, make.FALSE)
        if isinstance(step, Let):  # the steps that use it may come under another flag
            if step.symbol.rank or not is_simple_type(step.symbol.type):
                raise Unsplittable
            self._trail_top.append(Declare(step.symbol))
            step = Store(make.variable(step.symbol), step.value)

        def replayed(each: Step, is_sure: bool) -> Step:
            if isinstance(each, Accumulate) and each.symbol not in self._uses.own:
                total = make.variable(each.symbol)  # only the middle has totals of its own
                each = Store(
                    total, make.folded(each.fold, total, make.convert(each.value, total.type))
                )
            inner = iter([tuple(replayed(x, False) for x in body) for body in bodies(each)])
            if isinstance(each, Declare) and not all(
                map(self._is_invariant, declared_sizes(each.symbol))
            ):
                raise Unsplittable
            head = with_bodies(each, lambda _: ())
            (head,) = rewritten((head,), lambda x: self._value(x, row, middle, is_sure))
            return with_bodies(head, lambda _: next(inner))

        row.replay.append((stretch.flag, replayed(step, True)))

    def _value(self, expr: Expr, row: _Row, middle: list[Step], is_sure: bool) -> Expr:
        """The same value in the trail. `is_sure`: the user's loop evaluates it at this point."""
        if self._is_steady(expr):
            return self._resolved(expr)
        if not self._needs_order(expr) and is_simple_type(expr.type) and not expr.rank:
            if is_sure or not may_fault(expr):
                if expr not in row.known:
                    row.known[expr] = self._record(expr, row, middle)
                return row.known[expr]
        if isinstance(expr, Call) or is_inquiry(expr):
            raise Unsplittable
        if not isinstance(expr, Designator):
            is_sure &= not is_skippable(expr)
            return with_children(expr, lambda each: self._value(each, row, middle, is_sure))
        if self._uses.is_changed(expr) and self._uses.route(expr) not in self._variables:
            raise Unsplittable

        def subscript(each: Expr) -> Expr:
            """Neighbouring elements share the record of what moves them."""
            if sum(not self._is_steady(x) for x in index(each).factors()) > 1:
                return self._value(each, row, middle, is_sure)
            return index(each).with_factors(lambda x: self._value(x, row, middle, is_sure)).expr()

        return self._registers.of(expr) or with_children(expr, subscript)

    def _record(self, value: Expr, row: _Row, middle: list[Step], idle: Expr | None = None) -> Expr:
        name = value.parts[-1].symbol.name if isinstance(value, Designator) else "term"
        name = "taken" if idle is make.FALSE else name
        cell = self._variable(name, value.type, row.opening, idle)
        middle.append(Store(cell, value))
        return self._column(name, value.type, row, cell)

    def _column(self, name: str, of: Type, row: _Row, value: Expr) -> Expr:
        tables = self._tables
        if of.category is Category.COMPLEX:  # lanes hold the two parts apart
            part = Type(Category.REAL, of.kind)
            parts = (make.intrinsic(each, part, value) for each in ("real", "aimag"))
            return make.intrinsic("cmplx", of, *(self._column(name, part, row, x) for x in parts))
        table = tables.new(name, of, has_rows=row.count is not None)
        row.closing.append(Store(tables.at(table, *filter(None, [row.count])), value))
        return tables.at(table, *filter(None, [row.number]))

    def _variable(self, name: str, of: Type, steps: list[Step], start: Expr | None) -> Designator:
        variable = make.variable(make.generated(name, of))
        steps += Declare(variable.root), *([Store(variable, start)] if start else [])
        return variable

    # ---- What an expression needs ----

    def _needs_order(self, expr: Expr) -> bool:
        if isinstance(expr, Designator) and self._uses.route(expr) in self._variables:
            return True
        if isinstance(expr, Call) and self._uses.graph.effects(expr.procedure).outer_reads:
            return True
        return any(map(self._needs_order, evaluated_operands(expr)))

    def _is_invariant(self, expr: Expr) -> bool:
        return self._is_steady(expr, may_move=False)

    def _is_steady(self, expr: Expr, may_move: bool = True) -> bool:
        """Whether the trail can work it out for less than a record costs."""
        indices = self._tables.loop.indices
        if (symbol := scalar_symbol(expr)) in indices:
            return may_move and len(indices) == 1
        if is_constant(expr) or (may_move and symbol in self._steady):
            return True
        if subject := subject_of(expr):
            is_ours = subject.root in self._uses.own
            return not is_ours and all(
                self._is_steady(x, may_move) for x in evaluated_operands(expr)
            )
        if isinstance(expr, Designator):
            return not expr.rank and not children(expr) and not self._uses.is_changed(expr)
        is_arithmetic = (
            isinstance(expr, Unary)
            or (isinstance(expr, Binary) and expr.operator in ("+", "-", "*"))
            or (isinstance(expr, Intrinsic) and expr.name in ("int", "narrow", "max", "min"))
        )
        is_integer = is_arithmetic and expr.type.category is Category.INTEGER
        return is_integer and all(self._is_steady(each, may_move) for each in children(expr))

    def _resolved(self, expr: Expr) -> Expr:
        return self._steady.get(scalar_symbol(expr)) or with_children(expr, self._resolved)


def _flagged(row: _Row) -> Body:
    steps: list[Step] = []
    for flag, group in groupby(row.replay, key=lambda each: each[0]):
        body = tuple(step for _, step in group)
        steps += (When(flag, body),) if flag else body
    return tuple(steps)


def _leaving_later(body: Body, row: _Row) -> tuple[Body, Body]:
    """The steps with their ways out turned to their own end, and steps that then take those."""
    labels = dict.fromkeys(each.label for each in escaping_leaves(body))
    if not labels:
        return body, ()
    flags = {each: make.variable(make.generated(f"to_{each.name}", LOGICAL)) for each in labels}
    row.opening += (
        x for flag in flags.values() for x in (Declare(flag.root), Store(flag, make.FALSE))
    )
    end = Label("recorded")

    def turned(steps: Body) -> Body:
        result: list[Step] = []
        for step in steps:
            if isinstance(step, Leave) and step.label in flags:
                result += Store(flags[step.label], make.TRUE), Leave(end)
            else:
                result.append(with_bodies(step, turned))
        return tuple(result)

    return (Region(end, turned(body)),), tuple(When(x, (Leave(to),)) for to, x in flags.items())
