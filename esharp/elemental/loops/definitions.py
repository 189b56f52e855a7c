"""Tidies the scalars of one trip, so that later passes can see what their values are.

Fortran uses one variable for many values. Here a value that is read only further down its own block
gets a name of its own, a store that nothing reads goes, and index arithmetic moves into the
subscripts that use it:

    integer $k
    $k = $i + n                 let $k = $i + n
    a($k) = $k                  a($i + n) = $k
    $k = 0

The variables that remain are declared in the innermost loop that has them to itself.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from esharp.analysis.effects import CallGraph
from esharp.analysis.flow import DefiniteAssignment, mentions
from esharp.analysis.propagation import substituted
from esharp.elemental.loops.uses import Uses, uses_of
from esharp.ir import make
from esharp.ir.entities import Category, Symbol
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic, Unary
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Label,
    Leave,
    Let,
    Loop,
    Region,
    Repeat,
    Step,
    Store,
    When,
)
from esharp.ir.queries import is_constant, is_simple_type, may_fault, scalar_symbol, subject_of
from esharp.ir.walk import (
    all_steps,
    assigned_in,
    bodies,
    children,
    descendants,
    has_at_most,
    own_expressions,
    symbols_in,
    with_bodies,
    with_children,
    with_own_expressions,
)

_MOST_NODES = 60  # of a value that takes its name's place
_INDEX_FUNCTIONS = ("narrow", "int", "max", "min")


def tidied(body: Body, graph: CallGraph, outputs: Collection[Symbol] = ()) -> Body:
    """`outputs`: scalars of the user's, which the body stores to and never reads."""
    steps = list(all_steps(body))
    own = {x.symbol for x in steps if isinstance(x, Declare) and _is_number(x.symbol)}
    own -= {x.symbol for x in steps if isinstance(x, Accumulate)}
    values = _Values(own, frozenset(outputs))
    body = values.named(values.pruned(body, set(outputs))[0], {})
    body = _Subscripts(uses_of(body, graph)).spelled_out(body)
    return with_declarations_sunk(without_unused_names(body))


def _is_number(symbol: Symbol) -> bool:
    return not symbol.rank and is_simple_type(symbol.type)


def has_call(expr: Expr) -> bool:
    """A call may stop the program, so it is made even if nothing needs its value."""
    return any(isinstance(each, Call) for each in descendants(expr))


class _Values:
    def __init__(self, own: set[Symbol], outputs: frozenset[Symbol]) -> None:
        self._own, self._outputs = own, outputs
        self._live_at: dict[Label, set[Symbol]] = {}
        self._definitions: set[Step] = set()  # the stores that can be Lets

    def pruned(self, body: Body, at_end: set[Symbol]) -> tuple[Body, set[Symbol]]:
        """Goes backwards. Gives the steps that matter, and the variables that are live before."""
        live = set(at_end)
        held = set(at_end)  # those whose value has to be in the variable itself
        kept: list[Step] = []
        for step in reversed(body):
            target = scalar_symbol(step.target) if isinstance(step, Store) else None
            if isinstance(step, Store) and (target in self._own or target in self._outputs):
                if target not in live and not has_call(step.value):
                    continue
                if target not in held and target in self._own:
                    self._definitions.add(step)
                live.discard(target)
                held.discard(target)
                live |= symbols_in(step.value) & self._own
            elif isinstance(step, Declare) and step.symbol in self._own:
                live.discard(step.symbol)
                held.discard(step.symbol)
            else:
                step, live = self._pruned_step(step, live)
                held |= live & assigned_in([step])
                for each in all_steps([step]):
                    if isinstance(each, Leave):
                        held |= self._live_at.get(each.label, set())
            kept.append(step)
        return tuple(reversed(kept)), live

    def _pruned_step(self, step: Step, after: set[Symbol]) -> tuple[Step, set[Symbol]]:
        if isinstance(step, Leave):
            return step, set(self._live_at.get(step.label, self._outputs))
        at_end = after
        if isinstance(step, Region):
            self._live_at[step.label] = set(after)
        elif isinstance(step, Loop | Repeat):
            at_end = after | self._live_at_next_trip(step.body)
        before = set() if isinstance(step, When | Region) else after

        def prune(inner: Body) -> Body:
            nonlocal before
            steps, live = self.pruned(inner, at_end)
            before = before | live
            return steps

        step = with_bodies(step, prune)
        if isinstance(step, Region):
            del self._live_at[step.label]
        before |= mentions(step) & self._own
        return step, before

    def _live_at_next_trip(self, body: Body) -> set[Symbol]:
        live = DefiniteAssignment(body).read_unset & self._own
        declared = set()
        for each in all_steps(body):
            if isinstance(each, Leave):
                live |= self._live_at.get(each.label, self._outputs)
            elif isinstance(each, Declare):
                declared.add(each.symbol)
        return live - declared

    def named(self, body: Body, outer: Mapping[Symbol, Symbol]) -> Body:
        """Goes forwards, and makes the Lets."""
        names = dict(outer)

        def rename(expr: Expr) -> Expr:
            if names.keys().isdisjoint(symbols_in(expr)):
                return expr
            if isinstance(expr, Designator) and expr.root in names:
                first = replace(expr.parts[0], symbol=names[expr.root], spelling="")
                return replace(expr, parts=(first, *expr.parts[1:]))
            return with_children(expr, rename)

        steps: list[Step] = []
        for step in body:
            if isinstance(step, Store) and (target := scalar_symbol(step.target)) in self._own:
                value = rename(step.value)
                if step in self._definitions:
                    names[target] = make.generated(target.name, target.type)
                    steps.append(Let(names[target], value, origin=step.origin))
                else:
                    names.pop(target, None)
                    steps.append(replace(step, value=value))
                continue
            for each in assigned_in([step]) if names else ():
                names.pop(each, None)
            step = with_own_expressions(step, rename) if names else step
            steps.append(with_bodies(step, lambda inner: self.named(inner, names)))
        return tuple(steps)


