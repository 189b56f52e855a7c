"""What the user's statements, and the host's steps of a site, touch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from esharp.ir import make
from esharp.ir import statements as tree
from esharp.ir.entities import Attribute, Scope, Symbol, Type
from esharp.ir.expressions import Designator, Expr, ImpliedDo, Mention, Opaque, Triplet
from esharp.ir.loops import Point, Reallocate, RunningSum, Step, Store
from esharp.ir.queries import complex_holder, implied_dos, is_simple_type, is_whole_array
from esharp.ir.statement_walk import (
    all_statements,
    expressions_in,
    expressions_of,
    may_jump,
    variables_in,
)
from esharp.ir.statements import (
    Assignment,
    CallStatement,
    Construct,
    Do,
    Forall,
    PointerAssignment,
    Range,
    Statement,
)
from esharp.ir.walk import all_steps, defined_in, own_expressions, targets_of, with_children
from esharp.residency.hoisting import QuietLoop, may_change_unnamed
from esharp.residency.messages import MessageReader
from esharp.residency.places import ALL_OF_AN_AXIS, Subscript
from esharp.residency.shapes import shapes_differ
from esharp.residency.storage import has_vector_subscript
from esharp.residency.touches import Tracking
from esharp.residency.uses import Action, Intent, Use

Swaps = Mapping[tuple[int, int], Expr]  # the variables that stand for spans of a statement


def swapped(expr: Expr, swaps: Swaps) -> Expr:
    if expr.span and expr.span in swaps:
        return swaps[expr.span]
    return with_children(expr, lambda each: swapped(each, swaps)) if swaps else expr


def _has_bound_assignment(of: Type) -> bool:
    """Itself, or in any structure that it leads to."""
    types = [of.derived] if of.derived else []
    for each in types:  # grows as we go
        types += {part.type.derived for part in each.components if part.type.derived} - set(types)
    return any(each.has_bound_assignment for each in types)


def _output_items(
    items: Iterable[Expr | ImpliedDo], around: tuple[ImpliedDo, ...] = ()
) -> Iterator[tuple[tuple[int, int] | None, tuple[ImpliedDo, ...]]]:
    """The span of each, and the loops around it."""
    for item in items:
        if isinstance(item, ImpliedDo):
            yield from _output_items(item.items, (item, *around))
        elif item.span:
            yield item.span, around


class StatementReader(MessageReader):
    _loops: Sequence[ImpliedDo] = ()  # around the output item that is being read

    def narrow(self, subscript: Subscript) -> Subscript:
        """One that follows the counter of an implied DO stays between that loop's ends."""
        narrowed = super().narrow(subscript)
        for loop in self._loops if isinstance(subscript, Triplet) or not subscript.rank else ():
            if narrowed == ALL_OF_AN_AXIS:
                counted = Range(loop.variable, loop.start, loop.stop, loop.step)
                trips = QuietLoop(
                    self._storage, self.can_name, counted, self.unsteady, False, False
                )
                narrowed = super().narrow(trips.over_all_trips(subscript))
        return narrowed

    def statement(
        self,
        statement: Statement,
        swaps: Swaps | None = None,
        *,
        is_certain: bool = True,
        is_alone: bool = False,
    ) -> None:
        """Without the bodies of a construct. `is_certain`: it stores to all of its target.

        `is_alone`: no construct is around it, whose mask or loop might keep it from running.
        """

        def given(expr: Expr) -> Expr:
            return swapped(expr, swaps or {})

        self.calls_harmless_mpi, self.shapes_differ = False, make.TRUE
        if isinstance(statement, CallStatement):
            actuals = [(keyword, given(value)) for keyword, value in statement.actuals]
            if self.message_call(statement.name, actuals, can_release=not may_jump(statement)):
                return
        match statement:
            case Assignment() if statement.defined is None:
                target, value = given(statement.target), given(statement.value)
                if self.doubts_shapes and is_alone:
                    self.shapes_differ = shapes_differ([target, value], self.narrow)
                self._assignment(target, value, statement.mentions or (), is_certain)
            case CallStatement(call=Opaque() as call):
                self.mentioned(call.mentions, is_call=True)
            case tree.Action():
                self._action(statement, given)
            case Construct():
                self._construct(statement)
            case _:
                for each in expressions_of(statement):
                    self.read(given(each))
                if isinstance(statement, Do) and statement.range:
                    self._count_with(statement.range.variable)

    def _count_with(self, counter: Symbol) -> None:
        """Nothing can be called as a DO steps its variable, which an array may lie over."""
        self.stored.add(counter)
        if family := self._storage.family(make.variable(counter)):
            self._storage.ban(family)

    def _assignment(
        self, target: Expr, value: Expr, mentions: Iterable[Mention], is_certain: bool
    ) -> None:
        if not isinstance(target, Designator) or isinstance(value, Opaque):
            self.calls_harmless_mpi = self._is_handle(target)
            self.mentioned(mentions, is_call=self.scope.lookup("assignment(=)") is not None)
            if _has_bound_assignment(target.type):
                # gfortran calls it on temporaries, and then copies what it has allocated.
                self.unnamed(Action.ACQUIRE_SHARED, Intent.WRITE)
            return
        self.read(value)
        # If shapes differ, gfortran may store only as many elements as the value has.
        is_fitted = target.parts[-1].symbol.has(Attribute.ALLOCATABLE) and is_whole_array(target)
        is_certain &= is_fitted or not value.rank
        self._store(target, Intent.REPLACE if is_certain else Intent.WRITE)

    def _store(self, target: Designator, intent: Intent) -> None:
        self.locate(target)
        last = target.parts[-1]
        if last.symbol.has(Attribute.ALLOCATABLE) and last.subscripts is None:
            self.touch_descriptor(target)
        self.rebinds |= target.type.derived is not None
        self.touch_deeply(target, intent, lasts=True)

    def _action(self, action: tree.Action, given: Callable[[Expr], Expr]) -> None:
        is_exit = isinstance(action, tree.IntrinsicCall) and action.name == "exit"
        if action.keyword == "stop" or is_exit:
            self.add(self.facts.end_of_program)
        loops = action.loops if isinstance(action, tree.InputOutput) else ()
        self.unsteady.update(each.variable for each in implied_dos(loops))
        loops_around = dict(_output_items(loops))
        self.is_for_output = self._is_output_of_ranks(action)
        for each in expressions_of(action):
            self._loops = loops_around.get(each.span, ())
            item = given(each)
            if self.is_for_output and isinstance(item, Designator) and self._goes_in_pieces(item):
                self.locate(item)
                self.acquires_late |= self._storage.tracked_head(item) is not None
            else:
                self.read(item)
        self._loops, self.is_for_output = (), False
        self._handles(action)
        if isinstance(action, tree.InputOutput):
            self._defined_input_output(action)
        # One operand may set what another's subscripts read, as in `read *, n, a(n)`.
        self.unsteady |= variables_in(*action.inputs, *action.outputs)
        is_plain = not isinstance(action, tree.Unread | tree.PointerAssignment)
        for each in (*action.inputs, *action.outputs):
            if isinstance(each, Opaque):
                is_call = isinstance(action, tree.Unread)
                self.mentioned(each.mentions, is_call=is_call, is_plain=is_plain)
            elif isinstance(each, Designator) and each in action.outputs:
                self.locate(each)
                self.touch_descriptor(each)
                self.touch_deeply(each, Intent.WRITE, lasts=True, pointers=True)
            else:
                self.read(each)

    def _is_output_of_ranks(self, action: tree.Action) -> bool:
        if not self.facts.has_ranks or action.keyword not in ("print", "write"):
            return False
        return isinstance(action, tree.InputOutput) and not action.is_asynchronous

    def _goes_in_pieces(self, item: Designator) -> bool:
        """Whether gfortran hands its library the item where it lies: see places/output.c."""
        if not is_simple_type(item.type) or item.type.kind > 8:
            return False
        *way, last = item.parts
        if any(x.has_rank for x in way) or has_vector_subscript(item) or complex_holder(item):
            return False
        return not self._storage.may_be_spanned(item) and not last.symbol.has(Attribute.ALIAS)

    def _defined_input_output(self, statement: tree.InputOutput) -> None:
        """It calls any procedure that this file or another has for the I/O of a type."""
        if not self.facts.boundary and not self.facts.calls.has_defined_io:
            return
        items = [*expressions_of(statement), *statement.outputs]
        variables = [make.variable(each) for each in variables_in(*items) if each.type.derived]
        is_unsure = variables and any(isinstance(each, Opaque) for each in statement.outputs)
        if is_unsure or any(each.type.derived for each in items):
            for each in sorted(variables, key=lambda each: each.root.name):
                self.touch_deeply(each, Intent.WRITE, lasts=True, pointers=True)
            self.mentioned((), is_call=True)

    def _handles(self, action: tree.Action) -> None:
        storage = self.facts.storage
        for each in action.handles:
            self.locate(each)
        for each in action.handles:
            self.touch_descriptor(each)
        self.rebinds |= bool(action.handles)
        if isinstance(action, tree.PointerAssignment):
            self._point(action.handles, action.target)
        elif isinstance(action, tree.Allocate) and action.mold:
            self.locate(action.mold)
        elif isinstance(action, tree.IntrinsicCall):  # move_alloc
            families = list(filter(None, map(storage.family, action.handles)))
            storage.moved.update(families)
            if len(families) == 2:
                storage.join(*families)

    def _point(self, pointers: Sequence[Designator], target: Designator | Opaque) -> None:
        self.locate(target)
        for pointer in pointers:
            if isinstance(target, Designator):
                self.facts.storage.note_pointing(pointer, target)
            elif any(each.members[-1:] in (("re",), ("im",)) for each in target.mentions):
                self.facts.storage.note_pointing(pointer, None)

    def _construct(self, construct: Construct) -> None:
        if construct.header:
            self.mentioned(construct.header.mentions, is_plain=True)
        for _, selector in construct.selectors:
            is_variable = isinstance(selector, Designator) and not has_vector_subscript(selector)
            (self.locate if is_variable else self.read)(selector)

    def steps(self, steps: Sequence[Step]) -> None:
        """Those that the host runs, with all in their bodies."""
        for step in all_steps(steps):
            first, *rest = own_expressions(step) or (None,)
            if isinstance(step, Store | RunningSum) and isinstance(first, Designator):
                self._store(first, Intent.WRITE)
            elif isinstance(step, Reallocate):
                self.locate(step.target)
                self.touch_descriptor(step.target)
            elif isinstance(step, Point):
                self.locate(step.pointer)
                self.touch_descriptor(step.pointer)
                self.rebinds = True
                if step.source:
                    self._point([step.pointer], step.source)
            elif first is not None:
                self.read(first)
            for each in filter(None, rest):
                self.read(each)


