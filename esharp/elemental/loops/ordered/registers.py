"""Keeps a total in a variable of the batch's own, so that no addition waits for memory.

    $s = s
    do trip = first, last
      $s = $s + terms(trip)
    s = $s

That touches `s` even if no trip does. It may be a constant of the caller's, or shared by the user's
own threads, so it is then stored only if it has changed. What may not exist is held only if each
trip stores to it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from esharp.elemental.loops.accumulations import fixed_position, identity_of
from esharp.elemental.loops.ordered.dataflow import Dataflow
from esharp.ir import make
from esharp.ir.entities import Attribute, Category, Type
from esharp.ir.expressions import Designator, Expr
from esharp.ir.loops import Body, Declare, Route, Step, Store, When
from esharp.ir.queries import INDIRECT, evaluated_operands, is_simple_type
from esharp.ir.walk import children, own_expressions


def is_always_there(place: Designator) -> bool:
    is_direct = not any(x.symbol.has(INDIRECT | Attribute.OPTIONAL) for x in place.parts)
    return is_direct and fixed_position(place) is not None


class Registers:
    def __init__(
        self,
        uses: Dataflow,
        steps: Collection[Step],
        routes: Collection[Route],
        is_invariant: Callable[[Expr], bool],
    ) -> None:
        self._uses, self._is_invariant = uses, is_invariant
        self._places: dict[Route, set[Designator]] = defaultdict(set)
        pending = [each for step in steps for each in own_expressions(step)]
        while pending:
            expr = pending.pop()
            if isinstance(expr, Designator) and uses.route(expr) in routes:
                self._places[uses.route(expr)].add(expr)
            pending += evaluated_operands(expr)
        self._held: dict[object, tuple[Designator, Designator | None]] = {}
        self._surely_stored: set[Designator | None] = set()

    def of(self, place: Designator, *, is_sure: bool = False) -> Designator | None:
        """`is_sure`: each trip stores to it here."""
        if (key := identity_of(place)) not in self._held:
            new = make.variable(make.generated(place.parts[-1].symbol.name, place.type))
            self._held[key] = place, new if self._may_hold(place, is_sure) else None
        _, register = self._held[key]
        if is_sure:
            self._surely_stored.add(register)
        return register

    def _may_hold(self, place: Designator, is_sure: bool) -> bool:
        places = self._places.get(self._uses.route(place))
        if not places or place.rank or not is_simple_type(place.type) or place.type.kind > 8:
            return False
        if len({len(each.parts) for each in places}) > 1:
            return False
        if all(map(is_always_there, places)):
            return True
        return is_sure and len(places) == 1 and all(map(self._is_invariant, children(place)))

    def around(self, body: Body) -> Body:
        copies = {place: register for place, register in self._held.values() if register}
        sure = [
            place
            for place, register in copies.items()
            if register in self._surely_stored or place.root.has(Attribute.GENERATED)
        ]
        before, after = taken_and_given_back(copies, sure)
        return *before, *body, *after


def taken_and_given_back(
    copies: Mapping[Designator, Designator], surely_stored: Collection[Designator] = ()
) -> tuple[Body, Body]:
    """A copy is compared with its own first value. Another thread may have changed the place."""
    before: list[Step] = []
    after: list[Step] = []
    for place, copy in copies.items():
        if place in surely_stored:
            before += Declare(copy.root), Store(copy, place)
            after.append(Store(place, copy))
        else:
            first = make.variable(make.generated(f"first_{copy.root.name}", copy.type))
            before += Declare(first.root), Store(first, place)
            before += Declare(copy.root), Store(copy, first)
            after.append(When(differ(first, copy), (Store(place, copy),)))
    return tuple(before), tuple(after)


def differ(first: Expr, second: Expr) -> Expr:
    """In any bit."""
    of = first.type
    if of.category is Category.COMPLEX:
        part = Type(Category.REAL, of.kind)
        return make.any_of(
            differ(*(make.intrinsic(name, part, each) for each in (first, second)))
            for name in ("real", "aimag")
        )
    if of.category is Category.REAL:
        bits = make.integer(0, Type(Category.INTEGER, of.kind))
        first, second = (
            make.intrinsic("transfer", bits.type, x, bits, None) for x in (first, second)
        )
    return make.compare(first, ".neqv." if of.category is Category.LOGICAL else "/=", second)
