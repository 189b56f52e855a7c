"""What a kernel has of its own in CUDA C++: its head."""

from __future__ import annotations

from collections.abc import Sequence

from esharp.emit_device.dialect import CUDA
from esharp.emit_device.kernels import PrintedKernel
from esharp.emit_device.places import STRAYED


class CudaKernel(PrintedKernel):
    dialect = CUDA

    def _function(self, symbol: str, body: Sequence[str], *, is_wide: bool) -> list[str]:
        parameters = ["const es_context es"]
        for c_type, text, _ in self.fields:
            whole = self.pointers.get(text)
            constant = "" if whole and self._is_stored(whole) else "const "
            restricted = "__restrict__ " if whole and self._is_restricted(whole, is_wide) else ""
            parameters.append(f"{constant}{c_type}{restricted}{text}")
        parameters += [f"int *{STRAYED}"] if self.kernel.may_stray else []
        return [*self._head(f"ES_KERNEL void {symbol}", parameters), *body, "}", ""]