def of_statements(
    facts: Tracking,
    scope: Scope,
    statements: Iterable[Statement],
    *,
    is_inlined: bool = False,
    doubts_shapes: bool = False,
) -> StatementReader:
    """Ahead of several statements, or of a construct that has no room for a call inside it."""
    inside = list(all_statements(statements))

    is_flat = all(isinstance(each, Assignment) for each in inside)

    def reader(unsteady: Iterable[Symbol]) -> StatementReader:
        result = StatementReader(facts, scope, unsteady)
        result.is_inlined, result.doubts_shapes = is_inlined, doubts_shapes
        for each in inside:
            result.statement(each, is_certain=len(inside) == 1, is_alone=is_flat)
            for _, selector in each.selectors if isinstance(each, Construct) else ():
                if isinstance(selector, Designator):
                    result.touch_deeply(selector, Intent.WRITE, lasts=True, pointers=True)
        return result

    first = reader(())
    if len(inside) == 1:
        return first
    if not any(isinstance(x, Do) or (isinstance(x, Forall) and x.is_concurrent) for x in inside):
        return reader(first.stored)
    # A loop may also change a variable by another name, or in a call.
    named = variables_in(*expressions_in(inside[:1]))
    doubted = (x for x in named if may_change_unnamed(x, first.stored, facts.storage))
    result = reader({*first.stored, *(named if first.has_side_effects else doubted)})
    if any(isinstance(each, PointerAssignment) for each in inside):
        result.add(Use(Action.ACQUIRE_ALL, intent=Intent.WRITE))
    return result


def of_steps(facts: Tracking, scope: Scope, step: Step) -> StatementReader:
    """Ahead of one step, whose body may be a loop."""
    inner = list(all_steps([step]))[1:]
    reader = StatementReader(facts, scope, (t.root for each in inner for t in targets_of(each)))
    reader.undeclared = defined_in([step]) if inner else set()
    reader.steps([step])
    return reader
