"""C expressions for one value or for a vector of them, and the plain operations on them.

A `Value` is a piece of C with its Fortran type, and knows whether it is a vector. `Operations`
combines values, and spreads a scalar over the lanes where it meets a vector.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field, replace
from enum import IntEnum

from esharp.emit_c.text import EACH_VECTOR, Names, Writer
from esharp.emit_c.types import part_type, scalar_name
from esharp.ir.entities import INDEX, INTEGER, LOGICAL, Category, Type
from esharp.ir.expressions import Expr
from esharp.records import frozen


class Binding(IntEnum):
    """How tightly an expression holds together."""

    NAME = 0  # it costs nothing to repeat
    CALL = 1
    PREFIX = 2
    PRODUCT = 3
    SUM = 4
    OTHER = 5


@frozen
class Value:
    """A varying logical is a mask. A complex is its real part, with an `imaginary`."""

    type: Type
    code: str
    is_varying: bool = False
    binding: Binding = Binding.CALL
    imaginary: Value | None = None

    def within(self, binding: Binding) -> str:
        return self.code if self.binding <= binding else f"({self.code})"

    @property
    def real(self) -> Value:
        return replace(self, imaginary=None) if self.imaginary else self

    @property
    def parts(self) -> list[Value]:
        return [self.real, self.imaginary] if self.imaginary else [self]

    @property
    def is_logical(self) -> bool:
        return self.type.category is Category.LOGICAL

    @property
    def is_real(self) -> bool:
        return self.type.category is Category.REAL


@frozen
class Computed(Expr):
    """A value that has its C already, as a leaf of an expression."""

    value: Value = field(kw_only=True)


def computed(value: Value) -> Computed:
    of = Type(Category.COMPLEX, value.type.kind) if value.imaginary else value.type
    return Computed(of, 0, value=value)


def joined(parts: Sequence[Value]) -> Value:
    return replace(parts[0], imaginary=parts[1]) if len(parts) == 2 else parts[0]


def name(of: Type, text: str, is_varying: bool = False) -> Value:
    return Value(of, text, is_varying, Binding.NAME)


def number(value: int | bool, of: Type) -> Value:
    if of.category is Category.LOGICAL:
        return name(of, "true" if value else "false")
    if of.category is Category.COMPLEX:
        return joined([number(value, part_type(of)), number(0, part_type(of))])
    if of.category is Category.REAL:
        text = f"{value}.0{'f' if of.kind == 4 else ''}"
    elif value == -(1 << 8 * of.kind - 1):
        text = f"INT{8 * of.kind}_MIN"
    else:
        text = f"{value}{'L' if of == INDEX else ''}"
    return name(of, f"({text})" if text.startswith("-") else text)


_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
# maxval starts from a NaN, and STOP would report the exception that `<` raises for one.
_QUIET = {"<": "less", "<=": "lessequal", ">": "greater", ">=": "greaterequal"}
_BINDINGS = {"*": Binding.PRODUCT, "/": Binding.PRODUCT, "+": Binding.SUM, "-": Binding.SUM}


class Operations:
    def __init__(self, out: Writer, names: Names, lanes: int, vector_bytes: int) -> None:
        self.out, self.names, self.lanes, self.vector_bytes = out, names, lanes, vector_bytes
        self.mask_type = f"mask{lanes}"
        self.on = ""  # the mask of the live lanes

    def vector_name(self, of: Type, letter: str = "") -> str:
        if of.category is Category.LOGICAL:
            return self.mask_type
        assert of.kind * self.lanes <= self.vector_bytes, "the kernel has too many lanes"
        letter = letter or ("i" if of.category is Category.INTEGER else "f")
        return f"{letter}{8 * of.kind}x{self.lanes}"

    def type_name(self, value: Value) -> str:
        return self.vector_name(value.type) if value.is_varying else scalar_name(value.type)

    def fresh(self, wish: str, is_varying: bool = True) -> str:
        return self.names.fresh(wish) + (EACH_VECTOR if is_varying else "")

    def variable(self, wish: str, of: Type, is_varying: bool) -> Value:
        """Declares one that starts at zero."""
        suffixes = ("_re", "_im") if of.category is Category.COMPLEX else ("",)
        of = part_type(of) if of.category is Category.COMPLEX else of
        parts = [name(of, self.fresh(wish + each, is_varying), is_varying) for each in suffixes]
        zero = "{0}" if is_varying else "0"
        listed = ", ".join(f"{part.code} = {zero}" for part in parts)
        self.out.line(f"{self.type_name(parts[0])} {listed};")
        return joined(parts)

    def assign(self, variable: Value, value: Value) -> None:
        value = self.kept(value) if value.imaginary else value
        if value.imaginary and value.imaginary.code == variable.code:
            value = self.constant("swapped", value)
        for target, part in zip(variable.parts, value.parts, strict=True):
            self.out.line(
                f"{target.code} = {(self.spread(part) if target.is_varying else part).code};"
            )

    def constant(self, wish: str, value: Value) -> Value:
        suffixes = ("_re", "_im") if value.imaginary else ("",)
        parts = []
        for part, suffix in zip(value.parts, suffixes, strict=True):
            text = self.fresh(wish + suffix, part.is_varying or EACH_VECTOR in part.code)
            parts.append(name(part.type, text, part.is_varying))
            self.out.line(f"const {self.type_name(part)} {parts[-1].code} = {part.code};")
        return joined(parts)

    def kept(self, value: Value, wish: str = "x") -> Value:
        """The same value, in a form that may be used more than once."""
        is_named = all(part.binding is Binding.NAME for part in value.parts)
        return value if is_named else self.constant(wish, value)

    def spread(self, value: Value) -> Value:
        return joined(
            [p if p.is_varying else self.call("splat", p.type, p.code) for p in value.parts]
        )

    def call(self, function: str, of: Type, *arguments: str, gives: Type | None = None) -> Value:
        """A function of esharp_lanes.h."""
        return Value(
            gives or of, f"{function}_{self.vector_name(of)}({', '.join(arguments)})", True
        )

    def on_vectors(self, function: str, *operands: Value, gives: Type | None = None) -> Value:
        codes = (self.spread(each).code for each in operands)
        return self.call(function, operands[0].type, *codes, gives=gives)

    def any(self, mask: str) -> str:
        return f"any_{self.mask_type}({' | '.join(self.out.each_of(mask))})"

    def cast(self, value: Value, c_type: str, to: Type | None = None) -> Value:
        code = f"({c_type}){value.within(Binding.PREFIX)}"
        return Value(to or value.type, code, value.is_varying, Binding.PREFIX)

    def reinterpret(self, value: Value, to: Type) -> Value:
        """The same bits, as a number of another type of the same size."""
        if value.is_varying:
            return self.cast(value, self.vector_name(to), to)
        return Value(to, f"ES_BITS({scalar_name(to)}, {scalar_name(value.type)}, {value.code})")

    def convert(self, value: Value, to: Type) -> Value:
        if to.category is Category.COMPLEX:
            parts = [*value.parts, number(0, part_type(to))][:2]
            return joined([self.convert(part, part_type(to)) for part in parts])
        value = value.real
        if value.type == to or value.is_logical:
            return value if value.type == to else replace(value, type=to)
        if value.is_varying:
            function = f"convert_{self.vector_name(to)}_from_{self.vector_name(value.type)}"
            return Value(to, f"{function}({value.code})", True)
        if value.code.isdigit() and abs(int(value.code)) < 1 << min(8 * to.kind - 1, 24):
            return number(int(value.code), to)
        if value.is_real and to.category is Category.INTEGER:
            wide = INDEX if to == INDEX else INTEGER
            return self.convert(Value(wide, f"es_int{8 * wide.kind}({value.code})"), to)
        return self.cast(value, scalar_name(to), to)

    def infix(self, left: Value, operator: str, right: Value) -> Value:
        """An operator that C has for scalars and vectors alike, on operands of one type."""
        binding = _BINDINGS.get(operator, Binding.OTHER)
        tighter = Binding.PREFIX if binding is Binding.OTHER else Binding(binding - 1)
        first = left.within(tighter if binding is Binding.OTHER else binding)
        is_varying = left.is_varying or right.is_varying
        value = Value(left.type, f"{first} {operator} {right.within(tighter)}", is_varying, binding)
        return self._in_range(value)

    def prefix(self, operator: str, value: Value) -> Value:
        code = f"{operator}{value.within(Binding.CALL)}"
        return self._in_range(Value(value.type, code, value.is_varying, Binding.PREFIX))

    def _in_range(self, value: Value) -> Value:
        """C widens small scalar integers, where Fortran wraps them."""
        is_small = value.type.category is Category.INTEGER and value.type.kind < 4
        return (
            self.cast(value, scalar_name(value.type))
            if is_small and not value.is_varying
            else value
        )

    def compare(self, left: Value, operator: str, right: Value) -> Value:
        if left.is_varying or right.is_varying:
            return self.on_vectors(_COMPARISONS[operator], left, right, gives=LOGICAL)
        if left.is_real and operator in _QUIET:
            return Value(LOGICAL, f"__builtin_is{_QUIET[operator]}({left.code}, {right.code})")
        code = f"{left.within(Binding.SUM)} {operator} {right.within(Binding.SUM)}"
        return Value(LOGICAL, code, binding=Binding.OTHER)

    def logical(self, left: Value, operator: str, right: Value) -> Value:
        """`operator` is &, | or ^."""
        if left.is_varying or right.is_varying:
            left, right = self.spread(left), self.spread(right)
        return self.infix(left, operator, right)

    def negation(self, value: Value) -> Value:
        return self.prefix("~" if value.is_varying else "!", value)

    def select(self, condition: Value, chosen: Value, other: Value) -> Value:
        if chosen.imaginary:
            condition = self.kept(condition)
            pairs = zip(chosen.parts, other.parts, strict=True)
            return joined([self.select(condition, *pair) for pair in pairs])
        if not condition.is_varying:
            if chosen.is_varying or other.is_varying:
                chosen, other = self.spread(chosen), self.spread(other)
            test, first, second = (v.within(Binding.SUM) for v in (condition, chosen, other))
            code = f"{test} ? {first} : {second}"
            return self._in_range(Value(chosen.type, code, chosen.is_varying, Binding.OTHER))
        if chosen.is_logical:
            condition = self.kept(condition)
            kept = self.logical(self.negation(condition), "&", other)
            return replace(
                self.logical(self.logical(condition, "&", chosen), "|", kept), type=chosen.type
            )
        codes = (self.spread(each).code for each in (chosen, other))
        return self.call("select", chosen.type, condition.code, *codes)

    @property
    def live(self) -> Value:
        return name(LOGICAL, self.on, True)

    def harmless(self, value: Value) -> Value:
        """With 1 in dead lanes, which then raise no exception and take no slow path."""
        return self.select(self.live, value, number(1, value.type)) if value.is_varying else value

    def in_lane(self, value: Value) -> Value:
        """The value that lane `lane` has, of a vector that has a name."""

        def part(whole: Value) -> Value:
            if not whole.is_varying:
                return whole
            if whole.is_logical:
                return Value(whole.type, f"lane_{self.mask_type}({whole.code}, lane)")
            return name(whole.type, f"{whole.code}[lane]")

        return joined([part(each) for each in value.parts])

    @property
    def each_lane(self) -> str:
        return f"for (int lane = 0; lane < {self.lanes}; lane++)"

    @property
    def each_live_lane(self) -> str:
        return f"{self.each_lane} if (lane_{self.mask_type}({self.on}, lane))"

    def lane_by_lane(self, gives: Type, function: Callable[..., Value], *operands: Value) -> Value:
        """Applies a scalar function to each live lane. It does not give a logical."""
        if not any(part.is_varying for each in operands for part in each.parts):
            return function(*operands)
        kept = [self.kept(each) for each in operands]
        result = self.variable("each", gives, is_varying=True)
        with self.out.together(), self.out.block():
            # A store to one lane of a vector would wait for the last, by way of memory.
            parts = [name(x.type, self.names.fresh("lanes"), True) for x in result.parts]
            for each in parts:
                self.out.line(f"{scalar_name(each.type)} {each.code}[{self.lanes}] = {{0}};")
            with self.out.block(f"ES_EACH_LIVE_LANE({self.mask_type}, {self.on})"):
                self.assign(self.in_lane(joined(parts)), function(*map(self.in_lane, kept)))
            for whole, each in zip(result.parts, parts, strict=True):
                self.out.line(f"__builtin_memcpy(&{whole.code}, {each.code}, sizeof {each.code});")
        return result
