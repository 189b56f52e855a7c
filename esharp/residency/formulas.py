"""Says, in JSON, how a caller works out each value that a kernel takes from the host.

A formula is an integer, or a list:

    ["count"]                      the number of elements
    ["vector", NAME]               the address of the first element of an argument, and
    ["spacing", NAME]              the bytes from one to the next
    ["address", NAME, OFFSET]      of a module variable, and
    ["load", NAME, OFFSET, DTYPE]  a scalar within it
    ["size" | "lbound" | "stride", NAME, AXIS]   of a module array; a stride is in bytes
    ["table", HEX]                 the address of these bytes, and
    ["constant", HEX, DTYPE]       the scalar that they make
    ["+" | "-" | "*" | "/" | "max" | "min", FORMULA...]
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from esharp.analysis.numpy_formats import numpy_format
from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Unary
from esharp.ir.indices import index
from esharp.ir.layouts import elements_before, layout_of
from esharp.ir.queries import complex_holder, is_constant
from esharp.ir.walk import children
from esharp.reasons import Reason, Refusal

Formula = int | list[Any]


class Formulas:
    """Those of one procedure. Gathers the module variables that they name."""

    def __init__(self, dummies: list[Symbol]) -> None:
        self.variables: dict[str, dict[str, Any]] = {}
        self.vectors: Mapping[Symbol, str] = {}  # of the kernel at hand, with their names in JSON
        self._taken = {each.name for each in dummies}
        self._names: dict[Symbol, str] = {}

    def address(self, place: Designator) -> Formula:
        if place.root in self.vectors:
            return ["vector", self.vectors[place.root]]
        if place.root.has(Attribute.PARAMETER):
            return ["+", ["table", _folded(make.variable(place.root))], self._offset(place)]
        return ["address", self._name(place.root), self._offset(place)]

    def stride(self, whole: Designator, axis: int) -> Formula:
        if whole.root in self.vectors:
            return ["spacing", self.vectors[whole.root]]
        return ["stride", self._name(whole.root), axis]

    def value(self, expr: Expr) -> Formula:
        if (known := integer_value(expr)) is not None:
            return known
        dtype, operands = numpy_format(expr.type), children(expr)
        if is_constant(expr):
            return ["constant", _folded(expr), dtype]
        is_integer = expr.type.category is Category.INTEGER
        match expr, operands:
            case Designator() as place, _:
                return ["load", self._name(place.root), self._offset(place), dtype]
            case Intrinsic(name="real" | "aimag" as part), [Designator() as place]:
                start = ["+", self._offset(place), expr.type.kind * (part == "aimag")]
                return ["load", self._name(place.root), start, dtype]
            case Intrinsic(name="size" | "lbound" as what), [Designator() as array, axis]:
                if array.root in self.vectors:
                    return ["count"]
                return [what, self._name(array.root), (integer_value(axis) or 1) - 1]
            case Intrinsic(name="int" | "narrow"), [operand]:
                return self.value(operand)
            case Unary(operator=sign), [operand] if is_integer:
                return ["-" if sign == "-" else "+", 0, self.value(operand)]
            case Binary(operator="+" | "-" | "*" | "/" as name), _ if is_integer:
                return [name, *map(self.value, operands)]
            case Intrinsic(name="max" | "min" as name), _ if is_integer:
                return [name, *map(self.value, operands)]
        raise Refusal(Reason.UNSUPPORTED, "it needs a value that only the program can work out")

    def _offset(self, place: Designator) -> Formula:
        numpy_format(place.root.type)  # refuses what Python cannot pass
        if holder := complex_holder(place):
            half = place.parts[-1].symbol
            return ["+", self._offset(holder), half.type.kind * (half.name == "im")]
        total = index(0)
        for count, part in enumerate(place.parts):
            if count:
                members = layout_of(place.parts[count - 1].symbol.type).members
                total += next(each.offset for each in members if each.symbol is part.symbol)
            before = elements_before([part])
            total += before * layout_of(part.symbol.type).size
        return self.value(total.expr())

    def _name(self, symbol: Symbol) -> str:
        if symbol not in self._names:
            name = symbol.name
            if name in self._taken and symbol.owner:
                name = f"{symbol.owner.name}.{name}"
            self.variables[name] = _variable(symbol)
            self._names[symbol] = name
            self._taken.add(name)
        return self._names[symbol]


def _variable(symbol: Symbol) -> dict[str, Any]:
    from esharp.analysis.folding import initial_bytes

    if symbol.has(Attribute.ALIAS):
        raise Refusal(Reason.UNSUPPORTED, f"{symbol.name} shares its storage")
    described = {
        "dtype": numpy_format(symbol.type),
        "is_logical": symbol.type.category is Category.LOGICAL,
        "rank": symbol.rank,
        "shape": constant_shape(make.variable(symbol)),
        "initial": None,
    }
    with suppress(Refusal):
        described["initial"] = initial_bytes(symbol).hex()
    return described


def _folded(constant: Expr) -> str:
    from esharp.analysis.folding import constant_bytes  # most compiles need no NumPy

    return constant_bytes(constant).hex()
