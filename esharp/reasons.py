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
