"""Where scalar CUDA C++ differs from the scalar C of the CPU's kernels."""

from __future__ import annotations

from esharp.emit_c.arithmetic import Arithmetic, type_of
from esharp.emit_c.types import scalar_name
from esharp.emit_c.values import Binding, Operations, Value, joined, name, number
from esharp.ir.entities import LOGICAL, Category, Type

_WRAPPING = {"+": "es_plus", "-": "es_minus", "*": "es_times"}


class CudaOperations(Operations):
    def infix(self, left: Value, operator: str, right: Value) -> Value:
        """nvcc has no -fwrapv, and hashes and generators count on a product that wraps round."""
        is_integer = left.type.category is Category.INTEGER and left.type.kind >= 4
        is_a_step = operator != "*" and right.code.rstrip("L") in ("1", "2")
        if not is_integer or operator not in _WRAPPING or is_a_step:
            return super().infix(left, operator, right)
        return Value(left.type, f"{_WRAPPING[operator]}({left.code}, {right.code})")

    def compare(self, left: Value, operator: str, right: Value) -> Value:
        code = f"{left.within(Binding.SUM)} {operator} {right.within(Binding.SUM)}"
        return Value(LOGICAL, code, binding=Binding.OTHER)


class CudaArithmetic(Arithmetic):
    """Library functions are qualified, since the user's variables may have their names."""

    def exact(self, for_vectors: str, for_scalars: str, *operands: Value) -> Value:
        return self._real_function(for_scalars, *operands)

    def negative(self, value: Value) -> Value:
        if not self.is_strict or not value.is_real:
            return super().negative(value)
        return joined([Value(part.type, f"es_negative({part.code})") for part in value.parts])

    def absolute(self, value: Value) -> Value:
        if not self.is_strict or not value.is_real or value.imaginary:
            return super().absolute(value)
        return Value(value.type, f"es_absolute({value.code})")

    def multiply(self, left: Value, right: Value) -> Value:
        """The two cross terms of a complex square are equal, so one product serves for both."""
        if not left.imaginary or left != right:
            return super().multiply(left, right)
        infix, (a, b) = self.ops.infix, self.ops.kept(left).parts
        real = infix(infix(a, "*", a), "-", infix(b, "*", b))
        return joined([real, infix(number(2, a.type), "*", infix(a, "*", b))])

    def library(self, function: str, *operands: Value) -> Value:
        if operands[0].imaginary:
            return self.scalar_call(f"es_c{function}", type_of(operands[0]), *operands)
        return self._real_function(function, *operands)

    def power(self, base: Value, exponent: Value, known: int | None) -> Value:
        of = type_of(base)
        is_by_products = (
            exponent.type.category is Category.INTEGER and of.category is not Category.INTEGER
        )
        if not is_by_products or (known is not None and self._may_multiply_out(of, known)):
            return super().power(base, exponent, known)
        is_short = of.category is Category.REAL and exponent.type.kind <= 4
        return self.scalar_call("es_power" if is_short else "es_long_power", of, base, exponent)

    def scalar_call(self, function: str, gives: Type, *operands: Value) -> Value:
        if gives.category is not Category.COMPLEX:
            return super().scalar_call(function, gives, *operands)
        part = Type(Category.REAL, gives.kind)
        c_type, result = f"es_complex<{scalar_name(part)}>", self.ops.names.fresh("z")
        arguments = (
            f"{c_type}{{{each.code}, {each.imaginary.code}}}" if each.imaginary else each.code
            for each in operands
        )
        self.ops.out.line(f"const {c_type} {result} = {function}({', '.join(arguments)});")
        return joined([name(part, f"{result}.{each}") for each in ("re", "im")])

    def _real_function(self, function: str, *operands: Value) -> Value:
        of, arguments = operands[0].type, ", ".join(each.code for each in operands)
        return Value(of, f"::{function}{'f' if of.kind == 4 else ''}({arguments})")
