"""Procedures that share one interface, as the targets of a binding or of a pointer do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuzz.datatypes import Type
from fuzz.procedures import add_procedure, initialise, inner_scope, prefix_of, procedure_text
from fuzz.scope import Scope, Storage, Variable
from fuzz.tree import Node, Shape, code
from fuzz.variables import deferred_bounds

BOUND = 100  # of every argument, result and component


def some_number(scope: Scope) -> Type:
    """A type that such a procedure may take."""
    return scope.some_type(lambda type_: type_.numeric and type_.kind in (2, 4, 8))


def value(text: str, type_: Type, shape: Shape = ()) -> Node:
    return Node(text, (), type_, shape, BOUND, is_real_data=type_.floating)


@dataclass(frozen=True)
class Signature:
    """`r = f(x)`. Unless it is elemental, x and r both have `shape`."""

    argument: Type
    result: Type
    shape: Shape
    elemental: bool
    is_pure: bool

    def suits(self, scope: Scope, type_: Type, shape: Shape) -> bool:
        fits = self.result == type_ and (self.elemental or self.shape == shape)
        return fits and (self.is_pure or not scope.needs_pure)

    def actual(self, scope: Scope, shape: Shape, depth: int) -> Node:
        return scope.unfoldable(self.argument, shape, scope.pick(0, depth), BOUND)

    def header(self, name: str, dummies: str = "x") -> str:
        return f"{prefix_of(self.elemental, self.is_pure)}function {name}({dummies}) result(r)"

    @property
    def declarations(self) -> list[str]:
        extents = ", ".join(f"size(x, {rank + 1})" for rank in range(len(self.shape)))
        return [
            f"{self.argument}, intent(in) :: x{deferred_bounds(len(self.shape))}",
            f"{self.result} :: r{f'({extents})' if extents else ''}",
        ]

    def define(
        self,
        scope: Scope,
        name: str,
        dummies: str = "x",
        declarations: Sequence[str] = (),
        values: Sequence[Node] = (),
    ) -> None:
        """A new function with this interface. Its expressions may use `values` too."""
        inner = inner_scope(scope, self.is_pure)
        inner.declarations.extend([*declarations, *self.declarations])
        x, r = (self._variable(*each) for each in (("x", self.argument), ("r", self.result)))
        x.storage.writable = False
        inner.variables.append(x)
        offered = [*values, *([] if self.shape else [value("x", self.argument)])]
        # No calls of further functions, which would make each program long.
        inner = replace(inner, values=tuple(offered), call_depth=2)
        first = initialise(inner, r)
        if values:  # so that it matters which object, and which target, a call has
            own = scope.pick(*values)
            whole = Node("{0} + {1:7}", (first.children[0], own), precedence=0)
            first = code(f"r = {self._within_bound()}", whole)
        if scope.chance(0.8):
            body = code("\n".join([self.header(name, dummies), *inner.declarations, "{0}"]), first)
        else:
            inner.variables.append(r)
            body = procedure_text(inner, self.header(name, dummies), [first], [r])
        add_procedure(scope, name, code("{0}\nend function", body))

    def _variable(self, name: str, type_: Type) -> Variable:
        storage = Storage(name, type_, None, BOUND, bound_is_fixed=True)
        return Variable(name, type_, (1,) * len(self.shape), self.shape, storage, "procedure")

    def _within_bound(self) -> str:
        """Of a sum of two values, with no rounding where they are whole numbers."""
        kind = self.result.kind
        if self.result.base == "integer":
            return "({0}) / 2"
        if self.result.base == "real":
            return f"max(min({{0}}, {BOUND}.0_{kind}), -{BOUND}.0_{kind}) + 0"
        return f"cmplx(max(min(real({{0}}), 50.0_{kind}), -50.0_{kind}) + 0, 1, {kind})"
