"""Where a device's arithmetic differs from the scalar C of the CPU's kernels."""

from __future__ import annotations

from esharp.emit_c.arithmetic import Arithmetic, type_of
from esharp.emit_c.types import scalar_name
from esharp.emit_c.values import Binding, Operations, Value, joined, name, number
from esharp.emit_device.dialect import DeviceDialect
from esharp.ir.entities import LOGICAL, Category, Type
from esharp.options import Machine

_WRAPPING = {"+": "es_plus", "-": "es_minus", "*": "es_times"}


class DeviceOperations(Operations):
    def infix(self, left: Value, operator: str, right: Value) -> Value:
        """There is no -fwrapv, and hashes and generators count on a product that wraps round."""
        is_integer = left.type.category is Category.INTEGER and left.type.kind >= 4
        is_a_step = operator != "*" and right.code.rstrip("L") in ("1", "2")
        if not is_integer or operator not in _WRAPPING or is_a_step:
            return super().infix(left, operator, right)
        function = f"{_WRAPPING[operator]}{8 * left.type.kind}"
        return Value(left.type, f"{function}({left.code}, {right.code})")

    def compare(self, left: Value, operator: str, right: Value) -> Value:
        code = f"{left.within(Binding.SUM)} {operator} {right.within(Binding.SUM)}"
        return Value(LOGICAL, code, binding=Binding.OTHER)


class DeviceArithmetic(Arithmetic):
    def __init__(self, ops: DeviceOperations, dialect: DeviceDialect, is_strict: bool) -> None:
        super().__init__(ops, Machine(), is_strict)
        self._dialect = dialect

    def exact(self, for_vectors: str, for_scalars: str, *operands: Value) -> Value:
        if for_scalars == "sqrt" and self._needs_care(operands[0]):
            return _of_each_part("es_sqrt", operands[0])
        return self._real_function(for_scalars, *operands)

    def divide(self, left: Value, right: Value) -> Value:
        if not self._needs_care(left):
            return super().divide(left, right)
        return Value(left.type, f"es_divide_float({left.code}, {right.code})")

    def _needs_care(self, value: Value) -> bool:
        """Some devices do not round a quotient or a root of real(4) as the CPU does."""
        return self.is_strict and value.is_real and value.type.kind == 4 and not value.imaginary

    def negative(self, value: Value) -> Value:
        if not self.is_strict or not value.is_real:
            return super().negative(value)
        return _of_each_part("es_negative", value)

    def absolute(self, value: Value) -> Value:
        if not self.is_strict or not value.is_real or value.imaginary:
            return super().absolute(value)
        return _of_each_part("es_absolute", value)

    def rounded_now(self, value: Value) -> Value:
        is_kept = self.is_strict or not value.is_real
        return value if is_kept else _of_each_part("es_rounded", value)

    def multiply(self, left: Value, right: Value) -> Value:
        """The two cross terms of a complex square are equal, so one product serves for both."""
        if not left.imaginary or left != right:
            return super().multiply(left, right)
        infix, (a, b) = self.ops.infix, self.ops.kept(left).parts
        # Named, so that a CPU's driver makes both at once, where it would chain a fused product.
        first, second = (self.ops.constant("square", infix(x, "*", x)) for x in (a, b))
        real = infix(first, "-", second)
        return joined([real, infix(number(2, a.type), "*", infix(a, "*", b))])

    def library(self, function: str, *operands: Value) -> Value:
        if operands[0].imaginary or function == "nextafter":
            of, own = type_of(operands[0]), f"c{function}" if operands[0].imaginary else function
            return self.scalar_call(f"es_{own}_{scalar_name(of)}", of, *operands)
        return self._real_function(function, *operands)

    def power(self, base: Value, exponent: Value, known: int | None) -> Value:
        of = type_of(base)
        is_by_products = (
            exponent.type.category is Category.INTEGER and of.category is not Category.INTEGER
        )
        if not is_by_products or (known is not None and self._may_multiply_out(of, known)):
            return super().power(base, exponent, known)
        which = "complex_" if base.imaginary else "long_" if exponent.type.kind > 4 else ""
        return self.scalar_call(f"es_{which}power_{scalar_name(of)}", of, base, exponent)

    def scalar_call(self, function: str, gives: Type, *operands: Value) -> Value:
        if gives.category is not Category.COMPLEX:
            return super().scalar_call(function, gives, *operands)
        part = Type(Category.REAL, gives.kind)
        real, result = scalar_name(part), self.ops.names.fresh("z")
        arguments = (
            f"es_pair_{real}({each.code}, {each.imaginary.code})" if each.imaginary else each.code
            for each in operands
        )
        self.ops.out.line(f"const es_complex_{real} {result} = {function}({', '.join(arguments)});")
        return joined([name(part, f"{result}.{each}") for each in ("re", "im")])

    def _real_function(self, function: str, *operands: Value) -> Value:
        of, arguments = operands[0].type, ", ".join(each.code for each in operands)
        spelled = self._dialect.library.format(name=function, suffix="f" * (of.kind == 4))
        return Value(of, f"{spelled}({arguments})")


def _of_each_part(function: str, value: Value) -> Value:
    typed = f"{function}_{scalar_name(value.type)}"
    return joined([Value(part.type, f"{typed}({part.code})") for part in value.parts])
