"""Prints a scalar expression of a kernel as C, for one value or for all lanes.

The input has been legalised, so every node has some C. What the host evaluates becomes the name of
an operand, and a load becomes a constant of its own. `s * b(i) + 1` gives the line
`const f32x8 b_2 = read_f32x8(&b[i - 1], on);` and the value `s * b_2 + 1.0f`.
"""

from __future__ import annotations

from collections.abc import Iterable

from esharp.emit_c.arithmetic import Arithmetic
from esharp.emit_c.intrinsics import Intrinsics
from esharp.emit_c.operands import Operands
from esharp.emit_c.places import Places
from esharp.emit_c.strings import Strings
from esharp.emit_c.types import Structures, scalar_name
from esharp.emit_c.values import Binding, Computed, Operations, Value, computed, name, number
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, Category, Symbol, Type
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Literal, Unary
from esharp.ir.indices import Index, index
from esharp.ir.queries import complex_holder, is_constant, is_inquiry
from esharp.ir.strings import STRING_ORDERS, is_string
from esharp.ir.walk import children
from esharp.partition.evaluation import Evaluation, asks_existence, inquired, named_constant
from esharp.partition.legality import is_real_square
from esharp.partition.widths import compared_type

_LOGICAL_OPERATORS = {".and.": "&", ".or.": "|", ".neqv.": "^", ".eqv.": "^"}
_COMPARISONS = {"==": "==", "/=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_LIMITS = {"huge": "MAX", "tiny": "MIN", "epsilon": "EPSILON"}


class Expressions:
    def __init__(
        self,
        math: Arithmetic,
        operands: Operands,
        structures: Structures,
        evaluation: Evaluation,
        kind_of_places: type[Places] = Places,
    ) -> None:
        self.math, self.operands, self.structures = math, operands, structures
        self.ops: Operations = math.ops
        self.evaluation = evaluation
        self.places = kind_of_places(self.ops, operands, structures, evaluation, self.value)
        self.variables: dict[Symbol, Value] = {}
        self._intrinsics = Intrinsics(math)
        self.strings = Strings(self.ops, self.places, self.value)

    def value(self, expr: Expr) -> Value:
        if isinstance(expr, Computed):
            return expr.value
        if isinstance(expr, Literal):
            return _literal(expr)
        if is_constant(expr) and (known := integer_value(expr)) is not None:
            return number(known, expr.type)
        if isinstance(expr, Designator) and (holder := self.own_complex(expr)):
            return self.value(holder).parts[expr.parts[-1].symbol.name == "im"]
        if isinstance(expr, Designator) and expr.root in self.variables:
            is_lane_index = expr.root is self.places.addresses.uniformity.lane_index
            return (
                self._in_even_steps(expr, expr.type) if is_lane_index else self.variables[expr.root]
            )
        if self.evaluation.is_host_value(expr):
            return self.operands.value(expr)
        if isinstance(expr, Designator):
            initial = named_constant(expr)
            return self.converted(initial, expr.type) if initial else self.places.load(expr)
        if isinstance(expr, Unary):
            return self._unary(expr)
        if isinstance(expr, Binary):
            return self._binary(expr)
        assert isinstance(expr, Intrinsic)
        return self._inquiry(expr) if is_inquiry(expr) else self._intrinsic(expr)

    def own_complex(self, place: Designator) -> Designator | None:
        """The number that this is a part of, if the kernel keeps it in a form of its own."""
        is_own = place.root in self.variables or place.root in self.places.arrays
        return complex_holder(place) if is_own else None

    def converted(self, expr: Expr, to: Type) -> Value:
        return self.ops.convert(self.value(expr), to)

    def zero_tests(self, sums: Iterable[Index]) -> list[str]:
        """Conditions that all these are zero, but for those whose terms cancel in C."""
        named = (x.with_factors(lambda f: computed(self.converted(f, INDEX))) for x in sums)
        tests = (f"{self.places.addresses.text(each)} == 0" for each in named if each.terms)
        return list(dict.fromkeys(tests))

    def _in_even_steps(self, expr: Expr, to: Type) -> Value:
        ops, addresses = self.ops, self.places.addresses
        linear = addresses.linear(index(expr))
        first, step = (
            ops.convert(Value(INDEX, addresses.text(each), binding=Binding.SUM), to)
            for each in (linear.first, linear.step)
        )
        lanes = ops.call("lanes", to)
        steps = lanes if linear.step.constant == 1 else ops.infix(lanes, "*", step)
        return ops.infix(ops.spread(first), "+", steps)

    def _unary(self, expr: Unary) -> Value:
        operand = self.value(expr.operand)
        if expr.operator == ".not.":
            return self.ops.negation(operand)
        if expr.operator == "-":
            return self.math.negative(operand)
        inner = expr.operand
        while isinstance(inner, Unary):
            inner = inner.operand
        is_product = isinstance(inner, Binary) and inner.operator in ("*", "**")
        # gcc may drop a division by a constant, or make a product of it.
        if isinstance(inner, Binary) and inner.operator == "/":
            is_product = is_constant(inner.right)
        if expr.operator == "()" and is_product and not is_constant(inner):
            return self.math.rounded_now(operand)
        return operand

    def _binary(self, expr: Binary) -> Value:
        ops, math, operator = self.ops, self.math, expr.operator
        if operator in _LOGICAL_OPERATORS:
            left, right = self.value(expr.left), self.value(expr.right)
            result = ops.logical(left, _LOGICAL_OPERATORS[operator], right)
            return ops.convert(ops.negation(result) if operator == ".eqv." else result, expr.type)
        if operator in _COMPARISONS:
            return self._comparison(expr)
        left = self.converted(expr.left, expr.type)
        if operator == "**" and expr.right.type.category is Category.INTEGER:
            return math.power(left, self.value(expr.right), integer_value(expr.right))
        right = self.converted(expr.right, expr.type)
        if operator == "**":
            if is_real_square(expr):
                return math.power(left, number(2, INDEX), 2)
            return math.power(left, right, None)
        if operator in ("+", "-"):
            return math.add(left, operator, right)
        if operator == "*":
            return math.multiply(left, right)
        return math.divide(left, right)

    def _comparison(self, expr: Binary) -> Value:
        if is_string(expr.left):
            return self.strings.compare(expr.left, _COMPARISONS[expr.operator], expr.right)
        ops, common = self.ops, compared_type(expr)
        left, right = self.converted(expr.left, common), self.converted(expr.right, common)
        operator = _COMPARISONS[expr.operator]
        parts = [ops.compare(a, operator, b) for a, b in zip(left.parts, right.parts, strict=True)]
        if len(parts) == 1:
            return ops.convert(parts[0], expr.type)
        return ops.logical(parts[0], "&" if operator == "==" else "|", parts[1])

    def _intrinsic(self, expr: Intrinsic) -> Value:
        if expr.name == "nan":
            return self.ops.cast(name(expr.type, "NAN"), scalar_name(expr.type))
        operands, addresses = children(expr), self.places.addresses
        if expr.name in STRING_ORDERS:
            return self.strings.compare(operands[0], STRING_ORDERS[expr.name], operands[1])
        if expr.name == "narrow" and addresses.varies(operands[0]):
            if addresses.uniformity.is_linear(index(operands[0]), with_guards=False):
                return self._in_even_steps(operands[0], expr.type)
        value = self.value
        if expr.name == "iand" and expr.type == INDEX and addresses.varies(expr):
            masks = (integer_value(each) for each in operands)
            value = self._low_half if any(0 <= (x or -1) < 1 << 32 for x in masks) else value
        return self._intrinsics.apply(expr.name, expr.type, list(map(value, operands)))

    def _low_half(self, expr: Expr) -> Value:
        """A 64-bit integer of which only 32 bits matter. Vectors multiply those much sooner."""
        if isinstance(expr, Unary) and expr.operator == "()":
            return self._low_half(expr.operand)
        is_wide = expr.type == INDEX and self.places.addresses.varies(expr)
        if not is_wide or not isinstance(expr, Binary) or expr.operator not in ("+", "-", "*"):
            return self.converted(expr, INDEX)
        left, right = self._low_half(expr.left), self._low_half(expr.right)
        if expr.operator == "*":
            return self.ops.on_vectors("low_product", left, right)
        return self.ops.infix(left, expr.operator, right)

    def _inquiry(self, expr: Intrinsic) -> Value:
        if expr.name in _LIMITS:
            return name(
                expr.type, f"{'FLT' if expr.type.kind == 4 else 'DBL'}_{_LIMITS[expr.name]}"
            )
        subject = inquired(expr)
        assert subject is not None
        if asks_existence(expr):
            return self.places.is_there(subject)
        axis = (integer_value(expr.arguments[1]) or 1) - 1
        if self.evaluation.place_read(expr):
            return self.places.component_bound(subject, expr.name, axis)
        field = "lower" if expr.name == "lbound" else "extent"
        return self.operands.of_view(subject.root, field, axis)


def _literal(literal: Literal) -> Value:
    if literal.type.category is not Category.REAL:
        return number(int(literal.value), literal.type)
    digits = str(literal.value)
    digits += "" if any(mark in digits for mark in ".eE") else ".0"
    return name(literal.type, digits + ("f" if literal.type.kind == 4 else ""))
