"""The C types of Fortran's data. A structure has the members that `ir/layouts.py` gives it."""

from __future__ import annotations

import math

from esharp.emit_c.text import Names
from esharp.ir.entities import Attribute, Category, DerivedType, Symbol, Type
from esharp.ir.layouts import Member, layout_of
from esharp.ir.queries import INDIRECT, is_simple_type
from esharp.ir.strings import declared_length, is_string


def part_type(of: Type) -> Type:
    """What memory holds: a complex as two reals, and a logical as an integer."""
    parts = {Category.COMPLEX: Category.REAL, Category.LOGICAL: Category.INTEGER}
    return Type(parts.get(of.category, of.category), of.kind)


def scalar_name(of: Type) -> str:
    assert is_simple_type(of) and of.kind <= 8, of
    if of.category is Category.LOGICAL:
        return "bool"
    if of.category is Category.INTEGER:
        return f"int{8 * of.kind}_t"
    return "float" if of.kind == 4 else "double"


class Structures:
    """Defines each structure when it is first named. Their tags start with `prefix`."""

    def __init__(self, prefix: str = "") -> None:
        self.definitions: list[str] = []
        self._prefix, self._tags = prefix, Names()
        self._names: dict[DerivedType, str] = {}
        self._fields: dict[Symbol, str] = {}

    def stored(self, of: Type) -> str:
        if of.category is Category.COMPLEX:
            return f"es_complex_{scalar_name(of)}"
        if of.derived is None:
            return scalar_name(part_type(of))
        if of.derived not in self._names:
            names = Names()
            self._fields |= {each: names.fresh(each.name) for each in of.derived.components}
            layout = layout_of(of)
            listed = [self._member(each) for each in layout.members]
            if layout.lengths:
                listed.append(f"int64_t {names.fresh('lengths')}[{layout.lengths}]")
            members = "".join(f"  {each};\n" for each in listed)
            self._names[of.derived] = f"struct {self._prefix}{self._tags.fresh(of.derived.name)}"
            self.definitions.append(f"{self._names[of.derived]} {{\n{members}}};\n")
        return self._names[of.derived]

    def element(self, variable: Symbol) -> str:
        """A string of no fixed length is a scalar, so only its address matters."""
        if is_string(variable):
            length = declared_length(variable)
            return f"ES_STRING({1 if length is None else length})"
        return self.stored(variable.type)

    def field(self, component: Symbol) -> str:
        """The parts of a complex have no entry, and keep their names."""
        return self._fields.get(component, component.name)

    def _member(self, member: Member) -> str:
        component = member.symbol
        name, of = self._fields[component], component.type
        if component.has(INDIRECT):
            # Addresses are integers, since a pointer's size depends on its space in OpenCL.
            text = f"ES_DESCRIPTOR({component.rank})" if component.rank else "int64_t"
            has_type = component.has(Attribute.POLYMORPHIC)
            return f"{text} {name}" + (f"; int64_t es_{name}_type" if has_type else "")
        if of.category is Category.CHARACTER:
            count = f"[{math.prod(member.shape)}]" if component.rank else ""
            return f"int{8 * of.kind}_t {name}{count}[{member.length}]"
        if of.kind > 8:
            return f"__int128 {name}[{member.count * layout_of(of).size // 16}]"
        return f"{self.stored(of)} {name}" + (f"[{member.count}]" if component.rank else "")
