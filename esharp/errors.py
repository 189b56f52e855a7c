"""Failures that are not about the user's source. For those, see `SourceError`."""


class EsharpError(Exception):
    """A request that cannot be met: no compiler, a bad setting, an output that would do harm."""


class InternalError(EsharpError):
    """A bug in esharp, such as generated code that the compiler rejects."""
