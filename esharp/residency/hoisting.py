"""Moves a use out of a DO loop that launches no kernel, so that the loop itself stays as it was."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Designator, Expr, Triplet
from esharp.ir.indices import Index, extent, index, lower_bound
from esharp.ir.queries import INDIRECT, is_inquiry, is_plain_scalar, scalar_symbol
from esharp.ir.statements import Range
from esharp.ir.walk import children
from esharp.residency.bounds import has_end
from esharp.residency.places import ALL_OF_AN_AXIS, Subscript, cover, unsure_axes
from esharp.residency.storage import Storage, segment_start
from esharp.residency.uses import Action, Intent, Use

_SHARES_STORAGE = Attribute.POINTER | Attribute.TARGET | Attribute.ALIAS


@dataclass
class QuietLoop:
    storage: Storage
    can_name: Callable[[Symbol], bool]  # just before the loop
    counted: Range | None  # if its bounds can be evaluated there
    stored: set[Symbol]
    has_side_effects: bool
    rebinds: bool

    def widened(self, use: Use, is_certain: bool) -> Use | None:
        """One that does for all trips; None if there is none. `is_certain`: each trip has it."""
        place = use.place
        intent = Intent.WRITE if use.intent is Intent.REPLACE else use.intent
        if place is None:
            is_for_all = use.action is Action.CALL_OUT or use.action.name.startswith("ACQUIRE")
            return use if is_for_all else None
        if use.action is Action.ACQUIRE_AROUND:
            if self.can_name(place.root) and self._stays_bound(place):
                return use
            is_shared = use.operands == (make.TRUE,)
            return Use(
                Action.ACQUIRE_SHARED if is_shared else Action.ACQUIRE_ALL, None, intent, True
            )
        if use.action not in (Action.ACQUIRE, Action.ACQUIRE_IF_COPIED):
            return None
        if not self.can_name(place.root) or not self._stays_bound(place):
            return None
        if not all(map(self._is_invariant, use.guards)):
            return None
        guards, way = use.guards, place.parts[: segment_start(place)]
        if any(part.subscripts or part.symbol.has(Attribute.POINTER) for part in way):
            # Following these is safe only if the loop would.
            if not (is_certain and self.counted and self._direction):
                return None
            order = "<=" if self._direction > 0 else ">="
            guards = (make.compare(self.counted.start, order, self.counted.stop), *guards)
        wider = cover(place, self.over_all_trips, self.storage)
        return Use(Action.ACQUIRE, wider, intent, guards=guards) if wider else None

    def if_astray(self, use: Use) -> Use | None:
        """What must stay in the loop, where the wider use rests on a bound that may be false."""
        if use.action is Action.ACQUIRE_AROUND:
            return None
        tests: list[Expr] = []
        for whole, axis, ends in unsure_axes(use.place, self.over_all_trips) if use.place else ():
            for position in (index(each) - lower_bound(whole, axis) for each in ends):
                tests.append(make.compare(position.expr(), "<", make.ZERO))
                if has_end(whole, axis):
                    tests.append(make.compare(position.expr(), ">=", extent(whole, axis)))
        return replace(use, only_if=make.any_of(tests)) if tests else None

    def replaces(self, use: Use, wider: Use) -> bool:
        """Whether, if each trip has this use, the loop stores to every element of the wider one."""
        if use.intent is not Intent.REPLACE or not (use.place and wider.place and self.counted):
            return False
        *way, last = use.place.parts
        if self.rebinds or abs(self._direction) != 1 or self.storage.may_be_spanned(use.place):
            return False
        moving = [each for each in last.subscripts or () if self.over_all_trips(each) != each]
        if any(part.subscripts for part in way) or len(moving) != 1:
            return False
        counter = index(make.variable(self.counted.variable))
        return isinstance(moving[0], Expr) and self._is_invariant(
            (index(moving[0]) - counter).expr()
        )

    @property
    def _direction(self) -> int:
        step = self.counted.step if self.counted else None
        return 1 if step is None else integer_value(step) or 0

    def _stays_bound(self, place: Designator) -> bool:
        """What is allocated in the loop is new, and so is not on the device."""
        symbols = (part.symbol for part in place.parts if part.symbol.has(INDIRECT))
        return not self.rebinds or not any(
            each.has(Attribute.POINTER) or self.storage.is_moved(each) for each in symbols
        )

    def _is_invariant(self, expr: Expr) -> bool:
        inner = children(expr)
        subject = inner.pop(0) if is_inquiry(expr) else expr
        if isinstance(subject, Designator) and not subject.root.has(Attribute.PARAMETER):
            root = subject.root
            if self.has_side_effects or not self.can_name(root) or root.has(Attribute.OPTIONAL):
                return False
            if subject is expr:
                is_changed = may_change_unnamed(root, self.stored, self.storage)
                return is_plain_scalar(expr) and not is_changed
            if len(subject.parts) > 1 or children(subject):
                return False
            return not root.has(INDIRECT) or not (self.rebinds or root in self.stored)
        return all(map(self._is_invariant, [*inner, *([] if subject is expr else [subject])]))

    def over_all_trips(self, subscript: Subscript) -> Subscript:
        if isinstance(subscript, Expr):
            if self._is_invariant(subscript):
                return subscript
            subscript = Triplet(subscript, subscript)
        if subscript.stride:
            bounds = filter(None, (subscript.lower, subscript.upper, subscript.stride))
            return subscript if all(map(self._is_invariant, bounds)) else ALL_OF_AN_AXIS
        return Triplet(self._extreme(subscript.lower, -1), self._extreme(subscript.upper, 1))

    def _extreme(self, bound: Expr | None, sign: int) -> Expr | None:
        """Its largest value over the trips, or with the sign -1 its least. None if unknown."""
        if bound is None or self._is_invariant(bound):
            return bound
        result = index(0)
        for multiple, factors in index(bound).terms:
            if all(map(self._is_invariant, factors)):
                result += Index([(multiple, factors)])
                continue
            counted = self.counted
            if not (counted and self._direction):
                return None
            if [scalar_symbol(each) for each in factors] != [counted.variable]:
                return None
            is_at_end = multiple * sign * self._direction > 0
            result += index(counted.stop if is_at_end else counted.start) * multiple
        return result.expr()


def may_change_unnamed(variable: Symbol, stored: set[Symbol], storage: Storage) -> bool:
    """Whether stores to these may change it, by its own name or by another."""
    has_other_name = storage.is_associated(variable) or variable.has(_SHARES_STORAGE)
    return has_other_name or any(_may_be(variable, each) for each in stored)


def _may_be(scalar: Symbol, stored: Symbol) -> bool:
    """A dummy may be any variable of its type that the caller could reach, or an element of one."""
    pair = (scalar, stored)
    if scalar is stored or scalar.type != stored.type:
        return scalar is stored
    dummies = [each.has(Attribute.DUMMY) and not each.has(Attribute.VALUE) for each in pair]
    is_outer = scalar.owner is not stored.owner or stored.has(Attribute.COMMON)
    return all(dummies) or (any(dummies) and is_outer)
