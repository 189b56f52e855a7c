"""What the runtime is told before a statement of the host's."""

from __future__ import annotations

from enum import Enum, auto

from esharp.ir import make
from esharp.ir.expressions import Designator, Expr
from esharp.records import frozen


class Intent(Enum):
    READ = "read"
    WRITE = "write"
    REPLACE = "replace"  # all of it is stored, and none read


class Action(Enum):
    """Each is a procedure of runtime/places/esharp_device.f90."""

    ACQUIRE = auto()
    ACQUIRE_IF_COPIED = auto()
    ACQUIRE_SHARED = auto()
    ACQUIRE_ALL = auto()
    ACQUIRE_AROUND = auto()
    PEEK = auto()
    LEND = auto()
    RETURN = auto()
    FORGET = auto()
    ACQUIRE_FOR_CALLEE = auto()
    ACQUIRE_UNLESS_SEALED = auto()
    ARRIVE = auto()
    HOLD = auto()
    DEPART = auto()
    BEGIN_PROGRAM = auto()
    END_PROGRAM = auto()
    CALL_OUT = auto()
    MESSAGE = auto()
    ANY_MESSAGE = auto()
    START_REQUEST = auto()
    KEEP_MESSAGES = auto()
    END_REQUESTS = auto()
    FREE_REQUEST = auto()

    @property
    def is_for_mpi(self) -> bool:
        return self.value >= Action.MESSAGE.value


def truth(value: bool) -> Expr:
    return make.TRUE if value else make.FALSE


@frozen
class Use:
    action: Action
    place: Designator | None = None
    intent: Intent = Intent.READ
    is_held: bool = False  # it must stay current while the statement's calls launch kernels
    operands: tuple[Expr, ...] = ()  # what the procedure takes last
    guards: tuple[Expr, ...] = ()  # unless these hold, the place may not exist
    only_if: Expr | None = None  # for a place that exists


def if_it_may_not_stop(uses: list[Use]) -> list[Use]:
    """A STOP in a loop is seldom reached, so it must not close the GPU ahead of that loop."""
    kept = [each for each in uses if each.action is not Action.END_PROGRAM]
    has_unseen_code = Use(Action.END_PROGRAM, operands=(make.TRUE,)) in uses
    return [*kept, Use(Action.ACQUIRE_SHARED)] if has_unseen_code else kept
