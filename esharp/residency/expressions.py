"""What evaluating an expression on the host touches.

A procedure in view acquires its own array arguments, where it uses them. Its caller acquires the
rest, and whatever gfortran may copy on the way in.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from esharp.ir import make
from esharp.ir.entities import Attribute, Generic, Procedure, Shape, Symbol, UnknownName
from esharp.ir.expressions import Call, Designator, Expr, Intrinsic, Mention, Opaque, ProcedureName
from esharp.ir.queries import INDIRECT, is_inquiry, is_object, is_whole_array, stored_components
from esharp.ir.walk import children
from esharp.residency.boundary import Boundary
from esharp.residency.bounds import is_unfenced
from esharp.residency.calls import is_dummy
from esharp.residency.mpi_routines import is_mpi_value
from esharp.residency.places import whole_array
from esharp.residency.storage import (
    ALIASED,
    has_vector_subscript,
    is_strided_by_parent,
)
from esharp.residency.touches import Touches
from esharp.residency.uses import Action, Intent, Use, truth


class Reader(Touches):
    is_inlined = False  # kernels do the work of its calls, so no callee acquires anything
    calls_harmless_mpi = False  # a procedure that we do not model, but that takes no buffer

    def read(self, expr: Expr) -> None:
        if isinstance(expr, Designator):
            self.locate(expr)
            self.touch_deeply(expr, Intent.READ)
        elif isinstance(expr, Call):
            self.call(expr)
        elif isinstance(expr, Opaque):
            self.mentioned(expr.mentions)
        elif isinstance(expr, ProcedureName):
            self._note_procedure(expr.procedure)
        else:
            inner = children(expr)
            takes_two = isinstance(expr, Intrinsic) and expr.name in ("associated", "overlap")
            takes_one = is_inquiry(expr) or (isinstance(expr, Intrinsic) and expr.name == "address")
            unread = 2 if takes_two else takes_one
            for position, each in enumerate(inner):
                (self.locate if position < unread else self.read)(each)

    def locate(self, expr: Expr) -> None:
        """Finds where a variable is, and does not look at it."""
        if not isinstance(expr, Designator):
            self.read(expr)
            return
        self.facts.storage.family(expr)
        for each in children(expr):
            self.read(each)

    # ---- Calls ----

    def call(self, call: Call) -> None:
        if id(call) not in self.facts.plain_calls:
            self._call(call)
            return
        before = self.is_inlined, self.may_launch, self.may_store_midway
        self.is_inlined = True
        self._call(call)
        self.is_inlined, self.may_launch, self.may_store_midway = before
        effects = self.facts.graph.effects(call.procedure)
        for each in effects.writes:
            if each.root in effects.outer_reads:
                self.touch_all_around(make.variable(each.root), Intent.WRITE)
                self.touch_deeply(make.variable(each.root), Intent.WRITE)
            elif not each.root.has(Attribute.DUMMY):
                self.unnamed(Action.ACQUIRE_ALL, Intent.WRITE)
        if effects.writes_more:
            self.unnamed(Action.ACQUIRE_ALL, Intent.WRITE)

    def _call(self, call: Call) -> None:
        procedure, calls = call.procedure, self.facts.calls
        self.has_calls = True
        if procedure.definition is not None:
            self.mentioned(procedure.definition, intent=Intent.READ)
            for each in children(call):
                self.read(each)
            return
        if is_mpi_value(procedure.name, procedure) and not calls.body_of(procedure, self.scope):
            return
        targets = calls.targets(call, self.scope)
        is_pure = all(each.is_pure for each in targets or [procedure])
        self.has_side_effects |= not is_pure
        self.rebinds |= not (is_pure and procedure.result)
        launches = any(each.scope in calls.launching for each in targets or ())
        if targets is None:
            launches = self._reach_unknown(Intent.READ if is_pure else Intent.WRITE, call)
        elif self.facts.boundary and procedure in self.facts.boundary.imported:
            launches = self._reach_imported(procedure, self.facts.boundary)
        self.may_launch |= launches
        self.may_store_midway |= launches and not is_pure and procedure.result is not None
        for position, actual in enumerate(call.arguments):
            if isinstance(actual, Designator):
                self._pass(call, position, actual, targets)
            elif actual is not None:
                self.read(actual)
        if call.holder:
            self.read(call.holder)
        if self.is_inlined and (procedure.scope or procedure.indirection):
            self._read_what_it_reaches(procedure)

    def _reach_unknown(self, intent: Intent, call: Call | None = None) -> bool:
        calls, boundary, sealed = self.facts.calls, self.facts.boundary, self.facts.sealed_calls
        calls.note_unknown(self.scope)
        self.leaves_the_file = True
        marker = seal = None
        if call and not self.is_inlined and not is_dummy(call.procedure, self.scope):
            if boundary and boundary.marks_external(call.procedure):
                marker = boundary.note_call(call.procedure)
            seal = sealed.note_call(call) if sealed and not calls.is_closed else None
        if seal:
            keys = make.integer(marker or 0), make.integer(seal)
            self.add(Use(Action.ACQUIRE_UNLESS_SEALED, None, intent, True, keys))
        elif marker:
            self._trust_if_marked(marker, intent)
        elif not calls.is_closed:
            self._call_out(intent)
        return calls.unknown_may_launch

    def _trust_if_marked(self, key: int, intent: Intent) -> None:
        self.add(Use(Action.ACQUIRE_FOR_CALLEE, None, intent, True, (make.integer(key),)))

    def _call_out(self, intent: Intent) -> None:
        self.unnamed(Action.ACQUIRE_SHARED, intent)
        may_keep_buffers = intent is not Intent.READ and not self.calls_harmless_mpi
        self.add(Use(Action.CALL_OUT, operands=(truth(may_keep_buffers),)))

    def _reach_imported(self, procedure: Procedure, boundary: Boundary) -> bool:
        """Its arguments are passed as to a procedure in view, and so count as shared."""
        intent = Intent.READ if procedure.is_pure else Intent.WRITE
        if boundary.tracks_all:
            self._trust_if_marked(boundary.note_call(procedure), intent)
        else:
            self._call_out(intent)
        if boundary.is_quiet(procedure):
            return False
        self.facts.calls.note_unknown(self.scope)
        self.leaves_the_file = True
        return True

    def _read_what_it_reaches(self, procedure: Procedure) -> None:
        effects = self.facts.graph.effects(procedure)
        for symbol in effects.outer_reads:
            self.touch_deeply(make.variable(symbol), Intent.READ, pointers=True)
            if symbol.rank and is_unfenced(make.variable(symbol)):
                self.touch_all_around(make.variable(symbol), Intent.READ)
        if effects.follows_pointers and self.facts.storage.is_tracked(ALIASED):
            self.unnamed(Action.ACQUIRE_SHARED, Intent.READ)

    def _pass(
        self, call: Call, position: int, actual: Designator, targets: list[Procedure] | None
    ) -> None:
        storage, declared = self.facts.storage, call.procedure.dummies[position : position + 1]
        dummies = [each.dummies[position] for each in targets] if targets else declared
        is_input = bool(dummies) and all(map(_is_input, dummies))
        intent = Intent.READ if is_input else Intent.WRITE
        self.locate(actual)
        self.stored.update([] if is_input else [actual.root])
        if any(each.has(INDIRECT) and not _is_input(each) for each in dummies):
            self.touch_descriptor(actual)
        for each in dummies if targets else ():
            storage.join(storage.family(actual), storage.family(make.variable(each)))
        if targets is None and (actual.rank or actual.type.derived):
            storage.join(storage.family(actual), ALIASED)
        # The right side of a defined assignment may be copied, with all that it holds.
        is_copied = self.is_inlined or (call.spelling == "=" and position == 1)
        if targets and not is_copied and all(map(self._acquires_itself, dummies)):
            for each in dummies:
                self._pass_by_reference(actual, each, intent, call.procedure.is_elemental)
            if not storage.read_on_entry.isdisjoint(dummies):
                self.touch(_all_that_is_passed(actual, dummies), Intent.READ)
                self._touch_sequence(actual, dummies, Intent.READ)
            return
        follows_pointers = targets is None or self.is_inlined
        passed = _all_that_is_passed(actual, dummies)
        self.touch_deeply(passed, intent, lasts=True, pointers=follows_pointers)
        self._touch_sequence(actual, dummies, intent)

    def _touch_sequence(self, actual: Designator, dummies: list[Symbol], intent: Intent) -> None:
        """A dummy with declared bounds may go on into whatever follows its argument."""
        if dummies:
            may_go_on = any(each.rank and is_unfenced(make.variable(each)) for each in dummies)
        else:
            may_go_on = any(part.symbol.rank for part in actual.parts)
        if may_go_on:
            self.touch_all_around(actual, intent, lasts=True)

    def _acquires_itself(self, dummy: Symbol) -> bool:
        storage = self.facts.storage
        if dummy.has(Attribute.VALUE) or not dummy.owner or not storage.has_exits(dummy.owner):
            return False
        return storage.family(make.variable(dummy)) is not None

    def _pass_by_reference(
        self, actual: Designator, dummy: Symbol, intent: Intent, is_elemental: bool
    ) -> None:
        held = stored_components(dummy.type.derived)
        if dummy.is_intent_out and any(each.initial or each.has(INDIRECT) for each in held):
            self.touch(actual, Intent.WRITE)
        if dummy.has(INDIRECT) or not actual.rank:
            self.lend(actual)
        elif is_elemental or self._is_always_copied(actual, dummy):
            self.touch(actual, intent, lasts=True)
        else:
            if dummy.shape is not Shape.ASSUMED_SHAPE and not _is_contiguous(actual):
                self.touch_if_copied(actual, intent)
            self.lend(actual)

    def _is_always_copied(self, actual: Designator, dummy: Symbol) -> bool:
        storage, last = self.facts.storage, actual.parts[-1].symbol
        if has_vector_subscript(actual) or is_strided_by_parent(actual):
            return True
        if isinstance(selector := storage.selectors.get(last), Designator):
            if self._is_always_copied(selector, dummy):
                return True
        return (
            storage.may_be_spanned(actual)
            or is_object(last)
            or dummy.has(Attribute.POLYMORPHIC)
            or (dummy.has(Attribute.CONTIGUOUS) and not _is_contiguous(actual))
        )

    # ---- Text that has no tree ----

    def mentioned(
        self,
        mentions: Iterable[Mention],
        *,
        intent: Intent = Intent.WRITE,
        is_call: bool = False,
        is_plain: bool = False,
    ) -> None:
        """Takes every name to be used in full. `is_plain`: no pointer to one is kept, and no
        intrinsic operator is overloaded.
        """
        is_call |= any(each.is_operator for each in mentions)
        named: dict[tuple[Designator, bool], None] = {}
        for mention in mentions:
            entity = mention.entity
            if is_mpi_value(mention.name, entity):
                continue
            if isinstance(entity, Symbol):
                place, is_bound = _named_part(entity, mention.members)
                named[place, is_bound and self.facts.calls.sees_all_methods] = None
                if mention.is_applied and place.rank and is_unfenced(place):
                    self.touch_all_around(place, intent, lasts=True)
                is_call |= is_bound or is_object(place.parts[-1].symbol)
                is_call |= not is_plain and entity.type.derived is not None
            elif isinstance(entity, Procedure | Generic):
                is_call |= mention.is_applied
                self._note_procedure(entity)
            elif isinstance(entity, UnknownName):
                is_foreign = entity is mention.scope.lookup("")  # which only hidden names match
                if not is_foreign or not mention.is_assigned:
                    self.unnamed(
                        Action.ACQUIRE_SHARED if is_foreign else Action.ACQUIRE_ALL, intent
                    )
                    is_call |= mention.is_applied or not is_plain
            elif mention.is_applied:
                is_call |= self.facts.calls.is_external(mention.name)
        for place, is_method_object in named:
            if intent is not Intent.READ:
                self.touch_descriptor(place)
            if is_method_object:  # the procedure acquires the components that it uses
                self.touch(place, intent, lasts=True)
                continue
            if not is_plain and not place.root.has(Attribute.PARAMETER):
                self.facts.storage.join(self.facts.storage.family(place), ALIASED)
            self.touch_deeply(place, intent, lasts=True, pointers=True)
        if is_call:
            launches = self._reach_unknown(intent)
            self.may_launch |= launches
            self.may_store_midway |= launches
        self.has_calls |= is_call
        self.has_side_effects |= is_call
        self.rebinds |= is_call or not is_plain

    def _note_procedure(self, entity: Procedure | Generic) -> None:
        """One that is passed on or pointed at may be called from anywhere."""
        calls = self.facts.calls
        for each in entity.specifics if isinstance(entity, Generic) else [entity]:
            if each.definition is not None:
                self.mentioned(each.definition, intent=Intent.READ)
            elif not calls.body_of(each, self.scope) and not is_dummy(each, self.scope):
                calls.is_closed = False


def _named_part(root: Symbol, members: Sequence[str]) -> tuple[Designator, bool]:
    """As far as the members lead through scalars, and whether a bound procedure comes next."""
    place = make.variable(root)
    for name in members:
        derived = place.type.derived
        if place.rank or derived is None:
            break
        path = derived.path_to(name)
        if not path:
            return place, derived.has_bindings and derived.is_complete
        if path[-1].has(Attribute.PROCEDURE):
            break
        for component in path:
            place = make.component(place, component)
    return place, False


def _all_that_is_passed(actual: Designator, dummies: list[Symbol]) -> Designator:
    """An element stands for the rest of its array."""
    if actual.rank or (dummies and not any(each.rank for each in dummies)):
        return actual
    return whole_array(actual)


def _is_input(dummy: Symbol) -> bool:
    return dummy.has(Attribute.VALUE) or dummy.is_intent_in


def _is_contiguous(actual: Designator) -> bool:
    last = actual.parts[-1].symbol
    is_flat = last.shape in (Shape.EXPLICIT, Shape.ASSUMED_SIZE)
    return is_whole_array(actual) and (
        is_flat or last.has(Attribute.ALLOCATABLE | Attribute.CONTIGUOUS)
    )
