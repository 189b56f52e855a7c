"""The launch of the tiled matrix product, which the kernels' header holds."""

from __future__ import annotations

from collections.abc import Iterator

from esharp.emit_c.layout import scalar_name
from esharp.emit_cuda.launches import Marks
from esharp.ir.expressions import Designator
from esharp.ir.interface import DONE, Argument, KernelCall, Passing
from esharp.ir.loops import MatrixProduct
from esharp.ir.queries import variable_in


class ProductLaunch:
    def __init__(self, step: MatrixProduct, symbol: str, site: int) -> None:
        self._site, self._matrices = site, (step.result, step.left, step.right)
        self.element = scalar_name(step.result.type)
        self.symbol = f"esharp_product_{self.element}"
        arguments = (
            Argument(name, matrix, Passing.DESCRIPTOR, matrix is step.result)
            for name, matrix in zip("cab", self._matrices, strict=True)
        )
        self.call = KernelCall(
            symbol, (*arguments, Argument("done", DONE, Passing.ADDRESS, True)), ()
        )

    @property
    def storage(self) -> Iterator[Designator]:
        return (each for each in map(variable_in, self._matrices) if isinstance(each, Designator))

    def text(self, marks: Marks) -> list[str]:
        matrices = ", ".join(f"const CFI_cdesc_t *{name}" for name in "cab")
        how = ", ".join(" | ".join(marks(each)) or "0" for each in self.storage)
        return [
            f"void {self.call.name}({matrices}, int32_t *done) {{",
            f'  static es_kernel es_which = {{0, "{self.symbol}"}};',
            f"  es_which.site = ES_SITE({self._site});",
            "  const CFI_cdesc_t *const matrices[] = {c, a, b};",
            f"  *done = es_offload_product(&es_which, matrices, (int[]){{{how}}});",
            "}",
            "",
        ]
