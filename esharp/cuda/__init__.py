"""Runs the elemental procedures of a compiled program on PyCUDA's GPUArrays.

program = esharp.cuda.load("./prog")
prices = program.price(options)
"""

try:
    import pycuda.driver  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"esharp.cuda needs PyCUDA and NVIDIA's driver ({error}). Install esharp's pycuda extra, "
        "with `pip install '.[pycuda]'` in its checkout, which needs the CUDA toolkit, or "
        "`conda install -c conda-forge pycuda`",
        name="pycuda",
    ) from None

from esharp.python.arguments import Generic
from esharp.python.cuda.procedure import Procedure
from esharp.python.cuda.program import Program, load
from esharp.python.cuda.variables import Bounded

__all__ = ["Bounded", "Generic", "Procedure", "Program", "load"]
