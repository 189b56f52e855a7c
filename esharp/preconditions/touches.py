"""Lists each place that a site reads or stores to, with the loops and conditions around it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import field, replace

from esharp.analysis.effects import CallGraph
from esharp.analysis.flow import escaping_leaves
from esharp.analysis.overlap import own_accesses
from esharp.ir import make
from esharp.ir.entities import Attribute, Category
from esharp.ir.expressions import Binary, Call, Designator, Expr, Unary
from esharp.ir.indices import Index, index, unclamped
from esharp.ir.loops import (
    Body,
    Let,
    MatrixProduct,
    ParallelLoop,
    Reallocate,
    Step,
    When,
)
from esharp.ir.queries import evaluated_operands
from esharp.ir.walk import (
    all_expressions,
    bodies,
    changed_by,
    own_expressions,
    ranges_of,
    with_children,
)
from esharp.preconditions.ahead import Ahead, guards_of
from esharp.records import frozen, frozen_unique, mutable


@frozen
class Counter:
    """The values of a loop's index, if the loop has any trips."""

    first: Index
    last: Index
    step: Index


@frozen
class Context:
    loop: Step | None = None  # the outermost one
    counters: Mapping[Expr, Counter] = field(default_factory=dict)  # from the outside in
    facts: tuple[Index, ...] = ()  # each is at least 0
    is_conditional: bool = False  # some trips of `loop` may not come here
    is_certain: bool = True  # the host comes here, in no loop and under no condition
    is_loop_certain: bool = True  # the same of `loop`


@frozen_unique
class Touch:
    place: Designator  # resolved
    as_written: Designator  # with the names that `step` uses
    is_write: bool
    step: Step
    context: Context
    ahead: Ahead  # which knows the sizes that arrays have at that step
    may_not_exist: bool = False  # the step takes a structure, and this is one of its components
    is_hidden: bool = False  # a called procedure makes it

    def meaning_of(self, expr: Expr) -> object:
        """Equal for two touches if their resolved expressions take the same values."""
        context = self.context
        if context.is_conditional or context.facts:
            return expr, self.step
        numbers = {each: n for n, each in enumerate(context.counters)}

        def numbered(each: Expr) -> Expr:
            if each in numbers:
                return make.intrinsic("index", each.type, make.integer(numbers[each]))
            return with_children(each, numbered)

        ends = (x for each in context.counters.values() for x in (each.first, each.last, each.step))
        return numbered(expr), tuple(numbered(each.expr()) for each in ends)

    @property
    def guards(self) -> list[Expr]:
        """What must hold for the host to run a part of its loop, wherever that loop stands."""
        if self.context.loop is None or self.context.is_loop_certain:
            return []
        places = (x for x in all_expressions([self.context.loop]) if isinstance(x, Designator))
        wholes = {make.variable(x.root): None for x in places if x.root.has(Attribute.OPTIONAL)}
        return guards_of(located=list(wholes))


def touches_of(body: Body, ahead: Ahead, graph: CallGraph) -> list[Touch]:
    """In the order of the steps. A step's reads come before its stores."""
    return list(_Walk(ahead, graph).body(body, Context()))


@mutable
class _Walk:
    ahead: Ahead
    graph: CallGraph

    def body(self, body: Body, context: Context) -> Iterator[Touch]:
        for step in body:
            yield from self._own(step, context)
            if isinstance(step, Let) and not step.symbol.rank:
                value = self.ahead.resolved(step.value)
                if self._stays_the_same(value, context):
                    self.ahead.let(step.symbol, value)
            if isinstance(step, Reallocate):
                self.ahead.reallocate(step)
            for position, inner in enumerate(bodies(step)):
                yield from self.body(inner, self._inside(step, position, context))
            if context.loop and escaping_leaves((step,)):
                context = replace(context, is_conditional=True)

    def _own(self, step: Step, context: Context) -> Iterator[Touch]:
        if context.is_certain or (isinstance(step, ParallelLoop) and context.loop is None):
            for each in own_expressions(step):
                self.ahead.evaluates(self.ahead.resolved(each))
        found = dict.fromkeys(own_accesses(step, self.graph))
        places = [(each.place, each.is_write) for each in found if not each.reads_bounds_only]
        if isinstance(step, MatrixProduct | Reallocate):
            places = [(place, place in changed_by(step)) for place, _ in places]
        ahead = self.ahead.snapshot()
        named = {each.place for each in found if not each.is_hidden}
        for place, is_write in sorted(places, key=lambda each: each[1]):
            if place and not place.root.has(Attribute.GENERATED | Attribute.PARAMETER):
                resolved = ahead.resolved(replace(place, span=None))
                assert isinstance(resolved, Designator)
                yield Touch(
                    resolved, place, is_write, step, context, ahead, is_hidden=place not in named
                )

    def _stays_the_same(self, expr: Expr, context: Context) -> bool:
        if expr in context.counters:
            return True
        may_change = isinstance(expr, Designator) and not self.ahead.is_unchanged(expr)
        if may_change or isinstance(expr, Call):
            return False
        return all(self._stays_the_same(each, context) for each in evaluated_operands(expr))

    def _inside(self, step: Step, position: int, outer: Context) -> Context:
        context = replace(outer, is_certain=False)
        if isinstance(step, When):
            facts = _facts(self.ahead.resolved(step.condition), holds=position == 0)
            is_conditional = outer.loop is not None
            return replace(context, facts=(*outer.facts, *facts), is_conditional=is_conditional)
        counters = dict(outer.counters)
        for symbol, start, stop, by in ranges_of(step):
            first, last, stride = (index(self.ahead.resolved(each)) for each in (start, stop, by))
            if first.constant == stride.constant == 1:
                last = index(unclamped(last.expr()))
            counters[make.variable(symbol)] = Counter(first, last, stride)
        if outer.loop is None:
            context = replace(context, loop=step, is_loop_certain=outer.is_certain, facts=())
        return replace(context, counters=counters)


def _facts(condition: Expr, *, holds: bool) -> Iterator[Index]:
    """What a comparison of integers shows to be at least 0."""
    if isinstance(condition, Unary):
        yield from _facts(condition.operand, holds=holds != (condition.operator == ".not."))
    if not isinstance(condition, Binary):
        return
    left, right, operator = condition.left, condition.right, condition.operator
    if operator == (".and." if holds else ".or."):
        yield from (fact for each in (left, right) for fact in _facts(each, holds=holds))
    elif left.type.category is right.type.category is Category.INTEGER:
        gap = index(left) - right
        operator = operator if holds else _OPPOSITES.get(operator, "")
        if operator in (">=", ">", "=="):
            yield gap - int(operator == ">")
        if operator in ("<=", "<", "=="):
            yield gap * -1 - int(operator == "<")


_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "/=": "=="}
