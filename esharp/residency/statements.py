"""What the user's statements, and the host's steps of a site, touch."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from esharp.ir import make
from esharp.ir.entities import Attribute, Scope, Symbol, Type
from esharp.ir.expressions import Designator, Expr, ImpliedDo, Opaque, Triplet
from esharp.ir.loops import Reallocate, RunningSum, Step, Store
from esharp.ir.queries import implied_dos, is_whole_array
from esharp.ir.statement_walk import all_statements, expressions_of
from esharp.ir.statements import Assignment, CallStatement, Construct, Do, Other, Range, Statement
from esharp.ir.walk import all_steps, defined_in, own_expressions, targets_of, with_children
from esharp.residency.hoisting import QuietLoop
from esharp.residency.messages import MessageReader
from esharp.residency.places import ALL_OF_AN_AXIS, Subscript
from esharp.residency.storage import has_vector_subscript
from esharp.residency.touches import Facts
from esharp.residency.uses import Action, Intent
from esharp.residency.words import named_part, read_words

Swaps = Mapping[tuple[int, int], Expr]  # the variables that stand for spans of a statement

_TOUCH_NOTHING = ("format", "entry", "data", "assign", "namelist", "continue")
_MOLD = re.compile(r"(?i),\s*mold\s*=[\w$%\s]+(?=[,)])")
_COMPLEX_PART = re.compile(r"(?i)%\s*(re|im)$")
_EXIT = re.compile(r"(?i)call\s*exit\b")
_JUMPS = ("goto", "if", "stop", "errorstop", "return", "")


def may_jump(statement: Statement) -> bool:
    """Whether control may not come to the statement after it."""
    if isinstance(statement, Other) and statement.keyword in _JUMPS:
        return True
    has_labels = re.search(r"(?i)\b(err|end|eor)\s*=|[,(]\s*[*&]\s*\d", statement.source.text)
    return isinstance(statement, Other | CallStatement) and has_labels is not None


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
        self, statement: Statement, swaps: Swaps | None = None, *, is_certain: bool = True
    ) -> None:
        """Without the bodies of a construct. `is_certain`: it stores to all of its target."""

        def given(expr: Expr) -> Expr:
            return swapped(expr, swaps or {})

        text, self.calls_harmless_mpi = statement.source.text, False
        if isinstance(statement, CallStatement):
            actuals = [(keyword, given(value)) for keyword, value in statement.actuals]
            if self.message_call(statement.name, actuals, can_release=not may_jump(statement)):
                return
        match statement:
            case Assignment() if statement.defined is None:
                self._assignment(given(statement.target), given(statement.value), text, is_certain)
            case CallStatement(call=Opaque()):
                self.words(text[4:], is_call=True)
            case Other():
                self._other(statement, given)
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

    def _assignment(self, target: Expr, value: Expr, text: str, is_certain: bool) -> None:
        if not isinstance(target, Designator) or isinstance(value, Opaque):
            self.calls_harmless_mpi = self._is_handle(target)
            self.words(text, is_call=self.scope.lookup("assignment(=)") is not None)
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

    def _other(self, statement: Other, given: Callable[[Expr], Expr]) -> None:
        if statement.keyword in _TOUCH_NOTHING:
            return
        if statement.keyword == "stop" or _EXIT.match(statement.source.text):
            self.add(self.facts.end_of_program)
        self.unsteady.update(each.variable for each in implied_dos(statement.loops))
        text = statement.source.text
        for each in (*expressions_of(statement), *statement.handles):
            start, end = each.span or (0, 0)
            text = text[:start] + " " * (end - start) + text[end:]
        loops_around = dict(_output_items(statement.loops))
        for each in expressions_of(statement):
            self._loops = loops_around.get(each.span, ())
            self.read(given(each))
        self._loops = ()
        self._handles(statement)
        if self.facts.boundary and self._may_be_defined_transfer(statement):
            self.words(statement.source.text, is_call=True, is_plain=True)
        if statement.keyword == "allocate":
            text = _MOLD.sub("", text)
        if statement.keyword == "=>" or not statement.keyword:
            self.words(text, is_call=not statement.keyword)
        else:
            self.words(re.sub(r"(?i)^(call\s*\w+|[a-z]+(?=[\s(*]))", "", text), is_plain=True)

    def _may_be_defined_transfer(self, statement: Other) -> bool:
        """Another file may have a procedure for the input or output of a type."""
        if statement.keyword == "read":
            named = ((self.scope.lookup(w.name), w) for w in read_words(statement.source.text))
            items = [named_part(x, w.members)[0] for x, w in named if isinstance(x, Symbol)]
            return any(each.type.derived for each in items)
        is_output = statement.keyword in ("print", "write")
        return is_output and any(each.type.derived for each in expressions_of(statement))

    def _handles(self, statement: Other) -> None:
        storage, handles = self.facts.storage, statement.handles
        for each in handles:
            self.locate(each)
        is_pointing = statement.keyword == "=>"
        starts_it = [each for each in handles if each.span and each.span[0] == 0]
        for each in starts_it if is_pointing else handles:
            self.touch_descriptor(each)
        self.rebinds |= bool(handles)
        if is_pointing and starts_it and len(handles) == 2:
            storage.note_pointing(*handles)
        elif is_pointing and starts_it and _COMPLEX_PART.search(statement.source.text):
            storage.note_pointing(handles[0], None)
        if statement.keyword == "call":
            families = list(filter(None, map(storage.family, handles[:2])))
            storage.moved.update(families)
            if len(families) == 2:
                storage.join(*families)
            for each in handles[2:]:
                self.touch(each, Intent.WRITE)

    def _construct(self, construct: Construct) -> None:
        if construct.keyword == "do":
            self.words(construct.source.text, is_plain=True)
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
            elif first is not None:
                self.read(first)
            for each in filter(None, rest):
                self.read(each)


def of_statements(
    facts: Facts,
    scope: Scope,
    statements: Iterable[Statement],
    *,
    is_inlined: bool = False,
    doubts_shapes: bool = False,
) -> StatementReader:
    """Ahead of several statements, or of a construct that has no room for a call inside it."""
    inside = list(all_statements(statements))

    def reader(unsteady: Iterable[Symbol]) -> StatementReader:
        result = StatementReader(facts, scope, unsteady)
        result.is_inlined, result.doubts_shapes = is_inlined, doubts_shapes
        for each in inside:
            result.statement(each, is_certain=len(inside) == 1)
            for _, selector in each.selectors if isinstance(each, Construct) else ():
                if isinstance(selector, Designator):
                    result.touch_deeply(selector, Intent.WRITE, lasts=True, pointers=True)
        return result

    first = reader(())
    return first if len(inside) == 1 else reader(first.stored)


def of_steps(facts: Facts, scope: Scope, step: Step) -> StatementReader:
    """Ahead of one step, whose body may be a loop."""
    inner = list(all_steps([step]))[1:]
    reader = StatementReader(facts, scope, (t.root for each in inner for t in targets_of(each)))
    reader.undeclared = defined_in([step]) if inner else set()
    reader.steps([step])
    return reader