class _Subscripts:
    """Puts index arithmetic in the place of its name, in subscripts, bounds and conditions."""

    def __init__(self, uses: Uses) -> None:
        self._uses = uses
        self._values: dict[Symbol, Expr] = {}
        self._constants: set[Symbol] = set()

    def spelled_out(self, body: Body) -> Body:
        return tuple(map(self._step, body))

    def _step(self, step: Step) -> Step:
        if isinstance(step, Loop):
            self._constants.add(step.variable)
        rewrite = self._everywhere if isinstance(step, Loop | When) else self._in_subscripts
        if not self._values.keys().isdisjoint(symbols_in(*own_expressions(step))):
            step = with_own_expressions(step, rewrite)
        if isinstance(step, Let):
            self._constants.add(step.symbol)
            if step.symbol.type.category is Category.INTEGER and not step.symbol.rank:
                value = make.convert(self._everywhere(step.value), step.symbol.type)
                if has_at_most(value, _MOST_NODES) and self._is_arithmetic(value):
                    self._values[step.symbol] = value
        return with_bodies(step, self.spelled_out)

    def _everywhere(self, expr: Expr) -> Expr:
        return substituted(expr, self._values)

    def _in_subscripts(self, expr: Expr) -> Expr:
        if self._values.keys().isdisjoint(symbols_in(expr)):
            return expr
        is_place = isinstance(expr, Designator)
        return with_children(expr, self._everywhere if is_place else self._in_subscripts)

    def _is_arithmetic(self, value: Expr) -> bool:
        """And has the same value wherever its name is in view."""
        if value.type.category is not Category.INTEGER:
            return False
        if is_constant(value) or scalar_symbol(value) in self._constants:
            return True
        if isinstance(value, Designator) or subject_of(value):
            is_bare = not children(subject_of(value) or value)
            return is_bare and self._uses.is_steady(value) and not may_fault(value)
        is_plain = (
            isinstance(value, Unary)
            or (isinstance(value, Binary) and value.operator in ("+", "-", "*"))
            or (isinstance(value, Intrinsic) and value.name in _INDEX_FUNCTIONS)
        )
        return is_plain and all(map(self._is_arithmetic, children(value)))


def without_unused_names(body: Body) -> Body:
    """And without the loops and branches that are then empty."""
    used: set[Symbol] = set()

    def prune(steps: Body) -> Body:
        kept: list[Step] = []
        for step in reversed(steps):
            step = with_bodies(step, prune)
            if isinstance(step, Let | Declare):
                is_idle = step.symbol not in used
            else:
                is_idle = isinstance(step, Loop | When | Region) and not any(bodies(step))
            if not is_idle or any(map(has_call, own_expressions(step))):
                used.update(mentions(step))
                kept.append(step)
        return tuple(reversed(kept))

    return prune(body)


def with_declarations_sunk(body: Body) -> Body:
    """A scalar goes into a loop if nothing else names it, and no trip reads another's value."""
    declared = {x.symbol: x for x in body if isinstance(x, Declare) and not x.symbol.rank}
    users: dict[Symbol, list[Step]] = {}
    for step in body if declared else ():
        for symbol in declared.keys() & set().union(*map(mentions, all_steps([step]))):
            users.setdefault(symbol, []).append(step)
    alone: dict[Step, list[Declare]] = {}
    for symbol, declaration in declared.items():
        match users.get(symbol):
            case [Loop() as loop] if symbol not in mentions(loop):
                alone.setdefault(loop, []).append(declaration)
    moved: set[Step] = set()

    def holder(step: Step) -> Step:
        if isinstance(step, Loop) and step in alone:
            carried = DefiniteAssignment(step.body).read_unset
            private = [each for each in alone[step] if each.symbol not in carried]
            moved.update(private)
            step = replace(step, body=(*private, *step.body))
        return with_bodies(step, with_declarations_sunk)

    steps = [(step, holder(step) if bodies(step) else step) for step in body]
    return tuple(new for old, new in steps if old not in moved)
