"""Gathers the uses of one statement: the variables that it touches, and those that it passes."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from esharp.analysis.effects import CallGraph
from esharp.analysis.visibility import Visibility
from esharp.ir import make
from esharp.ir.entities import INTEGER, Attribute, Scope, ScopeKind, Symbol
from esharp.ir.expressions import Designator, Expr, Triplet
from esharp.ir.queries import INDIRECT, is_object, is_simple_type
from esharp.records import frozen
from esharp.residency.boundary import Boundary
from esharp.residency.calls import Calls
from esharp.residency.places import (
    ALL_OF_AN_AXIS,
    Subscript,
    cover,
    may_be_a_part,
    may_evaluate_early,
    outermost,
    unsure_axes,
    whole_array,
    with_parts,
    without_zero_stride,
)
from esharp.residency.sealed_calls import SealedCalls
from esharp.residency.storage import ALIASED, Storage, indirect_components, segment_start
from esharp.residency.uses import Action, Intent, Use, truth


@frozen
class Tracking:
    """What is known of the whole program's data and calls."""

    storage: Storage
    calls: Calls
    visibility: Visibility
    graph: CallGraph
    boundary: Boundary | None = None  # if other files are compiled apart
    has_ranks: bool = False  # so the runtime finds the storage of a dummy, and fetches for output
    plain_calls: Collection[int] = ()  # the ids of calls that launch nothing, and acquire nothing
    sealed_calls: SealedCalls | None = None

    @property
    def end_of_program(self) -> Use:
        return Use(Action.END_PROGRAM, operands=(truth(not self.calls.is_closed),))


