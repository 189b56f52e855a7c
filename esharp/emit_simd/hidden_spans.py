"""C routines that measure a module variable for a site that cannot name it."""

from __future__ import annotations

from esharp.emit_simd.kernels import Kernel, KernelFile
from esharp.ir.entities import Symbol
from esharp.ir.interface import KernelCall
from esharp.ir.symbols import tagged


class HiddenSpans:
    """Those of one site. Each is listed among the kernels, which take its accessor along."""

    def __init__(self, file: KernelFile) -> None:
        self._file = file
        self.kernels: tuple[Kernel, ...] = ()

    def routine(self, variable: Symbol) -> str:
        accessor = self._file.accessor_of(variable)
        stem = variable.name[:32].replace("$", "_")
        name = tagged(f"esharp_span_{stem}", accessor + self._file.unit)
        declarations = (
            '#include "esharp_spans.h"',
            f"ES_DEFINE_HIDDEN_SPAN({name}, {accessor})",
        )
        call = KernelCall(name, (), ((variable, accessor),))
        self.kernels += (Kernel(call, "", declarations, name, name, lambda _: ""),)
        return name
