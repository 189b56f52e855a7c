"""Collects the steps of one site, and knows what each of the user's names stands for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from typing import TypeVar

from esharp.analysis.dependence import MOST_ROWS, Proof
from esharp.analysis.effects import CallGraph
from esharp.analysis.integer_systems import Budget
from esharp.elemental.arrays import Array, Positions, whole_array
from esharp.elemental.choices import Choices, Outlook, Question
from esharp.elemental.shapes import Shapes
from esharp.ir import make
from esharp.ir.entities import (
    INDEX,
    Attribute,
    Category,
    DerivedType,
    Procedure,
    Scope,
    Symbol,
    Type,
)
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Literal, Part, Unary
from esharp.ir.indices import index
from esharp.ir.loops import Body, Declare, Let, ParallelLoop, Step, Store, When
from esharp.ir.members import member
from esharp.ir.queries import (
    INDIRECT,
    has_finalizer,
    is_constant,
    is_object,
    is_open_ended,
    is_plain_scalar,
    is_polymorphic,
    owned_components,
    scalar_symbol,
)
from esharp.ir.source import Location
from esharp.ir.statements import Statement
from esharp.ir.strings import fixed_length, is_string
from esharp.ir.walk import children, has_at_most, targets_of, with_children
from esharp.reasons import Reason, Refusal
from esharp.report import Note

# A scalar or a whole array that takes a name's place, a section, or None for an absent argument.
Binding = Expr | Array | None
Result = TypeVar("Result")

_MOST_STEPS = 20_000
_MOST_UNNAMED = 60  # nodes
_INDEX_NAMES = "ijklmnp"
_INDEX_FUNCTIONS = ("narrow", "int", "max", "min", "wrap", "quotient", "remainder")


class Unbound(Enum):
    """The state of a pointer or an allocatable that stands for nothing: see handles.py."""

    NO_STORAGE = auto()
    UNKNOWN = auto()


class Builder(ABC):
    """With `inlines`, loops hold nothing but scalar arithmetic, as a kernel needs.

    Without, they keep calls and whatever else is scalar, for gfortran to compile.
    """

    def __init__(self, graph: CallGraph, *, inlines: bool, is_strict: bool) -> None:
        self.graph = graph
        self.inlines = inlines
        self.is_strict = is_strict
        self.is_loose = False  # the real sums of a DO loop may be regrouped
        self.moves_time_loops = False  # see loops/reorder.py
        self.always_parallel = False  # however little the work
        self.reads_dummies_once = False  # as gfortran does, where nothing can test for overlap
        self.steps: list[Step] = []
        # Those steps, if what they read is still as it was before the site, and they surely run.
        self.opening_steps: list[Step] | None = None
        self.names: Mapping[Symbol, Binding] = {}
        self.handles: dict[Symbol, Expr | Array | Unbound] = {}  # they outlast a `binding`
        self.stored: set[Designator] = set()  # the user's variables, with no subscripts
        self.steady: dict[Designator, Refusal] = {}  # those that `conditions` read
        self.evaluated: dict[Expr, Expr] = {}  # calls that have been made ahead of their place
        self.callers: list[Procedure] = []
        self.origin: Location | None = None  # of the statement that is being lowered
        # Lowers statements that end the program, in an inlined procedure too: see analysis/stops.py
        self.stop_program: Callable[[Sequence[Statement]], None] | None = None
        self.is_loop_site = False  # its steps run in order, and a proof will see all their stores
        self.inlines_array_functions = False  # outside its loops too
        self.inlined: dict[Procedure, None] = {}  # those that it did
        self.edges = 0  # the most sections of one array that they treat apart
        self.untested: set[Step] = set()  # those whose work no overlap of variables can change
        self.budget = Budget(MOST_ROWS)  # for all its attempts at a proof
        self.proofs: list[Proof] = []  # that the trips of a loop are independent
        self.notes: dict[Note, None] = {}
        self.conditions: dict[Expr, None] = {}  # unless these hold, the user's statement must run
        self.presences: dict[Expr, None] = {}  # those that say whether an argument is absent
        self.assumed: Mapping[Expr, bool] = {}  # those that the steps around have tested
        self.gfortran_may_err = False  # on the user's own statement, which is then no fallback
        self.has_temporary = False  # since it may read what it stores
        self.is_wanted: Expr = make.TRUE  # unless it holds, no element of this array is used
        self.outlook = Outlook()
        self.questions: dict[Question, Choices] = {}  # the answers that calls in its loops need
        self.needs_kernels: Refusal | None = None  # why the host may not run its loops
        self.let_values: dict[Symbol, Expr] = {}
        self.shapes = Shapes()
        self._depth = 0
        self._step_count = 0
        self._constants: set[Symbol] = set()
        self._held: dict[Expr, Expr] = {}

    @abstractmethod
    def scalar(self, expr: Expr) -> Expr:
        """The lowered form of a scalar expression of the user's."""

    @abstractmethod
    def array(self, expr: Expr) -> Array:
        """Evaluates all that is scalar in an expression of any rank, and gives the rest."""

    @abstractmethod
    def run(self, scope: Scope) -> None:
        """Lowers the body of a procedure."""

    @property
    def in_loop(self) -> bool:
        return self._depth > 0

    @property
    def in_kernel(self) -> bool:
        return self.inlines and self.in_loop

    def note(self, reason: Reason, message: str) -> None:
        if not self.callers:
            self.notes[reason.note(message)] = None

    def note_temporary(self, why: str) -> None:
        self.has_temporary |= not self.callers
        self.note(Reason.TEMPORARY, why)

    def note_shape(self, expr: Expr, value: Array) -> None:
        if not self.callers:
            is_unsure = make.all_of([self.is_wanted, value.has_shape]) != make.TRUE
            self.shapes.note(expr, value.extents, is_unsure=is_unsure)

    def note_conforming(self, first: Sequence[Expr], second: Sequence[Expr]) -> None:
        """The extents of the two sides of an assignment in an inlined procedure."""
        self.shapes.note_equal(first, second, is_unsure=self.is_wanted != make.TRUE)

    def differs_from_gfortran(self, why: str) -> None:
        self.gfortran_may_err = True
        self.note(Reason.GFORTRAN_DIFFERS, f"{why}; gfortran may break the standard here")

    def emit(self, *steps: Step) -> None:
        for step in steps:
            if not isinstance(step, Let | Declare):
                self._held = {}
            if step.origin is None:  # in place, since steps are told apart by identity
                object.__setattr__(step, "origin", self.origin)
            self.steps.append(step)
            for target in targets_of(step) if self.is_loop_site else ():
                self.stored.add(make.designator([Part(each.symbol) for each in target.parts]))
        self._step_count += len(steps)
        if self._step_count > _MOST_STEPS:
            raise Refusal(Reason.TOO_LARGE, f"it comes to more than {_MOST_STEPS} steps")

    def capture(self, action: Callable[[], Result]) -> tuple[Body, Result]:
        """The steps that an action emits, kept apart from the present body."""
        outer, self.steps, self._held = (self.steps, self._held), [], {}
        try:
            result = action()
            return tuple(self.steps), result
        finally:
            self.steps, self._held = outer

    def collect(self, action: Callable[[], object]) -> Body:
        return self.capture(action)[0]

    def succeeds(self, action: Callable[[], object]) -> bool:
        """If the action is refused, it is as if it had not been tried."""
        count, shapes = len(self.steps), self.shapes.copy()
        known = dict(self.conditions), dict(self.notes), dict(self.inlined), self.has_temporary
        try:
            action()
        except Refusal:
            del self.steps[count:]
            self.conditions, self.notes, self.inlined, self.has_temporary = known
            self.shapes, self._held = shapes, {}
            return False
        return True

    @contextmanager
    def binding(self, names: Mapping[Symbol, Binding]) -> Iterator[None]:
        outer, self.names = self.names, {**self.names, **names}
        try:
            yield
        finally:
            self.names = outer

    @contextmanager
    def wanting(self, condition: Expr) -> Iterator[None]:
        outer, self.is_wanted = self.is_wanted, make.all_of([self.is_wanted, condition])
        try:
            yield
        finally:
            self.is_wanted = outer

    def counter(self, name: str, of: Type = INDEX) -> Symbol:
        symbol = make.generated(name, of)
        self._constants.add(symbol)
        return symbol

    def is_counter(self, expr: Expr) -> bool:
        """Whether it is a variable of the user's that stands for the counter of a loop."""
        symbol = scalar_symbol(expr)
        bound = self.names.get(symbol) if symbol else None
        if not isinstance(bound, Expr) or bound.type.category is not Category.INTEGER:
            return False
        return not isinstance(bound, Designator) or bound.root in self._constants

    def let(self, name: str, value: Expr) -> Designator:
        if value.type.derived and self.in_kernel:
            return self.variable(name, value.type, value)
        self.check_copy(value.type)
        symbol = self.counter(name, value.type)
        if is_string(value) and (length := fixed_length(value)) is not None:
            symbol.length = make.integer(length)
            if self.in_kernel:
                return self.declare(symbol, value)
        self.let_values[symbol] = value
        self.emit(Let(symbol, value))
        return make.variable(symbol)

    def hold(self, value: Expr, name: str = "value", *, pinned: bool = False) -> Expr:
        """The value that a scalar has now, whatever is later stored to arrays.

        `pinned`: whatever is later stored to scalars, too.
        """
        if is_polymorphic(value) or (isinstance(value, Designator) and is_kept_in_place(value)):
            return self._in_place(value)
        # What stays unnamed is copied at each use, so it must not grow with each call inlined.
        if self._is_steady(value, pinned) and (value.span or has_at_most(value, _MOST_UNNAMED)):
            return value
        if value not in self._held or self.graph.impure_calls(value):
            self._held[value] = self.let(name, value)
        return self._held[value]

    def _in_place(self, value: Expr) -> Expr:
        """An object is never copied. The test for overlap sees that loops read it."""
        if not isinstance(value, Designator):
            raise Refusal(Reason.OBJECT_ORIENTED, "it computes a polymorphic value")
        return with_children(value, lambda each: self.hold(each, "at", pinned=True))

    def _is_steady(self, value: Expr, pinned: bool) -> bool:
        if value.type.derived and not isinstance(value, Designator):
            return False
        if is_string(value) and not self.in_loop and not isinstance(value, Designator | Literal):
            return False  # a kernel needs its address
        if scalar_symbol(value) in self._constants or is_constant(value):
            return True
        if isinstance(value, Designator):
            return not pinned and is_plain_scalar(value)
        if value.type.category is not Category.INTEGER:
            return False
        if isinstance(value, Intrinsic) and value.name in ("size", "lbound"):
            array, dim = value.arguments
            return _is_bare(array) and (dim is None or isinstance(dim, Literal))
        # Index arithmetic stays in view, so that subscripts can be compared.
        is_arithmetic = (
            isinstance(value, Unary)
            or (isinstance(value, Binary) and value.operator in ("+", "-", "*"))
            or (isinstance(value, Intrinsic) and value.name in _INDEX_FUNCTIONS)
        )
        return is_arithmetic and all(self._is_steady(each, pinned) for each in children(value))

    def variable(self, name: str, of: Type, initial: Expr | None = None) -> Designator:
        return self.declare(make.generated(name, of), initial)

    def declare(self, symbol: Symbol, initial: Expr | None = None) -> Designator:
        self._check_finalizers(symbol.type)
        if symbol.type.category is Category.CHARACTER and symbol.length is None:
            raise Refusal(Reason.CHARACTER, "the length of a string is not known in advance")
        self.emit(Declare(symbol))
        if initial is not None:
            self.store(make.variable(symbol), initial)
        return make.variable(symbol)

    def temporary(
        self, name: str, of: Type, extents: Sequence[Expr], length: Expr | None = None
    ) -> Array:
        sizes = (each if isinstance(each, Literal) else self.let("n", each) for each in extents)
        place = self.declare(make.generated(name, of, [(make.ONE, n) for n in sizes], length))
        return whole_array(place) if extents else Array(of, (), lambda _: place, length)

    def materialised(self, value: Array, name: str = "values") -> Array:
        copy = self.temporary(name, value.type, value.extents, value.length)
        self.copy(copy, value)
        return copy

    def reusable(self, value: Array) -> Array:
        """The same values, for a caller that reads some of them more than once."""
        return self.materialised(value) if value.is_costly else value

    def copy(self, target: Array, value: Array) -> None:
        self.loop(target.extents, lambda at: self.store(target.place(at), value.at(at)))

    def store(self, target: Designator, value: Expr, *, is_users: bool = False) -> None:
        """Only an assignment that `is_users` may leave out what an extension adds to the value."""
        self.check_copy(target.type)
        if target.type.derived and target.root.has(Attribute.GENERATED) and not is_users:
            if is_polymorphic(value) or _is_extension(value.type, target.type):
                raise Refusal(Reason.OBJECT_ORIENTED, "it needs a copy of a polymorphic value")
        if target.type.derived is None or not self.in_kernel:
            self.emit(Store(target, make.convert(value, target.type)))
            return
        assert isinstance(value, Designator)
        for part in target.type.derived.components:
            if part.has(INDIRECT):
                reason = Reason.POINTER if part.has(Attribute.POINTER) else Reason.ALLOCATABLE
                raise Refusal(reason, f"it copies the {reason.value} component {part.name}")
            ours, theirs = (member(each, target.type.derived, part) for each in (target, value))
            if part.rank:
                self.copy(whole_array(ours), whole_array(theirs))
            else:
                self.store(ours, theirs)

    def check_copy(self, of: Type) -> None:
        """A kernel copies bytes, but in Fortran our own copy would call a bound assignment."""
        self._check_finalizers(of)
        for derived in () if self.in_kernel else _types_within(of):
            if derived.has_bound_assignment:
                message = f"a copy of type {derived.name} would call its bound assignment"
                raise Refusal(Reason.OBJECT_ORIENTED, message)

    def _check_finalizers(self, of: Type) -> None:
        if of.derived is None:
            return
        if has_finalizer(copy := Symbol("", of)):
            message = f"a copy of type {of.derived.name} would change how often a finalizer runs"
            raise Refusal(Reason.OBJECT_ORIENTED, message)
        if is_open_ended(copy) and not self.outlook.sees_all_types():
            message = f"a copy of type {of.derived.name} may call a finalizer from another file"
            raise Refusal(Reason.OBJECT_ORIENTED, message)

    def when(
        self,
        condition: Expr,
        then: Callable[[], object],
        otherwise: Callable[[], object] = lambda: None,
    ) -> None:
        if isinstance(condition, Literal):
            (then if condition.value else otherwise)()
        else:
            self.emit(When(condition, self.collect(then), self.collect(otherwise)))

    def choose(
        self, like: Array, condition: Expr, then: Callable[[], Expr], otherwise: Callable[[], Expr]
    ) -> Expr:
        """One of two scalars of the type of `like`. The other is not evaluated."""
        chosen = self.declare(make.generated("chosen", like.type, length=like.length))
        self.when(
            condition, lambda: self.store(chosen, then()), lambda: self.store(chosen, otherwise())
        )
        return chosen

    def space(self, extents: Sequence[Expr], body: Callable[[Positions], object]) -> ParallelLoop:
        """A loop that is not yet emitted, and may never be."""
        names = (_INDEX_NAMES[axis % len(_INDEX_NAMES)] for axis in range(len(extents)))
        indices = tuple(map(self.counter, names))
        self._depth += bool(extents)
        try:
            steps = self.collect(lambda: body([make.variable(each) for each in indices]))
        finally:
            self._depth -= bool(extents)
        return ParallelLoop(indices, tuple(index(each).expr() for each in extents), steps)

    def emit_space(self, space: ParallelLoop, *, in_order: bool = False) -> None:
        if space.indices and not self.in_loop and not in_order:
            self.emit(space)
        else:
            self.emit(*make.loop_nest(space, is_independent=not in_order))

    def loop(
        self,
        extents: Sequence[Expr],
        body: Callable[[Positions], object],
        *,
        in_order: bool = False,
    ) -> None:
        inlines = self.inlines
        if in_order and not self.in_loop:
            self.inlines = False  # the host runs it
        try:
            self.emit_space(self.space(extents, body), in_order=in_order)
        finally:
            self.inlines = inlines


def _is_bare(array: Expr | None) -> bool:
    return isinstance(array, Designator) and not any(part.subscripts for part in array.parts)


def is_kept_in_place(scalar: Designator) -> bool:
    """Whether it is an object, whose copy could be large, or could call the user's procedures."""
    return scalar.type.derived is not None and is_object(scalar.parts[-1].symbol)


def _is_extension(of: Type, base: Type) -> bool:
    return of.derived is not None and base.derived in of.derived.ancestry()[1:]


def _types_within(of: Type) -> list[DerivedType]:
    inner = (each.type.derived for each in owned_components(of.derived))
    return [each for each in (of.derived, *inner) if each]
