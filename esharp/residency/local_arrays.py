"""Finds room on a GPU for the local arrays of an element.

A small array goes on a thread's stack, or in shared memory if a whole block works on the element.
Any other goes in scratch memory, which the launch allocates, so the host must know its size.
"""

from __future__ import annotations

from enum import Enum, auto

from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.indices import Index, index
from esharp.ir.layouts import element_count, layout_of
from esharp.ir.loops import Body, Declare, Loop
from esharp.ir.walk import all_steps, defined_in
from esharp.reasons import Reason, Refusal
from esharp.records import frozen
from esharp.residency.invariants import LaunchInvariants

# The driver sets a thread's stack aside for every thread that the GPU can hold.
_STACK_BYTES = 4096
_SHARED_BYTES = 30 << 10  # OpenCL promises a block 32 KB, and a reduction takes 2
_ALIGNMENT = 16


class Space(Enum):
    STACK = auto()
    SHARED = auto()
    SCRATCH = auto()


@frozen
class Home:
    space: Space
    elements: int = 0  # unless it is in scratch memory
    offset: Index | None = None  # in bytes, if it is


def shared_loops(body: Body) -> list[Loop]:
    """Those whose trips the threads of a block share out."""
    return [step for step in all_steps(body) if isinstance(step, Loop) and step.has_lanes]


def homes_of_arrays(body: Body, invariants: LaunchInvariants) -> tuple[dict[Symbol, Home], Index]:
    """Also gives the bytes of scratch memory for one element."""
    shared = shared_loops(body)
    of_one_thread = defined_in(shared or body)
    homes: dict[Symbol, Home] = {}
    stack_bytes, shared_bytes, scratch_bytes = 0, 0, index(0)
    for array in (s.symbol for s in all_steps(body) if isinstance(s, Declare) and s.symbol.rank):
        count = invariants.resolved(element_count(array))
        size = count * layout_of(array.type).size
        known, is_private = size.constant, array in of_one_thread
        if known is not None and is_private and stack_bytes + known <= _STACK_BYTES:
            stack_bytes += known
            homes[array] = Home(Space.STACK, count.constant or 0)
        elif shared and is_private:
            raise Refusal(Reason.GPU_MEMORY, f"{array.name} is too large for each thread")
        elif known is not None and shared and shared_bytes + known + _ALIGNMENT <= _SHARED_BYTES:
            shared_bytes += known + _ALIGNMENT
            homes[array] = Home(Space.SHARED, count.constant or 0)
        elif invariants.are_invariant(size):
            homes[array] = Home(Space.SCRATCH, offset=scratch_bytes)
            units = make.binary("/", (size + _ALIGNMENT).expr(), make.integer(_ALIGNMENT))
            scratch_bytes += index(units) * _ALIGNMENT
        else:
            message = f"the size of the local array {array.name} is not known before the launch"
            raise Refusal(Reason.GPU_MEMORY, message)
    return homes, scratch_bytes
