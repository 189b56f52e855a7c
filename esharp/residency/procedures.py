"""Outlines the GPU kernels through which Python runs elemental procedures, for procedures.json."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

from esharp.analysis.numpy_formats import numpy_format
from esharp.elemental.entries import element_type, elemental_procedures, entry_of, omissions
from esharp.ir.entities import Attribute, Category, Generic, Procedure, Program, Symbol, Type
from esharp.ir.layouts import is_contiguous
from esharp.partition.kernels import KernelSetting
from esharp.reasons import Refusal, attempt
from esharp.residency.formulas import Formula, Formulas
from esharp.residency.offers import GpuKernel, gpu_kernel

FORMAT = 1
_RESULT = "(result)"

Json = dict[str, Any]


class Entries:
    def __init__(self, program: Program, setting: KernelSetting) -> None:
        self._setting = setting
        self.kernels: list[GpuKernel] = []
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

    def _or_reason(self, describe: Callable[..., Json], *arguments: object) -> Json:
        described = attempt(lambda: describe(*arguments))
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
            numpy_format(vector.type)  # refuses what Python cannot pass
        formulas.vectors = {
            vector: _RESULT if dummy is procedure.result else dummy.name
            for dummy, vector in entry.vectors.items()
        }
        symbol = f"esharp_{procedure.name.replace('$', '_')}_entry{len(self.kernels) + 1}"
        kernel = gpu_kernel(entry.loop, symbol, lambda _: True, setting, is_for_python=True)
        described = {
            "symbol": symbol,
            "parameters": _parameters(kernel, formulas),
            "scratch_bytes": formulas.value(kernel.forms[0].scratch_bytes.expr()),
        }
        self.kernels.append(kernel)
        return described


def _argument(dummy: Symbol, name: str) -> Json:
    is_input = dummy.has(Attribute.INTENT_IN | Attribute.VALUE)
    return {
        "name": name,
        "dtype": numpy_format(element_type(dummy)),
        "is_output": dummy.has(Attribute.INTENT_OUT) or not is_input,
        "is_optional": dummy.has(Attribute.OPTIONAL),
    }


def _parameters(kernel: GpuKernel, formulas: Formulas) -> list[tuple[str, Formula]]:
    """Those after the context, each with its letter in Python's `struct`."""
    parameters = [(_letter(each.type), formulas.value(each)) for each in kernel.values]
    for whole in kernel.storage:
        array = whole.parts[-1].symbol
        axes = range(0 if is_contiguous(array) else array.rank)
        parameters.append(("Q", formulas.address(whole)))
        parameters += (("q", formulas.stride(whole, axis)) for axis in axes)
    return parameters


def _letter(of: Type) -> str:
    if of.category is Category.LOGICAL:
        return "?"
    letters = {4: "f", 8: "d"} if of.category is Category.REAL else {1: "b", 2: "h", 4: "i", 8: "q"}
    return letters[of.kind]
