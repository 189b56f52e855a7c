"""Failures that are not about the user's source. For those, see `SourceError`."""

import os


class EsharpError(Exception):
    """A request that cannot be met: no compiler, a bad setting, an output that would do harm."""


class KernelError(EsharpError):
    """A kernel of the user's does not build, or does not suit its procedure."""

    def __init__(self, cause: str, where: object = None) -> None:
        super().__init__(f"{where}: {cause}" if where else cause)


class InternalError(EsharpError):
    """A bug in esharp, such as generated code that the compiler rejects."""


def is_debugging() -> bool:
    """Whether a fault of ours must show, with its traceback, rather than cost a site its speed."""
    return os.environ.get("ESHARP_DEBUG", "") not in ("", "0")
