"""What OpenCL asks of a kernel, beyond what any device does."""

from __future__ import annotations

from esharp.ir.expressions import Intrinsic
from esharp.reasons import Reason, Refusal
from esharp.residency.offers import GpuKernel

# Every device takes 1,024 bytes of arguments. The runtime's own need up to 16 words of 8 bytes.
_MOST_WORDS = 1024 // 8 - 16


def check_opencl(kernel: GpuKernel) -> None:
    evaluation = kernel.outline.evaluation
    for expr in (each for step in evaluation.steps for each in evaluation.of_step(step)):
        if isinstance(expr, Intrinsic) and expr.name.startswith("bessel_"):
            if evaluation.operands(expr):
                raise Refusal(Reason.UNSUPPORTED, f"{expr.name} has no code for OpenCL")
    if kernel.parameter_count + len(kernel.storage) > _MOST_WORDS:  # an array has an offset too
        raise Refusal(Reason.GPU_MEMORY, "it has more operands than an OpenCL kernel may take")