class Touches:
    """`unsteady` holds variables that change between the runtime's call and their use."""

    def __init__(self, facts: Tracking, scope: Scope, unsteady: Iterable[Symbol] = ()) -> None:
        self.facts, self.scope, self.unsteady = facts, scope, set(unsteady)
        self._storage = facts.storage
        self.undeclared: set[Symbol] = set()  # generated variables that do not exist yet
        self._found: dict[Use, None] = {}
        self.families: set[Symbol] = set()  # all that it touches, tracked or not
        self.stored: set[Symbol] = set()
        self.doubts_shapes = False  # gfortran may walk an array by the shape of another
        self.shapes_differ: Expr = make.TRUE  # a test of that, for the statement at hand
        self._only_if: Expr | None = None
        self.acquires_late = False  # the runtime fetches an item only as it is written out
        self.is_for_output = False  # so rank 0 need keep what is being read only for this statement
        self.has_calls = False
        self.may_launch = False
        self.leaves_the_file = False  # it calls code elsewhere, which may touch arrays
        self.may_store_midway = False  # a function in it may leave data newer on the device
        self.has_side_effects = False  # on variables that it does not name
        self.rebinds = False  # it may point a pointer elsewhere, or move an allocation

    @property
    def uses(self) -> list[Use]:
        """What is replaced comes last, since the statement may read it first."""
        settled = dict.fromkeys(filter(None, map(self._settled, self._found)))
        uses = sorted(settled, key=lambda each: each.intent is Intent.REPLACE)
        peeks = [each for each in uses if each.action is Action.PEEK]
        return [replace(x, operands=(truth(x is peeks[0]),)) if x in peeks else x for x in uses]

    def _settled(self, use: Use) -> Use | None:
        if use.action.is_for_mpi:
            return replace(use, intent=Intent.WRITE) if self.may_launch else use
        if use.action is Action.LEND:
            return use if self.may_launch else None
        if use.action is Action.PEEK and self.has_calls:  # which may have output of their own
            use = replace(use, action=Action.ACQUIRE)
        intent = Intent.WRITE if use.intent is Intent.REPLACE and self.has_calls else use.intent
        is_held = self.may_store_midway or (use.is_held and self.may_launch)
        return replace(use, intent=intent, is_held=is_held)

    def add(self, use: Use) -> None:
        self._found[replace(use, only_if=self._only_if) if self._only_if else use] = None

    def unnamed(self, action: Action, intent: Intent) -> None:
        storage = self._storage
        is_needed = storage.tracks_shared if action is Action.ACQUIRE_SHARED else storage.tracks_any
        if is_needed or storage.has_other_files:
            self.add(
                Use(action, None, Intent.READ if intent is Intent.READ else Intent.WRITE, True)
            )

    def can_name(self, symbol: Symbol) -> bool:
        if symbol.has(Attribute.GENERATED):
            return symbol not in self.undeclared
        name = self.facts.visibility.name(symbol, self.scope) if symbol.owner else None
        return name is not None and name.module is None

    def _is_steady(self, symbol: Symbol) -> bool:
        return symbol not in self.unsteady and self.can_name(symbol)

    def narrow(self, subscript: Subscript) -> Subscript:
        if isinstance(subscript, Triplet):
            bounds = filter(None, (subscript.lower, subscript.upper, subscript.stride))
        else:
            bounds = filter(None, [subscript])
        is_known = all(may_evaluate_early(each, self._is_steady) for each in bounds)
        return without_zero_stride(subscript) if is_known else ALL_OF_AN_AXIS

    def touch(self, place: Designator, intent: Intent, *, lasts: bool = False) -> None:
        """Its own bytes. `lasts`: the host may come to them after a call of the statement's."""
        if intent is not Intent.READ:
            self.stored.add(place.root)
        if not self._is_tracked(place):
            return
        if any(unsure_axes(place, self.narrow)):
            self.touch_all_around(place, intent, lasts=lasts)
        elif self.doubts_shapes and place.rank and self.shapes_differ != make.FALSE:
            self._only_if = None if self.shapes_differ == make.TRUE else self.shapes_differ
            self.touch_all_around(place, intent, lasts=lasts)
            self._only_if = None
        self._touch_cover(place, intent, lasts)

    def _touch_cover(self, place: Designator, intent: Intent, lasts: bool) -> None:
        held = self._cover(place)
        if held is None:
            owner = place.root.owner
            is_hidden_local = not self.can_name(place.root) and (
                owner is None or owner.kind is ScopeKind.CONSTRUCT
            )
            if segment_start(place) or not is_hidden_local or place.root.has(Attribute.POINTER):
                self._touch_family(place, intent)
            return
        is_all_of_it = held.parts == with_parts(place.parts).parts and not place.substring
        if intent is Intent.REPLACE and not is_all_of_it:
            intent = Intent.WRITE
        peeks = self.is_for_output and intent is Intent.READ and is_simple_type(held.type)
        self.add(Use(Action.PEEK if peeks else Action.ACQUIRE, held, intent, lasts))

    def touch_all_around(self, place: Designator, intent: Intent, *, lasts: bool = False) -> None:
        """All the storage that holds it, which code that goes past a bound may reach."""
        if not self._is_tracked(place):
            return
        if intent is not Intent.READ:
            intent = Intent.WRITE
            self.stored.add(place.root)
        if not may_be_a_part(whole := outermost(place)):
            self._touch_cover(whole, intent, lasts)
        elif self.facts.has_ranks and self._has_address(whole):
            shared = truth(self._is_shared(place))
            self.add(Use(Action.ACQUIRE_AROUND, whole, intent, True, (shared,)))
        else:
            self._touch_family(place, intent)

    def _has_address(self, whole: Designator) -> bool:
        is_plain = len(whole.parts) == 1 and not is_object(whole.root)
        return is_plain and self._cover(whole) == whole

    def _is_shared(self, place: Designator) -> bool:
        return "ES_SHARED" in self._storage.marks(place)

    def _touch_family(self, place: Designator, intent: Intent) -> None:
        self.unnamed(
            Action.ACQUIRE_SHARED if self._is_shared(place) else Action.ACQUIRE_ALL, intent
        )

    def _cover(self, place: Designator) -> Designator | None:
        return cover(place, self.narrow, self._storage) if self.can_name(place.root) else None

    def _is_tracked(self, place: Designator) -> bool:
        family = self._storage.family(place)
        self.families.update(filter(None, [family]))
        return self._storage.is_tracked(family)

    def touch_if_copied(self, array: Designator, intent: Intent) -> None:
        held = self._cover(array)
        if held is None or held.parts != with_parts(array.parts).parts:
            self.touch(array, intent, lasts=True)
        elif self._is_tracked(array):
            self.add(Use(Action.ACQUIRE_IF_COPIED, held, intent, True))

    def touch_descriptor(self, place: Designator) -> None:
        """A kernel never changes one, so the host need say only when it does."""
        self.stored.add(place.root)
        if len(place.parts) > 1 and place.parts[-1].symbol.has(INDIRECT):
            self.touch(with_parts(place.parts[:-1]), Intent.WRITE, lasts=True)

    def touch_deeply(
        self, place: Designator, intent: Intent, *, lasts: bool = False, pointers: bool = False
    ) -> None:
        """With its allocatable components, and with `pointers` what its pointers point at."""
        self.touch(place, intent, lasts=lasts)
        self._touch_components(place, intent, lasts, pointers)

    def _touch_components(
        self, place: Designator, intent: Intent, lasts: bool, pointers: bool
    ) -> None:
        derived, last = place.type.derived, place.parts[-1].symbol
        inner = indirect_components(derived)
        if any(each.has(Attribute.POLYMORPHIC) for each in (last, *inner)):
            self.unnamed(Action.ACQUIRE_SHARED, intent)
            return
        families = [
            ALIASED if each.has(Attribute.POINTER) else each
            for each in inner
            if pointers or not each.has(Attribute.POINTER)
        ]
        self.families.update(families)
        if derived is None or not any(map(self._storage.is_tracked, families)):
            return
        is_recursive = any(part.symbol.type.derived is derived for part in place.parts[:-1])
        is_hidden = any(each.has(Attribute.PRIVATE) for each in derived.components)
        if place.rank or is_recursive or is_hidden or ALIASED in families:
            self.unnamed(Action.ACQUIRE_SHARED, intent)
            return
        for each in derived.components:
            component = make.component(place, each)
            if each.has(Attribute.ALLOCATABLE):
                self.touch(component, intent, lasts=lasts)
            if not each.has(Attribute.POINTER):
                self._touch_components(component, intent, lasts, pointers)

    def lend(self, place: Designator) -> None:
        lender = self._storage.lender(place)
        if lender is None or not self._is_tracked(place):
            return
        if (held := self._cover(place)) and not is_object(held.parts[-1].symbol):
            self.add(Use(Action.LEND, whole_array(held), operands=(make.integer(lender, INTEGER),)))
