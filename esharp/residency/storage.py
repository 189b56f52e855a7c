"""Which variables may have bytes on the device, and for how long those may stay there."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator

from esharp.analysis.effects import own_variables
from esharp.ir import make
from esharp.ir.constants import constant_shape
from esharp.ir.entities import (
    UNKNOWN,
    Attribute,
    Category,
    DerivedType,
    Program,
    Scope,
    ScopeKind,
    Shape,
    Symbol,
    Type,
)
from esharp.ir.expressions import Designator, Expr, Opaque
from esharp.ir.queries import INDIRECT, is_object, stored_components
from esharp.ir.statement_walk import (
    all_statements,
    construct_scopes,
    has_entry,
    procedure_scopes,
)
from esharp.ir.statements import Construct
from esharp.ir.walk import children
from esharp.partition.stacks import MOST_ON_THE_STACK
from esharp.residency.bounds import hides_its_size

# Stands for all that pointers, COMMON and EQUIVALENCE may reach under other names.
ALIASED = Symbol("aliased", UNKNOWN)
BY_POINTER, FOR_ITS_LIFE = -1, 0  # lenders, beside the numbers of procedures


def segment_start(place: Designator) -> int:
    """The position of the part whose storage holds the place: the root, or a later descriptor."""
    return max((n for n, part in enumerate(place.parts) if part.symbol.has(INDIRECT)), default=0)


def _holds_arrays(of: Type, also: Attribute = Attribute.NONE) -> bool:
    parts = stored_components(of.derived)
    return any(each.has(also) or (each.rank and not each.has(INDIRECT)) for each in parts)


def indirect_components(derived: DerivedType | None) -> list[Symbol]:
    """The pointer and allocatable components that a structure leads to, at any depth."""
    types, found = [derived] if derived else [], []
    for each in types:  # grows as we go
        for component in each.components:
            found += [component] if component.has(INDIRECT) else []
            if component.type.derived and component.type.derived not in types:
                types.append(component.type.derived)
    return found


def _is_small(symbol: Symbol) -> bool:
    shape = constant_shape(make.variable(symbol)) if symbol.shape is Shape.EXPLICIT else None
    return shape is not None and math.prod(shape) <= MOST_ON_THE_STACK


def has_vector_subscript(place: Designator) -> bool:
    return any(each.rank for each in children(place))


def is_strided_by_parent(place: Designator) -> bool:
    """Whether it is a component or substring of each element of an array, as `points%x` is."""
    return place.rank > 0 and (place.substring is not None or not place.parts[-1].has_rank)


class Storage:
    """Variables that may name the same bytes form a family, which is tracked or not as a whole.

    A variable stands for its own bytes. A pointer or allocatable component stands for what it
    refers to, in every structure of its type.
    """

    def __init__(self, program: Program, unit: str = "") -> None:
        self.scopes = procedure_scopes(program)
        self.has_other_files = bool(unit)
        # If the numbers of two files should meet, data only comes back sooner.
        first = 1 + (zlib.crc32(ascii(unit).encode()) // 4 if unit else 0)
        self.numbers = {scope: number for number, scope in enumerate(self.scopes, first)}
        self._bans_all = False
        self.selectors: dict[Symbol, Expr] = {}
        self.moved: set[Symbol] = set()  # by move_alloc
        self.read_on_entry: set[Symbol] = set()  # dummies that a declaration reads
        self._pointings: set[tuple[Symbol, Symbol]] = set()  # the roots on each side of =>
        self._spanned: set[Symbol] = set()  # roots that hold a pointer at such as `points%x`
        self._parents: dict[Symbol, Symbol] = {}
        self._resident: set[Symbol] = set()
        self._banned: set[Symbol] = set()
        self._summary: tuple[set[Symbol], set[Symbol]] | None = None
        self._without_exits = {each for each in self.scopes if _has_unseen_ends(each)}
        for scope in self.scopes:
            self._read_selectors(scope)
        for scope in self.scopes:
            for each in (scope, *construct_scopes(scope.body)):
                self._ban_unannounced(each)

    def _read_selectors(self, scope: Scope) -> None:
        constructs = (each for each in all_statements(scope.body) if isinstance(each, Construct))
        for construct in constructs:
            for name, selector in construct.selectors:
                symbols = (inner.names.get(name) for inner in construct.scopes)
                found = {each: selector for each in symbols if isinstance(each, Symbol)}
                self.selectors |= found
                if found and isinstance(selector, Opaque):  # it may stand for any target
                    self.ban(ALIASED)

    def _ban_unannounced(self, scope: Scope) -> None:
        """A pointer may lead to a variable whose end the runtime is not told of."""
        for symbol in own_variables(scope):
            whole = make.variable(symbol)
            if symbol not in self.selectors and self.family(whole) is not None:
                if symbol.has(Attribute.TARGET | Attribute.ALIAS) and self.lender(whole) is None:
                    self.ban(ALIASED)

    def is_associated(self, symbol: Symbol) -> bool:
        """Whether an associate name stands for it, or for a part of it."""
        variables = (each for each in self.selectors.values() if isinstance(each, Designator))
        return any(each.root is symbol for each in variables)

    # ---- Pointers and associate names for a component of each element ----

    def note_pointing(self, pointer: Designator, target: Designator | None) -> None:
        """`target` is None for the real or imaginary parts of an array."""
        if target is None or self._is_strided(target):
            self._spanned.add(pointer.root)
        while target is not None:
            self._pointings.add((pointer.root, target.root))
            selector = self.selectors.get(target.root)
            target = selector if isinstance(selector, Designator) else None

    def _is_strided(self, place: Designator) -> bool:
        selector = self.selectors.get(place.root)
        return is_strided_by_parent(place) or (
            isinstance(selector, Designator) and self._is_strided(selector)
        )

    def may_be_spanned(self, place: Designator) -> bool:
        """gfortran copies such an array for a call, and gives C a wrong start for its sections."""
        selector = self.selectors.get(place.root)
        if isinstance(selector, Designator) and selector.rank:
            if is_strided_by_parent(selector) or self.may_be_spanned(selector):
                return True
        return (bool(self._spanned) or self.has_other_files) and place.parts[-1].symbol.has(
            Attribute.POINTER
        )

    def ban_what_is_copied_for_kernels(self) -> None:
        """gfortran copies every array within a variable that holds such a pointer, for any call."""
        roots = list(self._spanned)
        for root in roots:  # grows as we go
            roots += {each for each, target in self._pointings if target is root} - set(roots)
        names = (each for each in self.selectors if self._is_strided(make.variable(each)))
        for root in (*roots, *names):
            is_flat_pointer = root.has(Attribute.CONTIGUOUS)
            if is_flat_pointer or _holds_arrays(root.type, INDIRECT):
                inner = indirect_components(root.type.derived)
                owned = (each for each in inner if each.has(Attribute.ALLOCATABLE))
                for member in filter(None, (self.family(make.variable(root)), *owned)):
                    self.ban(member)

    # ---- Families ----

    def _head(self, member: Symbol) -> Symbol:
        while (parent := self._parents.setdefault(member, member)) is not member:
            self._parents[member] = self._parents[parent]
            member = parent
        return member

    def join(self, first: Symbol | None, second: Symbol | None) -> None:
        if first and second and self._head(first) is not self._head(second):
            self._parents[self._head(first)] = self._head(second)
            self._summary = None

    def ban(self, member: Symbol) -> None:
        """Its family never stays on the device."""
        self._banned.add(member)
        self._summary = None

    def ban_all(self) -> None:
        self._bans_all = True
        self._summary = None

    def may_stay(self, place: Designator) -> None:
        """Notes that a kernel may leave this on the device."""
        member = self.family(place)
        if member and not self._is_transient(place):
            self._resident.add(member)
            self._summary = None

    def family(self, place: Designator) -> Symbol | None:
        """A member of it. None for what is too small to be worth tracking."""
        start, root = segment_start(place), place.root
        symbol = place.parts[start].symbol
        if start == 0 and root in self.selectors:
            selector = self.selectors[root]
            if not isinstance(selector, Designator) or has_vector_subscript(selector):
                return None
            return self.family(selector)
        if start == 0 and not self._is_worth_tracking(root):
            return None
        is_aliased = root.has(Attribute.TARGET | Attribute.COMMON | Attribute.ALIAS)
        is_aliased |= any(part.symbol.has(Attribute.POINTER) for part in place.parts)
        # A final procedure gets its argument with no call that we can see.
        if is_aliased or (root.type.derived and root.type.derived.has_finalizer):
            self.join(symbol, ALIASED)
        if symbol not in self._parents:
            self._parents[symbol], self._summary = symbol, None
        return symbol

    def _is_worth_tracking(self, root: Symbol) -> bool:
        if root.has(Attribute.PARAMETER) or root.type == UNKNOWN:
            return False
        if root.has(Attribute.POINTER | Attribute.ALIAS):
            return True
        if root.type.category is Category.CHARACTER:
            return False
        if root.has(Attribute.ALLOCATABLE | Attribute.COMMON):
            return True
        if not root.has(Attribute.DUMMY):
            return root.rank > 0 or _holds_arrays(root.type)
        if root.rank and hides_its_size(root):
            return False
        return _holds_arrays(root.type, INDIRECT) or (root.rank > 0 and not _is_small(root))

    def _tracked_and_shared(self) -> tuple[set[Symbol], set[Symbol]]:
        if self._summary is None:
            shared = {self._head(each) for each in list(self._parents) if self._is_shared(each)}
            # Another file's kernels may leave there whatever it can reach.
            tracked = set(map(self._head, self._resident)) | (
                shared if self.has_other_files else set()
            )
            tracked -= tracked if self._bans_all else set(map(self._head, self._banned))
            self._summary = tracked, tracked & shared
        return self._summary

    def _is_shared(self, member: Symbol) -> bool:
        return _is_shared(member) or (self.has_other_files and _may_come_from_outside(member))

    @property
    def bans_shared(self) -> bool:
        banned = set(map(self._head, self._banned))
        shared = filter(self._is_shared, list(self._parents))
        return self._bans_all or any(self._head(each) in banned for each in shared)

    def is_tracked(self, member: Symbol | None) -> bool:
        if member is not None and member not in self._parents:
            self._parents[member], self._summary = member, None
        return member is not None and self._head(member) in self._tracked_and_shared()[0]

    def tracked_head(self, place: Designator) -> Symbol | None:
        """The same for all of a family. None if that never stays on the device."""
        member = self.family(place)
        return self._head(member) if member and self.is_tracked(member) else None

    @property
    def tracks_any(self) -> bool:
        return bool(self._tracked_and_shared()[0])

    @property
    def tracks_shared(self) -> bool:
        return bool(self._tracked_and_shared()[1])

    def is_moved(self, member: Symbol) -> bool:
        return self._head(member) in map(self._head, self.moved)

    # ---- Lifetimes ----

    def has_exits(self, scope: Scope) -> bool:
        """Whether we can put code on every way out of a procedure."""
        return scope not in self._without_exits

    def lender(self, place: Designator) -> int | None:
        """Who vouches that the runtime hears when this storage goes; None if nobody can."""
        start, root = segment_start(place), place.root
        symbol = place.parts[start].symbol
        if symbol.has(INDIRECT):
            return BY_POINTER if symbol.has(Attribute.POINTER) else FOR_ITS_LIFE
        if root in self.selectors:
            selector = self.selectors[root]
            return self.lender(selector) if isinstance(selector, Designator) else None
        if root.has(Attribute.GENERATED):
            return None if root.shape is not Shape.EXPLICIT or _is_small(root) else FOR_ITS_LIFE
        owner = root.owner
        if owner is None or root.has(Attribute.SAVE | Attribute.COMMON):
            return FOR_ITS_LIFE
        if owner.kind not in (ScopeKind.PROCEDURE, ScopeKind.CONSTRUCT):
            return FOR_ITS_LIFE
        if owner not in self.numbers or not self.has_exits(owner) or is_object(root):
            return None
        is_result = owner.procedure is not None and root is owner.procedure.result
        return self.numbers[owner] if root.has(Attribute.DUMMY) or is_result else FOR_ITS_LIFE

    def _is_transient(self, place: Designator) -> bool:
        """gfortran cannot describe an array of objects to the runtime, so none stays."""
        if is_object(place.parts[-1].symbol):
            return True
        is_component = segment_start(place) > 0
        is_scalar = not place.parts[-1].symbol.rank and not _holds_arrays(place.type)
        return (is_scalar and not is_component) or self.lender(place) is None

    def marks(self, place: Designator) -> Iterator[str]:
        """The runtime's flags for a kernel's operand."""
        member = self.family(place)
        if member is None or not self.is_tracked(member) or self._is_transient(place):
            yield "ES_FLEETING"
        elif self._head(member) in self._tracked_and_shared()[1]:
            yield "ES_SHARED"


def _is_shared(member: Symbol) -> bool:
    """Components and ALIASED have no owner."""
    if member.owner is None:
        return not member.has(Attribute.GENERATED)
    return member.owner.is_module


def _may_come_from_outside(member: Symbol) -> bool:
    host = member.owner.parent if member.owner else None
    is_internal = host is not None and host.kind in (ScopeKind.PROCEDURE, ScopeKind.PROGRAM)
    return member.has(Attribute.DUMMY) and not is_internal


def _has_unseen_ends(scope: Scope) -> bool:
    """With ENTRY a dummy may not exist, and nothing can stand between CONTAINS and a label."""
    if scope.contains and scope.end and scope.end.label:
        return True
    return has_entry(scope)
