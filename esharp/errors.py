"""Failures that are not about the user's source. For those, see `SourceError`."""

import os


class EsharpError(Exception):
    """A request that cannot be met: no compiler, a bad setting, an output that would do harm."""


class InternalError(EsharpError):
    """A bug in esharp, such as generated code that the compiler rejects."""


def is_debugging() -> bool:
    """Whether a fault of ours must show, with its traceback, rather than cost a site its speed."""
    return os.environ.get("ESHARP_DEBUG", "") not in ("", "0")
