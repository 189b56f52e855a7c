"""Turns a scalar expression of a kernel into C, for one value or for all lanes."""

from __future__ import annotations

from esharp.emit_c.arithmetic import Arithmetic
from esharp.emit_c.intrinsics import Intrinsics
from esharp.emit_c.layout import Structures, check_scalar, scalar_name
from esharp.emit_c.operands import Operands
from esharp.emit_c.places import Places
from esharp.emit_c.values import Binding, Computed, Operations, Value, name, number
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, Attribute, Category, Symbol, Type
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Literal, Unary
from esharp.ir.indices import index
from esharp.ir.queries import INDIRECT, is_constant, is_inquiry, is_named, scalar_symbol
from esharp.ir.walk import children
from esharp.reasons import Reason, Refusal

_LOGICAL_OPERATORS = {".and.": "&", ".or.": "|", ".neqv.": "^", ".eqv.": "^"}
_COMPARISONS = {"==": "==", "/=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_LIMITS = {"huge": "MAX", "tiny": "MIN", "epsilon": "EPSILON"}
_BY_WIDTH = [Category.INTEGER, Category.REAL, Category.COMPLEX]


class Expressions:
    def __init__(self, math: Arithmetic, operands: Operands, structures: Structures) -> None:
        self.math, self.operands = math, operands
        self.ops: Operations = math.ops
        self.places = Places(self.ops, operands, structures, self.value)
        self.variables: dict[Symbol, Value] = {}
        self._intrinsics = Intrinsics(math)

    def value(self, expr: Expr) -> Value:
        if isinstance(expr, Computed):
            return expr.value
        check_scalar(expr.type)
        if isinstance(expr, Literal):
            return _literal(expr)
        if is_constant(expr):
            if (known := integer_value(expr)) is not None:
                return number(known, expr.type)
            # One with no span came of inlining, and may be invalid where no lane evaluates it.
            if expr.span and not _folds_alike_in_c(expr):
                return self.operands.value(_name_for(expr), expr)
        if isinstance(expr, Designator):
            return self._designator(expr)
        if isinstance(expr, Unary):
            return self._unary(expr)
        if isinstance(expr, Binary):
            return self._binary(expr)
        if isinstance(expr, Intrinsic):
            return self._inquiry(expr) if is_inquiry(expr) else self._intrinsic(expr)
        raise Refusal(Reason.UNSUPPORTED, "it has an expression with no vector code")

    def converted(self, expr: Expr, to: Type) -> Value:
        return self.ops.convert(self.value(expr), to)

    def _designator(self, expr: Designator) -> Value:
        root, places = expr.root, self.places
        if root is places.addresses.lane_index:
            return self._in_even_steps(expr, expr.type)
        if root in self.variables:
            return self.variables[root]
        if scalar_symbol(expr) and root.has(Attribute.PARAMETER) and root.initial:
            return self.converted(root.initial, root.type)
        is_direct = not any(part.symbol.rank or part.symbol.has(INDIRECT) for part in expr.parts)
        is_direct &= is_named(expr, self.operands.host_can_name)
        if is_direct and root not in places.changing:
            return self.operands.value(_name_for(expr), expr)
        return places.load(expr)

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
            is_square = isinstance(expr.right, Literal) and float(expr.right.value) == 2
            if is_square and not left.imaginary:
                return math.power(left, number(2, INDEX), 2)
            return math.power(left, right, None)
        if operator in ("+", "-"):
            return math.add(left, operator, right)
        if operator == "*":
            return math.multiply(left, right)
        return math.divide(left, right)

    def _comparison(self, expr: Binary) -> Value:
        ops, types = self.ops, (expr.left.type, expr.right.type)
        check_scalar(types[0])
        category = max((each.category for each in types), key=_BY_WIDTH.index)
        counted = [
            t for t in types if (t.category is Category.INTEGER) == (category is Category.INTEGER)
        ]
        common = Type(category, max(each.kind for each in counted))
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
        if expr.name == "narrow" and addresses.varies(operands[0]):
            if addresses.is_linear(index(operands[0]), with_guards=False):
                return self._in_even_steps(operands[0], expr.type)
        return self._intrinsics.apply(expr.name, expr.type, list(map(self.value, operands)))

    def _inquiry(self, expr: Intrinsic) -> Value:
        subject = children(expr)[0]
        if expr.name in _LIMITS:
            return name(
                expr.type, f"{'FLT' if expr.type.kind == 4 else 'DBL'}_{_LIMITS[expr.name]}"
            )
        if not isinstance(subject, Designator) or expr.name == "len":
            raise Refusal(Reason.UNSUPPORTED, f"{expr.name} has no vector code")
        if expr.name in ("allocated", "associated"):
            return self.places.is_there(subject)
        axis = (integer_value(expr.arguments[1]) or 1) - 1 if expr.name != "present" else 0
        if self.places.host_parts(subject) < len(subject.parts):
            return self.places.component_bound(subject, expr.name, axis)
        if not self.operands.host_can_name(subject.root):
            field = "lower" if expr.name == "lbound" else "extent"
            return self.operands.of_view(subject.root, field, axis)
        return self.operands.value(f"{subject.parts[-1].symbol.name}_{expr.name}{axis + 1}", expr)


def _literal(literal: Literal) -> Value:
    if literal.type.category is not Category.REAL:
        return number(int(literal.value), literal.type)
    digits = str(literal.value)
    digits += "" if any(mark in digits for mark in ".eE") else ".0"
    return name(literal.type, digits + ("f" if literal.type.kind == 4 else ""))


def _name_for(expr: Expr) -> str:
    if isinstance(expr, Designator):
        return "_".join(part.symbol.name for part in expr.parts)
    return "constant"


def _folds_alike_in_c(expr: Expr) -> bool:
    """Whether C gives a constant the bits that gfortran's exact arithmetic gives it."""
    if expr.rank or expr.type.kind > 8 or expr.type.category not in _BY_WIDTH:
        return False
    if isinstance(expr, Literal) or integer_value(expr) is not None:
        return True
    if isinstance(expr, Designator):
        initial = expr.root.initial if scalar_symbol(expr) else None
        return initial is not None and _folds_alike_in_c(make.convert(initial, expr.type))
    if isinstance(expr, Intrinsic) and expr.name in _LIMITS:
        return True
    if isinstance(expr, Binary):
        is_simple = expr.operator != "**" and expr.type.category is Category.REAL
    elif isinstance(expr, Intrinsic):
        is_simple = expr.name in ("real", "cmplx")
    else:
        is_simple = isinstance(expr, Unary)
    return is_simple and all(map(_folds_alike_in_c, children(expr)))
