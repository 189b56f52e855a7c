"""What a call of MPI touches: its buffers and nothing else, perhaps until a request ends."""

from __future__ import annotations

from collections.abc import Sequence

from esharp.ir import make
from esharp.ir.entities import INDEX, Category, Procedure, Symbol
from esharp.ir.expressions import Designator, Expr, Mention, Opaque
from esharp.ir.queries import is_object
from esharp.residency.expressions import Reader
from esharp.residency.mpi_routines import (
    ALLOCATES_A_WINDOW,
    BASIC_DATATYPES,
    Buffer,
    Routine,
    Span,
    is_harmless,
    is_mpi_value,
    routine_named,
)
from esharp.residency.places import (
    cover,
    may_be_a_part,
    may_evaluate_early,
    outermost,
    whole_array,
    with_parts,
)
from esharp.residency.uses import Action, Intent, Use

Actuals = Sequence[tuple[str | None, Expr]]

_UNKNOWN_COUNT = make.integer(-1)


class MessageReader(Reader):
    def message_call(self, name: str, actuals: Actuals, *, can_release: bool) -> bool:
        """False unless it is a procedure of MPI's that this reads in full."""
        callee, calls = self.scope.lookup(name), self.facts.calls
        if isinstance(callee, Procedure) and calls.body_of(callee, self.scope):
            return False
        if name in ALLOCATES_A_WINDOW:
            self._tell(Action.ANY_MESSAGE)
            self._tell(Action.KEEP_MESSAGES)
        self.calls_harmless_mpi = is_harmless(name)
        routine = routine_named(name)
        if routine is None or calls.is_external(name):
            return False
        self.has_calls = self.has_side_effects = True
        names = [*routine.dummies, *(f"#{n}" for n in range(len(routine.dummies), len(actuals)))]
        given = {key or own: value for (key, value), own in zip(actuals, names, strict=False)}
        buffers = {each.name: each for each in routine.buffers or ()}
        for key, actual in given.items():
            if key in buffers:
                datatype = buffers[key].datatype
                is_basic = not datatype or _is_basic_datatype(given.get(datatype))
                self._buffer(actual, buffers[key], given, routine.span, is_basic)
            elif routine.buffers is None and not self._is_handle(actual):
                is_basic = sum(map(_is_basic_datatype, given.values())) == routine.datatypes
                self._buffer(
                    actual, Buffer(key, Intent.WRITE, "", ""), given, routine.span, is_basic
                )
            elif isinstance(actual, Designator):
                self.locate(actual)
                self.touch(whole_array(actual), Intent.WRITE)
            else:
                self.read(actual)
        if not buffers.keys() <= given.keys():  # a library's keywords may not be the standard's
            self._tell(Action.ANY_MESSAGE)
        self._requests(routine, given, can_release)
        return True

    def _tell(self, action: Action, *operands: Expr) -> None:
        self.add(Use(action, None, Intent.WRITE, True, operands))

    def _buffer(
        self, actual: Expr, buffer: Buffer, given: dict[str, Expr], span: Span, is_basic: bool
    ) -> None:
        """`is_basic`: the message is a run of bytes that starts at the buffer."""
        is_bottom = isinstance(actual, Designator) and actual.root.name == "mpi_bottom"
        if is_bottom or (isinstance(actual, Opaque) and not self._is_handle(actual)):
            self._tell(Action.ANY_MESSAGE)
        if not isinstance(actual, Designator) or actual.root.name == "mpi_in_place":
            self.read(actual)
            return
        self.locate(actual)
        self.stored.add(actual.root)
        held = cover(actual, self.narrow, self.facts.storage)
        if held is None or not self.can_name(actual.root) or is_object(held.parts[-1].symbol):
            if self.facts.storage.family(actual):
                self._tell(Action.ANY_MESSAGE)
            return
        count, datatype = given.get(buffer.count), self._again(given.get(buffer.datatype))
        intent = buffer.intent if span is Span.CALL else Intent.WRITE
        is_all_of_it = held.parts == with_parts(actual.parts).parts and not actual.substring
        if is_all_of_it and datatype and count and self._is_integer(count):
            self.add(
                Use(Action.MESSAGE, held, intent, True, (make.convert(count, INDEX), datatype))
            )
        elif is_basic and not self._may_run_on(outermost(held)):
            operands = _UNKNOWN_COUNT, _UNKNOWN_COUNT
            self.add(Use(Action.MESSAGE, outermost(held), intent, True, operands))
        else:
            self._tell(Action.ANY_MESSAGE)

    def _may_run_on(self, whole: Designator) -> bool:
        """Into another variable. An integer dummy is taken for a count or a handle."""
        is_plain_scalar = not whole.rank and self.facts.storage.family(whole) is None
        return may_be_a_part(whole) and not (
            is_plain_scalar and whole.type.category is Category.INTEGER
        )

    def _requests(self, routine: Routine, given: dict[str, Expr], can_release: bool) -> None:
        if routine.ends:
            requests = self._again(given.get(routine.ends), is_variable=True)
            count = given.get(routine.dummies[0]) if len(routine.dummies) > 1 else make.ONE
            if requests and routine.span is Span.EVER:
                self._tell(Action.FREE_REQUEST, requests)
            elif requests and count and self._is_integer(count) and can_release:
                self._tell(Action.END_REQUESTS, requests, make.convert(count, INDEX))
        elif routine.span is not Span.CALL:
            request = self._again(_request_among(given), is_variable=True)
            if request and routine.span is Span.REQUEST and can_release:
                self._tell(Action.START_REQUEST, request)
            else:
                self._tell(Action.KEEP_MESSAGES)

    def _is_integer(self, expr: Expr) -> bool:
        return expr.type.category is Category.INTEGER and self._again(expr) is not None

    def _is_handle(self, expr: Expr) -> bool:
        found = _plain_variable(expr)
        return found is not None and is_mpi_value(found.name, found.entity)

    def _again(self, expr: Expr | None, *, is_variable: bool = False) -> Expr | None:
        """An argument, if the runtime can be given it too: the same, and with no copy."""
        if isinstance(expr, Opaque):
            found = _plain_variable(expr)
            if found is None or (found.is_applied and not self._is_handle(expr)):
                return None
            _, *inner = (each.entity for each in expr.mentions)
            is_plain = all(isinstance(each, Symbol) and not each.rank for each in inner)
            return expr if is_plain and (is_variable or self._is_handle(expr)) else None
        if expr is None or expr.type.category is not Category.INTEGER:
            return None
        if not is_variable:
            return expr if may_evaluate_early(expr, self.can_name) else None
        if not isinstance(expr, Designator) or not self.can_name(expr.root):
            return None
        held = cover(expr, self.narrow, self.facts.storage)
        return held if held and held.parts == with_parts(expr.parts).parts else None


def _request_among(given: dict[str, Expr]) -> Expr | None:
    """It comes last but for `ierror`, which only mpi_f08 lets a call leave out."""
    if "request" in given or not all(key[0] == "#" for key in given) or len(given) < 2:
        return given.get("request")
    *_, before, last = given.values()
    return before if last.type.category is Category.INTEGER else None


def _plain_variable(expr: Expr | None) -> Mention | None:
    """Of an opaque expression that is one name, with subscripts that call nothing."""
    if not isinstance(expr, Opaque) or not any(expr.mentions):
        return None
    first, *inner = expr.mentions
    is_plain = not any(each.is_applied or each.members for each in inner)
    return first if is_plain and first.span == expr.span and not first.members else None


def _is_basic_datatype(expr: Expr | None) -> bool:
    if isinstance(expr, Designator):
        return len(expr.parts) == 1 and expr.root.name in BASIC_DATATYPES
    found = _plain_variable(expr)
    return found is not None and found.name in BASIC_DATATYPES
