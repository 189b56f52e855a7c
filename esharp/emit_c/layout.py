"""The C types of Fortran's data, laid out as gfortran lays them out."""

from __future__ import annotations

import math

from esharp.emit_c.text import Names
from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import Attribute, Category, DerivedType, Symbol, Type
from esharp.ir.queries import INDIRECT
from esharp.reasons import Reason, Refusal


def check_scalar(of: Type) -> None:
    if of.category is Category.CHARACTER:
        raise Refusal(Reason.CHARACTER, "it works on strings")
    if of.category in (Category.DERIVED, Category.UNKNOWN):
        raise Refusal(Reason.UNSUPPORTED, "it takes a whole structure as one value")
    if of.kind > 8:
        message = f"the hardware has no vectors of {of.category.value}({of.kind})"
        raise Refusal(Reason.WIDE_KIND, message)


def part_type(of: Type) -> Type:
    """What memory holds: a complex as two reals, and a logical as an integer."""
    parts = {Category.COMPLEX: Category.REAL, Category.LOGICAL: Category.INTEGER}
    return Type(parts.get(of.category, of.category), of.kind)


def scalar_name(of: Type) -> str:
    check_scalar(of)
    if of.category is Category.LOGICAL:
        return "bool"
    if of.category is Category.INTEGER:
        return f"int{8 * of.kind}_t"
    return "float" if of.kind == 4 else "double"


class Structures:
    """The structures of one file of kernels."""

    def __init__(self) -> None:
        self.definitions: list[str] = []
        self._tags = Names()
        self._names: dict[DerivedType, str] = {}
        self._fields: dict[Symbol, str] = {}

    def stored(self, of: Type) -> str:
        if of.derived:
            return self._structure(of.derived)
        if of.category is Category.COMPLEX:
            return f"es_complex_{scalar_name(of)}"
        check_scalar(of)
        return scalar_name(part_type(of))

    def field(self, component: Symbol) -> str:
        return self._fields[component]

    def _structure(self, derived: DerivedType) -> str:
        if derived not in self._names:
            if not derived.is_complete or not derived.components:
                message = f"the layout of type {derived.name} is not known"
                raise Refusal(Reason.UNSUPPORTED, message)
            names = Names()
            self._fields |= {each: names.fresh(each.name) for each in derived.components}
            members = "".join(f"  {self._member(each)};\n" for each in derived.components)
            self._names[derived] = f"struct {self._tags.fresh(derived.name)}"
            self.definitions.append(f"{self._names[derived]} {{\n{members}}};\n")
        return self._names[derived]

    def _member(self, component: Symbol) -> str:
        name, of = self._fields[component], component.type
        if component.has(Attribute.POLYMORPHIC):
            raise Refusal(Reason.OBJECT_ORIENTED, f"the component {component.name} is polymorphic")
        if component.has(Attribute.DEFERRED_LENGTH):
            raise Refusal(Reason.CHARACTER, f"the component {component.name} has no fixed length")
        if component.has(INDIRECT):
            return f"ES_DESCRIPTOR({component.rank}) {name}" if component.rank else f"char *{name}"
        shape = constant_shape(make.variable(component))
        length = integer_value(component.length) if of.category is Category.CHARACTER else 1
        if shape is None or length is None:
            raise Refusal(Reason.UNSUPPORTED, f"the size of {component.name} is not known")
        count = math.prod(shape) * max(length, 0)
        if of.category is Category.CHARACTER:
            return f"int{8 * of.kind}_t {name}[{count}]"
        if of.kind > 8:
            return f"__int128 {name}[{count * (2 if of.category is Category.COMPLEX else 1)}]"
        return f"{self.stored(of)} {name}" + (f"[{count}]" if component.rank else "")
