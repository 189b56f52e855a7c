"""Reduces the body of a loop to what decides which elements of some variables it touches.

The *outline* keeps loops, branches, jumps and the uses of those variables. Its subscripts, bounds
and conditions are text for isl, in which each value that is not linear is an *unknown*:

    do k = 1, count(i)          Repeated(u1 from 1 to u0)
      w(k + 1) = x(k, i)          Touched(w, u1 + 1, stored)

Two expressions get one unknown if they surely have one value. For that, a variable has a new
version after each store, and at the start of a loop that stores to it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import count

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.overlap import route_of
from esharp.analysis.propagation import substituted
from esharp.elemental.loops.appends import appended_to
from esharp.elemental.loops.outline_nodes import (
    Branched,
    Enclosed,
    Filled,
    Left,
    Node,
    Repeated,
    Text,
    Touched,
    Unknown,
)
from esharp.elemental.loops.uses import Use, Uses, subscripts_of
from esharp.ir import make
from esharp.ir.entities import INDEX, Category, Symbol
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Literal, Unary
from esharp.ir.indices import extent, index, lower_bound
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Leave,
    Let,
    Loop,
    ParallelLoop,
    Region,
    Repeat,
    Route,
    Step,
    Store,
    When,
)
from esharp.ir.queries import evaluated_operands, scalar_symbol, subject_of
from esharp.ir.walk import all_steps, children, has_at_most
from esharp.records import frozen

_MOST_NODES = 200  # of a value that takes its name's place
_MOST_TEXT = 2000  # characters
_COMPARISONS = {"==": "=", "/=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}


@frozen
class _Value:
    key: Hashable
    depth: int
    is_steady: bool


class Outline:
    def __init__(self, loop: ParallelLoop, uses: Uses, routes: Collection[Route]) -> None:
        self.unknowns: dict[Hashable, Unknown] = {}
        self.overwritten: set[Route] = set()  # some store does not follow a use of its element
        self.lists: set[Route] = set()  # those that a loop appends to
        self._uses, self._routes = uses, routes
        self._depth, self._serial, self._is_certain = 0, count(), False
        self._versions: dict[Route, _Value] = {}
        self._names: dict[Symbol, tuple[_Value, Text | None]] = {}
        self._steady: dict[Symbol, Expr] = {}
        self._numbers: dict[Symbol, Text] = {}  # what some variables hold just now
        self._renew([*uses.stored_routes(), *((each,) for each in loop.indices)])
        self.body = self._block(loop.body, {}, is_certain=True)

    def within(self, bounds: Sequence[tuple[Expr, Expr]]) -> list[tuple[Text, Text]]:
        """Steady bounds, in the same unknowns as the outline has."""
        self._is_certain = False
        return [(self._size(low), self._size(high)) for low, high in bounds]

    def _renew(self, routes: Iterable[Route]) -> None:
        for route in routes:
            self._versions[route] = self._new_value()
            self._numbers.pop(route[0], None)

    def _new_value(self) -> _Value:
        return _Value(next(self._serial), self._depth, is_steady=False)

    def _block(
        self, body: Body, outer: dict[Hashable, bool], is_certain: bool = False
    ) -> list[Node]:
        """`outer`: the elements that have surely been used, and whether they have been stored."""
        seen = dict(outer)
        nodes: list[Node] = []
        for step in body:
            self._is_certain = is_certain and not isinstance(step, When)
            nodes += self._touches(step, seen)
            nodes += self._inside(step, seen)
            is_certain = is_certain and not escaping_leaves((step,))
            number = self._stored_number(step)
            self._renew(self._changed_by(step))
            self._numbers |= number
            if isinstance(step, Let):
                self._define(step)
        return nodes

    def _stored_number(self, step: Step) -> dict[Symbol, Text]:
        if isinstance(step, Store) and isinstance(step.value, Literal):
            if (symbol := scalar_symbol(step.target)) and _is_integer(step.value):
                return {symbol: Text(str(step.value.value))}
        return {}

    def _changed_by(self, step: Step) -> list[Route]:
        if isinstance(step, Declare | Accumulate):
            return [(step.symbol,)]
        return [route_of(each.place) for each in self._uses.at(step) if each.is_write]

    def _define(self, step: Let) -> None:
        value = self._value(step.value)
        text = None
        if not step.symbol.rank and _is_integer(step.value):
            text = self._linear(step.value)
        elif not step.symbol.rank and step.value.type.category is Category.LOGICAL:
            text = self._condition(step.value)
        self._names[step.symbol] = value, text if text and len(text.isl) < _MOST_TEXT else None
        if value.is_steady and has_at_most(whole := self._spelled_out(step.value), _MOST_NODES):
            self._steady[step.symbol] = whole
        elif value.is_steady:
            self._names[step.symbol] = self._new_value(), None

    def _spelled_out(self, steady: Expr) -> Expr:
        return substituted(steady, self._steady)

    def _touches(self, step: Step, seen: dict[Hashable, bool]) -> Iterable[Node]:
        for use in sorted(self._uses.at(step), key=lambda each: each.is_write):
            whole = route_of(use.place)
            route = next((x for x in (whole, whole[:-1]) if x in self._routes), None)
            if route is None:
                continue
            if use.place.rank:
                yield self._all_of(use)
                continue
            at = tuple(map(self._size, subscripts_of(use.place)))
            if seen.get((route, at)):
                continue
            is_sure = use.is_write and route == whole and isinstance(step, Store)
            if use.is_write and not is_sure:
                yield Touched(at, is_write=False, routes={route})
            if is_sure and (route, at) not in seen:
                self.overwritten.add(route)
            if use.is_write or (route, at) not in seen:
                yield Touched(at, use.is_write, is_sure, routes={route})
            seen[route, at] = is_sure

    def _all_of(self, use: Use) -> Node:
        """A call that is given an array may use any of it, but keeps to its plane or column."""
        whole = make.variable(use.place.root)
        axes = [self._counter() for _ in range(whole.rank)]
        at = tuple(Text(each.name, frozenset([each])) for each in axes)
        given = use.place.parts[0].subscripts or ()
        fixed = {
            n: self._size(x) for n, x in enumerate(given) if isinstance(x, Expr) and not x.rank
        }
        at = tuple(fixed.get(axis, each) for axis, each in enumerate(at))
        kinds = (False, True) if use.is_write else (False,)
        nodes: list[Node] = [Touched(at, x, False, routes={(whole.root,)}) for x in kinds]
        for axis, counter in enumerate(axes):
            first = lower_bound(whole, axis)
            last = (index(first) + extent(whole, axis) - 1).expr()
            counter.depth += whole.rank - axis
            counted = self._size(first), self._size(last), 1
            nodes = [Repeated(counter, counted, nodes, False, use.step, routes={(whole.root,)})]
        return nodes[0]

    def _counter(self) -> Unknown:
        (counter,) = self._unknown(self._new_value(), make.ZERO).unknowns
        return counter

    def _inside(self, step: Step, seen: dict[Hashable, bool]) -> list[Node]:
        node: Node
        match step:
            case Leave():
                return [Left(step.label, routes={None})]
            case When():
                condition, numbers = self._condition(step.condition), dict(self._numbers)
                then = self._block(step.then, seen)
                self._numbers = {x: y for x, y in numbers.items() if self._numbers.get(x) == y}
                otherwise = self._block(step.otherwise, seen)
                self._numbers = {x: y for x, y in numbers.items() if self._numbers.get(x) == y}
                node = Branched(condition, then, otherwise, routes=_routes_in(then + otherwise))
            case Region():
                numbers, body = dict(self._numbers), self._block(step.body, seen)
                self._numbers = {x: y for x, y in numbers.items() if self._numbers.get(x) == y}
                self._renew(x for each in all_steps(step.body) for x in self._changed_by(each))
                node = Enclosed(step.label, body, routes=_routes_in(body))
            case Loop() | Repeat():
                return self._loop(step, seen)
            case _:
                return []
        return [node] if node.routes else []

    def _loop(self, step: Loop | Repeat, seen: dict[Hashable, bool]) -> list[Node]:
        counted = None
        if isinstance(step, Loop) and (stride := index(step.step).constant):
            counted = self._size(step.start), self._size(step.stop), stride
        changed = dict.fromkeys(x for each in all_steps(step.body) for x in self._changed_by(each))
        lists = [x for x in appended_to(step) if x[0] in self._routes]
        lengths = [self._linear(make.variable(length)) for _, length in lists]
        self._depth, self._is_certain = self._depth + 1, False
        self._renew(changed)
        value = self._new_value()
        (counter,) = self._unknown(value, make.ZERO).unknowns
        ends = (each.unknowns for each in counted[:2]) if counted else ()
        counter.is_anchored = any(all(x.is_anchored for x in each) for each in ends)
        if isinstance(step, Loop):
            self._names[step.variable] = value, None
        body = self._block(step.body, seen)
        self._depth -= 1
        self._renew(changed)
        is_endless, routes = isinstance(step, Repeat), _routes_in(body)
        nodes: list[Node] = [Repeated(counter, counted, body, is_endless, step, routes=routes)]
        for (route, length), below in zip(lists, lengths, strict=True):
            self.lists.add(route)
            nodes.append(Filled(below, self._linear(make.variable(length)), routes={route}))
        return nodes if routes else []

    def _size(self, expr: Expr) -> Text:
        text = self._linear(expr)
        for each in text.unknowns:
            each.is_size = True
        return text

    def _linear(self, expr: Expr) -> Text:
        terms = [(multiple, self._product(factors)) for multiple, factors in index(expr).terms]
        texts = sorted(f"{multiple}*({x.isl})" if x else str(multiple) for multiple, x in terms)
        return _joined(" + ".join(texts) or "0", *(x for _, x in terms if x))

    def _product(self, factors: tuple[Expr, ...]) -> Text | None:
        if len(factors) < 2:
            return self._factor(factors[0]) if factors else None
        values = [self._value(each) for each in factors]
        key = frozenset(Counter(each.key for each in values).items())
        whole = factors[0]
        for each in factors[1:]:
            whole = make.binary("*", make.convert(whole, INDEX), each)
        return self._unknown(_combined(key, values), whole)

    def _factor(self, expr: Expr) -> Text:
        symbol = scalar_symbol(expr)
        if symbol in self._numbers:
            return self._numbers[symbol]
        if symbol in self._names and (text := self._names[symbol][1]):
            return self._mentioned(text)
        if isinstance(expr, Intrinsic) and expr.name in ("min", "max"):
            operands = [self._linear(each) for each in children(expr)]
            return _joined(f"{expr.name}({', '.join(x.isl for x in operands)})", *operands)
        if isinstance(expr, Binary) and expr.operator == "/":
            if (divisor := index(expr.right).constant) and divisor > 0:
                x = self._linear(expr.left)  # it rounds towards zero
                halves = f"floor(max({x.isl}, 0)/{divisor}) + ceil(min({x.isl}, 0)/{divisor})"
                return _joined(halves, x)
        return self._unknown(self._value(expr), expr)

    def _condition(self, expr: Expr) -> Text:
        symbol = scalar_symbol(expr)
        if symbol in self._names and (text := self._names[symbol][1]):
            return self._mentioned(text)
        if isinstance(expr, Unary):
            inner = self._condition(expr.operand)
            return _joined(f"not ({inner.isl})", inner) if expr.operator == ".not." else inner
        if isinstance(expr, Binary) and expr.operator in (".and.", ".or."):
            left, right = self._condition(expr.left), self._condition(expr.right)
            return _joined(f"({left.isl}) {expr.operator[1:-1]} ({right.isl})", left, right)
        if isinstance(expr, Binary) and all(map(_is_integer, children(expr))):
            left, right = self._linear(expr.left), self._linear(expr.right)
            return _joined(f"{left.isl} {_COMPARISONS[expr.operator]} {right.isl}", left, right)
        truth = self._unknown(self._value(expr), make.merge(make.ONE, make.ZERO, expr))
        return _joined(f"{truth.isl} > 0", truth)

    def _unknown(self, value: _Value, expr: Expr) -> Text:
        if value.key not in self.unknowns:
            steady = self._spelled_out(expr) if value.is_steady else None
            name = f"u{len(self.unknowns)}"
            self.unknowns[value.key] = Unknown(name, value.depth, steady, value.is_steady)
        unknown = self.unknowns[value.key]
        unknown.is_certain |= self._is_certain
        return self._mentioned(Text(unknown.name, frozenset([unknown])))

    def _mentioned(self, text: Text) -> Text:
        for each in text.unknowns:
            each.mentions += 1
        return text

    def _value(self, expr: Expr) -> _Value:
        if (symbol := scalar_symbol(expr)) in self._names:
            return self._names[symbol][0]
        if isinstance(expr, Literal):
            return _Value(expr, 0, is_steady=True)
        if not isinstance(expr, Designator | Unary | Binary | Intrinsic) or expr.rank:
            return self._new_value()
        inner = [self._value(each) for each in evaluated_operands(expr)]
        what: Hashable = getattr(expr, "operator", None), getattr(expr, "name", None), expr.type
        if isinstance(expr, Intrinsic):
            what = what, tuple(each is None for each in expr.arguments)
        if place := expr if isinstance(expr, Designator) else subject_of(expr):
            if place.substring:
                return self._new_value()
            route = route_of(place)
            # A store to an element leaves the bounds of its array alone.
            lengths = range(1, len(route) + (place is expr or place.root in self._uses.own))
            inner += filter(None, (self._versions.get(route[:n]) for n in lengths))
            if place.root in self._names:
                inner.append(self._names[place.root][0])
            what = what, route
        return _combined((what, *(each.key for each in inner)), inner)


def _combined(key: Hashable, operands: list[_Value]) -> _Value:
    depth = max((each.depth for each in operands), default=0)
    return _Value(key, depth, all(each.is_steady for each in operands))


def _joined(text: str, *parts: Text) -> Text:
    return Text(text, frozenset().union(*(each.unknowns for each in parts)))


def _routes_in(nodes: list[Node]) -> set[Route | None]:
    return set().union(*(each.routes for each in nodes))


def _is_integer(expr: Expr) -> bool:
    return expr.type.category is Category.INTEGER
