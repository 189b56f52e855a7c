"""What the host passes to a kernel."""

from __future__ import annotations

from enum import Enum, auto

from esharp.ir import make
from esharp.ir.entities import LOGICAL, Symbol
from esharp.ir.expressions import Expr
from esharp.records import frozen

# The host's variable through which a launch says that the GPU has taken the loop.
DONE = make.variable(make.generated("done", LOGICAL))


class Passing(Enum):
    VALUE = auto()
    ADDRESS = auto()  # of a scalar, or of a contiguous array
    DESCRIPTOR = auto()  # a CFI_cdesc_t
    # gfortran passes no object to C. So these are the addresses of its first element, and if it may
    # have gaps, of the second along each axis.
    CORNERS = auto()


@frozen
class Argument:
    name: str
    actual: Expr
    passing: Passing
    is_written: bool = False
    is_kept: bool = False  # the loop may still use it after the call, from the queue


@frozen
class KernelCall:
    name: str
    arguments: tuple[Argument, ...]
    # Module variables that the site cannot name, each with the procedure that describes it.
    views: tuple[tuple[Symbol, str], ...]
