"""Describes each public thing for Python, in JSON, and gathers the wrappers that it needs."""

from __future__ import annotations

from typing import Any

from esharp.analysis.numpy_formats import numpy_format
from esharp.elemental.entries import element_type, omissions
from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import (
    Attribute,
    Category,
    DerivedType,
    Entity,
    Generic,
    Procedure,
    Symbol,
    Type,
)
from esharp.ir.layouts import layout_of
from esharp.python.ufuncs.exports import Exports
from esharp.python.ufuncs.wrappers import Wrapper
from esharp.reasons import Reason, Refusal

Json = dict[str, Any]
_MOST_OPERANDS, _MOST_STRINGS = 64, 15  # as in runtime/python/python.h


class Description:
    """`wrappers` pairs each with its entry in the JSON, for the build to add what it learns."""

    def __init__(self, exports: Exports) -> None:
        self._routes = exports.routes
        self._numbers: dict[Entity, int] = {}
        self._entities: list[Json] = []
        self.wrappers: list[tuple[Wrapper, Json]] = []
        modules = {
            module: {name: self._number(each) for name, each in names.items()}
            for module, names in exports.modules.items()
        }
        self.json = {"entities": self._entities, "modules": modules}

    def refuse_unsafe_tiers(self) -> None:
        for _, entry in self.wrappers:
            if entry.get("needs_simd") and entry.get("tier") != "simd":
                why = "off the SIMD tier, gfortran may lose an OPTIONAL argument that has VALUE"
                entry.setdefault("reason", why)

    def _number(self, entity: Entity) -> int:
        if entity not in self._numbers:
            try:
                described = self._describe(entity)
            except Refusal as refusal:
                described = {"kind": "refused", "reason": refusal.message}
            self._numbers[entity] = len(self._entities)
            self._entities.append({"name": entity.name} | described)
        return self._numbers[entity]

    def _describe(self, entity: Entity) -> Json:
        match entity:
            case Procedure():
                return self._procedure(entity)
            case Generic():
                elemental = [x for x in entity.specifics if x.is_elemental and x in self._routes]
                if elemental:
                    return {"kind": "generic", "specifics": list(map(self._number, elemental))}
                if entity.structure:
                    return self._describe(entity.structure)
                raise Refusal(Reason.UNSUPPORTED, "it has no elemental procedure")
            case DerivedType():
                dtype = numpy_format(Type(Category.DERIVED, derived=entity))
                return {"kind": "type", "dtype": dtype}
            case Symbol():
                return self._variable(entity)
        raise Refusal(Reason.NOT_UNDERSTOOD, entity.why)

    def _new_wrapper(self) -> Wrapper:
        return Wrapper(f"esharp_wrapper_{len(self.wrappers) + 1}", self._routes)

    def _keep(self, wrapper: Wrapper, **entry: Any) -> Json:
        entry["symbol"] = f"{wrapper.name}_"
        self.wrappers.append((wrapper, entry))
        return entry

    def _procedure(self, procedure: Procedure) -> Json:
        if not procedure.is_elemental:
            raise Refusal(Reason.UNSUPPORTED, "it is not elemental")
        dummies, result = procedure.dummies, procedure.result
        operands = {each: _operand(each) for each in filter(None, [result, *dummies])}
        strings = [each for each in operands if each.type.category is Category.CHARACTER]
        lengths = {each: operands[each]["bytes"] for each in strings if each.length}
        if result in strings and result not in lengths:
            raise Refusal(Reason.CHARACTER, "the length of its result is not constant")
        if not dummies or len(operands) > _MOST_OPERANDS or len(strings) > _MOST_STRINGS:
            limits = f"1 to {_MOST_OPERANDS} arguments and results, and {_MOST_STRINGS} strings"
            raise Refusal(Reason.TOO_LARGE, f"it may have only {limits}")
        optional = sum(each.has(Attribute.OPTIONAL) for each in dummies)
        choices = [each for each in omissions(procedure) if len(each) < len(dummies)]
        has_all_choices = len(omissions(procedure)) == 2**optional
        # gfortran 12 loses such an argument in a call on arrays. A kernel makes no call.
        needs_simd = any(x.has(Attribute.OPTIONAL) and x.has(Attribute.VALUE) for x in dummies)
        entries = []
        for absent in choices if has_all_choices else [*choices, None]:
            (wrapper := self._new_wrapper()).call(procedure, absent, lengths)
            names = None if absent is None else [each.name for each in absent]
            entries.append(self._keep(wrapper, absent=names, needs_simd=needs_simd))
        header = procedure.scope and procedure.scope.header
        return {
            "kind": "procedure",
            "place": [header.location.file, header.location.line]
            if header
            else [procedure.name, 0],
            "arguments": [operands[each] for each in dummies],
            "result": result and operands[result],
            "entries": entries,
        }

    def _variable(self, variable: Symbol) -> Json:
        element = _operand(variable)
        if element["is_text"] and not variable.length:
            # A constant that takes its length from its value, or a deferred length.
            length = len(getattr(variable.initial, "value", ""))
            if not variable.has(Attribute.PARAMETER) or variable.rank or not length:
                raise Refusal(Reason.CHARACTER, "its length is not declared")
            element |= {"dtype": f"S{length}", "bytes": length}
        (getter := self._new_wrapper()).get(variable)
        described: Json = {"kind": "variable", "element": element, "get": self._keep(getter)}
        if variable.has(Attribute.PARAMETER | Attribute.POINTER):
            what = "a pointer" if variable.has(Attribute.POINTER) else "a constant"
            described["set"] = {"reason": f"it is {what}"}
        else:
            (setter := self._new_wrapper()).set(variable)
            described["set"] = self._keep(setter)
        is_allocatable = variable.has(Attribute.ALLOCATABLE)
        shape = None if is_allocatable else constant_shape(make.variable(variable))
        if shape is None and not is_allocatable:
            described["set"].setdefault("reason", "its shape is not known")
        return described | {"rank": variable.rank, "shape": shape}


def _operand(symbol: Symbol) -> Json:
    """`bytes` are those of an element in Fortran; None for a string of any length."""
    of = symbol.type
    is_text = of.category is Category.CHARACTER
    if of.kind > (1 if is_text else 8):
        raise Refusal(Reason.WIDE_KIND, f"{symbol.name} is of kind {of.kind}")
    if is_text:
        size = integer_value(symbol.length)
        if symbol.length and (size is None or size < 1):
            raise Refusal(
                Reason.CHARACTER, f"the length of {symbol.name} is not a constant above 0"
            )
        dtype = f"S{size or ''}"
    else:
        numpy_format(of)  # refuses a type that has no layout
        size, dtype = layout_of(of).size, numpy_format(element_type(symbol))
    return {
        "name": symbol.name,
        "dtype": dtype,
        "bytes": size,
        "is_text": is_text,
        "is_input": symbol.has(Attribute.INTENT_IN | Attribute.VALUE),
        "is_output": symbol.has(Attribute.INTENT_OUT),
        "is_optional": symbol.has(Attribute.OPTIONAL),
    }
