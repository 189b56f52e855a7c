"""The kernels through which Python runs elemental procedures, and procedures.json."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from esharp.analysis.layouts import layout_of
from esharp.elemental.entries import element_type, elemental_procedures, entry_of, omissions
from esharp.emit_c.layout import Structures
from esharp.emit_cuda.formulas import Formula, Formulas
from esharp.emit_cuda.kernels import DeviceKernel, Setting
from esharp.ir.entities import Attribute, Generic, Procedure, Program, Symbol
from esharp.reasons import Refusal

FORMAT = 1
_RESULT = "(result)"
_PACKED = {"bool": "?", "float": "f", "double": "d"} | {
    f"int{bits}_t": letter for bits, letter in zip((8, 16, 32, 64), "bhiq", strict=True)
}

Json = dict[str, Any]
Attempt = Callable[[Callable[[], Json]], Json | Refusal]


class Entries:
    """They share nothing with the program's own kernels, so they cannot change those."""

    def __init__(self, program: Program, setting: Setting, attempt: Attempt) -> None:
        self._setting = replace(setting, structures=Structures(), doubts_bounds=False)
        self._attempt = attempt
        self._kernels: list[str] = []
        self._count = 0
        found = list(elemental_procedures(program))
        self._procedures = [
            {"name": each.name, "module": module and module.name}
            | self._or_reason(self._procedure, each)
            for module, each in found
        ]
        numbers = {each: number for number, (_, each) in enumerate(found)}
        self._generics: dict[str, list[int]] = {}
        for name, entity in (pair for unit in program.units for pair in unit.names.items()):
            if isinstance(entity, Generic):
                if specifics := {numbers[each] for each in entity.specifics if each in numbers}:
                    self._generics[name] = sorted({*self._generics.get(name, ()), *specifics})

    def description(self) -> str:
        described = {"format": FORMAT, "procedures": self._procedures, "generics": self._generics}
        return json.dumps(described) + "\n"

    def lines(self) -> list[str]:
        if not self._kernels:
            return []
        return [
            "/* Elemental procedures, for callers outside the program: see procedures.json. */",
            "#ifndef ES_NO_PROCEDURES",
            "namespace procedures {",
            "",
            *self._setting.structures.definitions,
            *self._kernels,
            "}",
            "#endif",
            "",
        ]

    def _or_reason(self, describe: Callable[..., Json], *arguments: object) -> Json:
        described = self._attempt(lambda: describe(*arguments))
        if isinstance(described, Refusal):
            return {"reason": {"code": described.note.code, "message": described.note.message}}
        return described

    def _procedure(self, procedure: Procedure) -> Json:
        formulas, (_, *others) = Formulas(procedure.dummies), omissions(procedure)
        kernels: list[Json] = [{"absent": []} | self._kernel(procedure, (), formulas)]
        for absent in others:
            kernel = self._or_reason(self._kernel, procedure, absent, formulas)
            kernels.append({"absent": [each.name for each in absent]} | kernel)
        result = procedure.result
        return {
            "arguments": [_argument(each, each.name) for each in procedure.dummies],
            "result": result and _argument(result, _RESULT) | {"is_output": True},
            "variables": formulas.variables,
            "kernels": kernels,
        }

    def _kernel(self, procedure: Procedure, absent: Sequence[Symbol], formulas: Formulas) -> Json:
        setting = self._setting
        entry = entry_of(procedure, absent, setting.graph, is_strict=setting.is_strict)
        for vector in entry.vectors.values():
            layout_of(vector.type)  # refuses what Python cannot pass
        formulas.vectors = {
            vector: _RESULT if dummy is procedure.result else dummy.name
            for dummy, vector in entry.vectors.items()
        }
        symbol = f"esharp_{procedure.name.replace('$', '_')}_entry{self._count + 1}"
        kernel = DeviceKernel(setting, symbol, entry.loop, 0, lambda _: True)
        kernel.wide = None  # it would double the time to compile
        described = {
            "symbol": symbol,
            "parameters": _parameters(kernel, formulas),
            "scratch_bytes": formulas.value(kernel.narrow.scratch_bytes.expr()),
        }
        # A function's result may take the place of an argument.
        self._kernels += [line.replace("__restrict__ ", "") for line in kernel.text()]
        self._count += 1
        return described


def _argument(dummy: Symbol, name: str) -> Json:
    is_input = dummy.has(Attribute.INTENT_IN | Attribute.VALUE)
    return {
        "name": name,
        "dtype": layout_of(element_type(dummy)).format,
        "is_output": dummy.has(Attribute.INTENT_OUT) or not is_input,
        "is_optional": dummy.has(Attribute.OPTIONAL),
    }


def _parameters(kernel: DeviceKernel, formulas: Formulas) -> list[tuple[str, Formula]]:
    """Those after the context, each with its letter in Python's `struct`."""
    operands = kernel.operands
    pointers, actuals = operands.pointers, {each.name: each.actual for each in operands.arguments}
    strides = {
        stride.code: (whole, axis)
        for whole in pointers.values()
        for axis, stride in enumerate(operands.storage(whole).strides)
    }

    def parameter(c_type: str, name: str) -> tuple[str, Formula]:
        if name in pointers:
            return "Q", formulas.address(pointers[name])
        if name in strides:
            return "q", formulas.stride(*strides[name])
        return _PACKED[c_type.strip()], formulas.value(actuals[name])

    return [parameter(c_type, name) for c_type, name, _ in kernel.fields]
