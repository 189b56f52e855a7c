"""Prints the start of a procedure for which the user has given a kernel.

It offers the arguments to the device, and returns if the kernel has run there.
"""

from __future__ import annotations

from esharp.emit_fortran.lines import Line, indented
from esharp.emit_fortran.names import FileNames
from esharp.emit_fortran.runtime_calls import HAS_DEVICE
from esharp.residency.user_kernels import UserKernel, is_stored


def offering(kernel: UserKernel, file: FileNames, leaving: list[Line]) -> list[Line]:
    name, done = f"{file.prefix}launch", f"{file.prefix}done"
    dummies = {f"argument{n}": each for n, each in enumerate(kernel.arguments, 1)}
    # With TARGET, gfortran keeps no copy of an argument across the call.
    declarations = [
        f"type(*), intent({'inout' if is_stored(each) else 'in'}), target :: {dummy}(..)"
        for dummy, each in dummies.items()
    ]
    interface: list[Line | str] = [
        f'pure subroutine {name}({", ".join(dummies)}, done) bind(c, name="{kernel.launch}")',
        *indented([*declarations, "logical(4), intent(out) :: done"]),
        "end subroutine",
    ]
    actuals = ", ".join(each.name for each in kernel.arguments)
    block: list[Line | str] = [
        "interface",
        *indented(interface),
        "end interface",
        f"logical(4) :: {done}",
        Line(f"call {name}({actuals}, {done})", kernel.source.location),
        f"if ({done}) then",
        *indented([*leaving, "return"]),
        "end if",
    ]
    inside = indented(["block", *indented(block), "end block"])
    return [Line(f"if ({HAS_DEVICE}) then"), *inside, Line("end if")]
