"""The entry point. It turns every failure into a short message and an exit status."""

from __future__ import annotations

import io
import sys

from esharp import EsharpError, InternalError, SourceError
from esharp.cli.commands import COMMANDS_THAT_RUN, app
from esharp.errors import is_debugging

FAILURE = 1
INTERNAL_FAILURE = 70  # EX_SOFTWARE


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # file names need not fit the locale
            stream.reconfigure(errors="replace")
    ours, for_the_program = _split(sys.argv[1:])
    try:
        app(args=ours, prog_name="esharp", obj=for_the_program)
    except Exception as error:
        status, message = _failure(error)
        if status == INTERNAL_FAILURE and is_debugging():
            raise
        print(f"esharp: {message}", file=sys.stderr)
        sys.exit(status)


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """For a command that runs the program, what follows `--` is the program's."""
    if "--" in arguments and arguments[0] in COMMANDS_THAT_RUN:
        at = arguments.index("--")
        return arguments[:at], arguments[at + 1 :]
    return arguments, []


def _failure(error: Exception) -> tuple[int, str]:
    status = FAILURE
    if isinstance(error, InternalError):
        status, message = INTERNAL_FAILURE, f"internal error: {error}"
    elif isinstance(error, EsharpError | SourceError):
        message = f"error: {error}"
    elif isinstance(error, OSError) and error.strerror:
        place = error.filename2 or error.filename
        message = f"error: {place}: {error.strerror}" if place else f"error: {error.strerror}"
    else:
        cause = str(error).partition("\n")[0][:300]
        status = INTERNAL_FAILURE
        message = (
            f"internal error: {type(error).__name__}: {cause}\n"
            "This is a bug in esharp. Set ESHARP_DEBUG=1 to see where."
        )
    return status, message
