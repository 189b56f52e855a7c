"""Divides the work of evaluating a loop's expressions between its kernel and the host.

The host evaluates what is the same in every trip and safe to evaluate early: scalar variables, the
bounds of arrays, and constants that C might round otherwise than gfortran. It also follows each
designator as far as it safely can. The kernel does the rest. In

    parallel i = 1:n
      a(i) = s%scale * grid(k)%cells(i)%mass

the host evaluates `s%scale` and `lbound(grid(k)%cells, 1)`, and finds `a` and `grid(k)%cells`.

Legalising, outlining and printing all ask this class, so they agree on what a kernel holds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from esharp.analysis.overlap import may_meet
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.expressions import (
    Binary,
    Designator,
    Expr,
    Intrinsic,
    Literal,
    Part,
    Unary,
)
from esharp.ir.indices import Index, index
from esharp.ir.layouts import (
    distances,
    element_count,
    elements_before,
    is_contiguous,
    subscripts_of,
)
from esharp.ir.loops import Declare, ParallelLoop, Step, Store
from esharp.ir.queries import (
    INDIRECT,
    is_constant,
    is_inquiry,
    is_named,
    is_plain_scalar,
    named_parts,
    scalar_symbol,
)
from esharp.ir.strings import fixed_length, is_string, length_inquiry
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    assigned_in,
    bodies,
    children,
    defined_in,
    descendants,
    own_expressions,
    targets_in,
)
from esharp.records import remembered

LIMITS = ("huge", "tiny", "epsilon")  # C has a name for each
_MOST_DOUBLINGS = 126
_NUMBERS = (Category.INTEGER, Category.REAL, Category.COMPLEX)


class Evaluation:
    """`loops` are all the forms of one kernel. `window` is an array that its runtime provides."""

    def __init__(
        self,
        loops: Sequence[ParallelLoop],
        host_can_name: Callable[[Symbol], bool],
        window: Symbol | None = None,
    ) -> None:
        self.loops, self.host_can_name, self._window = loops, host_can_name, window
        self.own = defined_in(loops)
        self.steps = list(all_steps(step for loop in loops for step in loop.body))
        self.changing = self.own | assigned_in(loops)
        self._offsets: dict[Designator, list[Index]] = {}
        # By identity, since spans matter. Each holds its expression, so no other gets that id.
        self._operands: dict[int, tuple[Expr, list[Expr]]] = {}
        self._host_values: dict[int, tuple[Expr, bool]] = {}

    def is_local(self, variable: Symbol) -> bool:
        return variable in self.own or variable is self._window

    def of_step(self, step: Step) -> Iterator[Expr]:
        """All that a kernel evaluates for a step, but for its bodies. Parents come first."""
        if isinstance(step, Store):
            return self.within(step.value, step.target)
        if isinstance(step, Declare):
            return self.within(*element_count(step.symbol).factors())
        return self.within(*own_expressions(step))

    def within(self, *roots: Expr) -> Iterator[Expr]:
        pending = list(reversed(roots))
        while pending:
            yield (expr := pending.pop())
            pending += reversed(self.operands(expr))

    def operands(self, expr: Expr) -> list[Expr]:
        """What a kernel must evaluate to evaluate this."""
        if id(expr) not in self._operands:
            self._operands[id(expr)] = expr, self._own_operands(expr)
        return list(self._operands[id(expr)][1])

    def _own_operands(self, expr: Expr) -> list[Expr]:
        if is_known(expr) or self.is_host_value(expr):
            return []
        if initial := named_constant(expr):
            return [initial]
        if place := self.place_read(expr):
            found = [factor for each in self.offsets(place) for factor in each.factors()]
            has_own_length = is_string(expr) and fixed_length(expr) is None
            return [*found, length_inquiry(expr)] if has_own_length else found
        is_operation = isinstance(expr, Unary | Binary | Intrinsic) and not is_inquiry(expr)
        return children(expr) if is_operation else []

    def is_host_value(self, expr: Expr) -> bool:
        if id(expr) not in self._host_values:
            self._host_values[id(expr)] = expr, self._is_host_value(expr)
        return self._host_values[id(expr)][1]

    def _is_host_value(self, expr: Expr) -> bool:
        if is_known(expr) or is_string(expr):  # a string is passed by its address
            return False
        if isinstance(expr, Intrinsic) and expr.name == "len":
            symbol = scalar_symbol(children(expr)[0])
            if symbol and not symbol.has(INDIRECT) and symbol not in self.own:
                return self.host_can_name(symbol)
        # One with no span came of inlining, and may be invalid where no lane evaluates it.
        if expr.span and is_constant(expr) and not _folds_alike_in_c(expr):
            # Index arithmetic takes a sum apart, so the host is asked only for its factors.
            return expr.type.category is not Category.INTEGER or expr in index(expr).factors()
        if isinstance(expr, Designator):
            return (
                not any(part.symbol.rank or part.symbol.has(INDIRECT) for part in expr.parts)
                and not self._may_change(expr)
                and not named_constant(expr)
                and is_named(expr, self.host_can_name)
            )
        if not (subject := inquired(expr)):
            return False
        is_in_reach = self.host_parts(subject) == len(subject.parts)
        return is_in_reach and not asks_existence(expr) and self.host_can_name(subject.root)

    def _may_change(self, scalar: Designator) -> bool:
        """A store to `grid%cells(i)` leaves `grid%count` alone."""
        if scalar.root in self.own or len(scalar.parts) == 1 or is_string(scalar):
            return scalar.root in self.changing
        return any(may_meet(each, scalar) for each in self._routes_stored.get(scalar.root, ()))

    @cached_property
    def _routes_stored(self) -> dict[Symbol, list[Designator]]:
        routes = {tuple(part.symbol for part in x.parts): x for x in targets_in(self.loops)}
        found: dict[Symbol, list[Designator]] = {}
        for target in routes.values():
            found.setdefault(target.root, []).append(target)
        return found

    def place_read(self, expr: Expr) -> Designator | None:
        """The memory that a kernel reaches for this, unless it is a host value.

        For an inquiry, that is the structure that holds the descriptor.
        """
        if isinstance(expr, Designator):
            is_variable = expr.root in self.own and not expr.root.rank
            return None if is_variable or is_known(expr) or named_constant(expr) else expr
        if (subject := inquired(expr)) and self.host_parts(subject) < len(subject.parts):
            return make.designator(subject.parts[:-1])
        return None

    def offsets(self, place: Designator) -> list[Index]:
        """The multiples of strides that a kernel adds up to find a place."""
        if place not in self._offsets:
            first, found = self.host_parts(place) - 1, []
            for position, part in list(enumerate(place.parts))[first:]:
                parts = place.parts[: position + 1]
                has_descriptor = position > first and part.symbol.has(INDIRECT)
                is_flat = is_contiguous(part.symbol) and not has_descriptor
                if part.subscripts:
                    found += [elements_before(parts)] if is_flat else distances(parts)
            self._offsets[place] = found
        return self._offsets[place]

    def host_parts(self, place: Designator) -> int:
        """How many leading parts the host follows. The last of them may be an array."""
        if len(place.parts) == 1:
            return 1
        safe, fixed = self._parts_in_reach(place)
        return fixed if fixed > safe and make.whole(place.parts[:fixed]) in self._certain else safe

    def host_whole(self, place: Designator) -> Designator:
        """The array or scalar that the host passes for a place."""
        return make.whole(place.parts[: self.host_parts(place)])

    def _parts_in_reach(self, place: Designator) -> tuple[int, int]:
        """How many the host can follow with no risk, and how many are the same in every trip."""
        named = named_parts(place, self.host_can_name) or 1
        stops = [
            count
            for count, part in enumerate(place.parts, 1)
            if part.symbol.rank or part.symbol.has(INDIRECT)
        ] or [named]
        moving = (n for n in stops if not self._is_fixed(place.parts[n - 1]))
        return min(stops[0], named), min(next(moving, stops[-1]), named)

    @cached_property
    def _certain(self) -> set[Designator]:
        """What every trip reaches, so that the host may take a subscript or a pointer to it."""
        steps = (step for loop in self.loops for step in loop.body if not bodies(step))
        places = (each for each in all_expressions(steps) if isinstance(each, Designator))
        return {make.whole(each.parts[: self._parts_in_reach(each)[1]]) for each in places}

    def _is_fixed(self, part: Part) -> bool:
        return all(
            is_plain_scalar(each)
            and each.root not in self.changing
            and self.host_can_name(each.root)
            for each in descendants(*subscripts_of(part))
            if isinstance(each, Designator)
        )


def inquired(expr: Expr) -> Designator | None:
    """The variable whose bounds or existence an inquiry asks about."""
    if not isinstance(expr, Intrinsic) or not is_inquiry(expr) or expr.name in (*LIMITS, "len"):
        return None
    subject = expr.arguments[0]
    return subject if isinstance(subject, Designator) else None


def asks_existence(expr: Expr) -> bool:
    return isinstance(expr, Intrinsic) and expr.name in ("allocated", "associated")


@remembered
def is_known(expr: Expr) -> bool:
    """Whether a kernel holds it as a literal."""
    return isinstance(expr, Literal) or (is_constant(expr) and integer_value(expr) is not None)


def named_constant(expr: Expr) -> Expr | None:
    """The definition of a scalar PARAMETER, unless it is a string."""
    symbol = None if is_string(expr) else scalar_symbol(expr)
    return symbol.initial if symbol and symbol.has(Attribute.PARAMETER) else None


def _is_power_of_two(power: Binary) -> bool:
    """Then it is exact, and gcc makes a product of a division by it."""
    is_two = isinstance(power.left, Literal) and float(power.left.value) == 2
    return is_two and abs(integer_value(power.right) or 1000) <= _MOST_DOUBLINGS


def _folds_alike_in_c(expr: Expr) -> bool:
    """Whether C gives a constant the bits that gfortran's exact arithmetic gives it."""
    if expr.rank or expr.type.kind > 8 or expr.type.category not in _NUMBERS:
        return False
    if isinstance(expr, Literal) or integer_value(expr) is not None:
        return True
    if isinstance(expr, Designator):
        initial = named_constant(expr)
        return initial is not None and _folds_alike_in_c(make.convert(initial, expr.type))
    if isinstance(expr, Intrinsic) and expr.name in LIMITS:
        return True
    if isinstance(expr, Binary):
        is_simple = (
            expr.operator != "**" or _is_power_of_two(expr)
        ) and expr.type.category is Category.REAL
    elif isinstance(expr, Intrinsic):
        is_simple = expr.name in ("real", "cmplx")
    else:
        is_simple = isinstance(expr, Unary)
    return is_simple and all(map(_folds_alike_in_c, children(expr)))
