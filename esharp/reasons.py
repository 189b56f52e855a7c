"""Why a site is not on the best tier. The codes are stable, and docs/reasons.md lists them."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import TypeVar

from esharp.errors import is_debugging
from esharp.ir.source import Location
from esharp.report import Note

Result = TypeVar("Result")


class Reason(Enum):
    # The site stays serial.
    NOT_UNDERSTOOD = "not-understood"
    IMPURE = "impure"
    NO_SOURCE = "no-source"
    NOT_THREAD_SAFE = "not-thread-safe"
    DEPENDENCE = "dependence"
    STRICT_ORDER = "strict-order"
    IMPLIED_DO = "io-implied-do"
    PURE_HOST = "pure-host"
    OBJECT_ORIENTED = "object-oriented"
    VOLATILE = "volatile"
    FLAG = "flag"
    NEVER_RUNS = "never-runs"
    FEW_TRIPS = "few-trips"
    INPUT_OUTPUT = "io"
    UNCOUNTED = "uncounted"
    EXIT = "exit"
    USER_KERNEL = "user-kernel"
    INTERNAL = "internal"
    # It runs on threads, or serially if they cannot run it either.
    CHARACTER = "character"
    WIDE_KIND = "wide-kind"
    ALLOCATABLE = "allocatable"
    POINTER = "pointer"
    RECURSION = "recursion"
    UNSUPPORTED = "unsupported"
    INACCESSIBLE = "inaccessible"
    TOO_LARGE = "too-large"
    REQUESTED = "requested"
    # It runs on the CPU, and not on a GPU.
    GPU_ROUNDING = "gpu-rounding"
    GPU_MEMORY = "gpu-memory"
    GPU_COMPILER = "gpu-compiler"
    # Under --distribute, it runs on rank 0 alone.
    RANK_MEMORY = "rank-memory"
    # Remarks.
    SMALL = "small"
    FUNCTION_RESULT = "function-result"
    INLINED = "inlined"
    FUSED = "fused"
    TEMPORARY = "temporary"
    PARTLY_SERIAL = "partly-serial"
    GFORTRAN_DIFFERS = "gfortran-differs"

    def note(self, message: str) -> Note:
        return Note(self.value, message)


# What the profile prints beside a reason. docs/reasons.md says more. A mere remark has none.
ADVICE = {
    "not-understood": "move that part to a statement of its own, or compile its module with esharp",
    "impure": "remove the effect, or call the procedure beforehand",
    "no-source": "compile the procedure's file with esharp, and link with it",
    "not-thread-safe": "give the string a fixed length, add a RESULT clause, or drop the SAVE",
    "dependence": "store to another array, so that no element needs another's result",
    "strict-order": "use --fp fast",
    "io-implied-do": "assign it to an array before the output statement",
    "pure-host": "drop PURE from the procedure around it",
    "object-oriented": "assign the components, or declare the object with TYPE",
    "volatile": "work on a plain copy",
    "flag": "drop the flag, or the directive",
    "few-trips": "nothing: the sites inside it have the threads",
    "io": "store the values in an array and write them after the loop, unless it is over time",
    "uncounted": "count the trips with an integer if their number is known, unless it is over time",
    "exit": "find the last trip in one loop, and do the work in a second",
    "internal": "report the bug",
    "character": "use integer codes, or fixed lengths",
    "wide-kind": "use kind 8, if that is precise enough",
    "allocatable": "use fixed-size components and explicit-shape local arrays",
    "pointer": "set the pointers beforehand",
    "recursion": "rewrite the recursion as a loop",
    "unsupported": "rewrite what the message names",
    "inaccessible": "make the name public, or rename the one that hides it",
    "too-large": "split the procedure or the loop, or shrink the array",
    "requested": "remove the request",
    "small": "do more at a time, as by moving the loop around it into the statement",
    "function-result": "look at the function's own statements",
    "temporary": "store to another array, to save a pass over memory",
}


class Refusal(Exception):
    """A site cannot take the tier that is being tried."""

    def __init__(self, reason: Reason, message: str, cause: Location | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.cause = cause

    @property
    def note(self) -> Note:
        return self.reason.note(f"{self.message} ({self.cause})" if self.cause else self.message)


def attempt(action: Callable[[], Result]) -> Result | Refusal:
    try:
        return action()
    except Refusal as refusal:
        return refusal
    except Exception as fault:
        # A fault of ours costs this site its speed, and not the user the program.
        if is_debugging():
            raise
        return Refusal(Reason.INTERNAL, f"esharp failed on it ({fault!r}); please report this")


def accepted(outcome: Result | Refusal) -> Result:
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome
