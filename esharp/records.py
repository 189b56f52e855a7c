"""`@frozen` makes a frozen dataclass that is quick to define, since each compilation defines 200.

`dataclass(frozen=True)` writes and compiles six methods for each class, which is a third of the
time to load the compiler. Here it writes only `__init__`. The other methods are shared, and it is
mypy that refuses a store to a field.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

Record = TypeVar("Record", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(kind: Record) -> Record:
    """Two of its objects are equal if their fields are."""
    members = [each for each in fields(frozen_unique(kind)) if each.compare]
    compared = _getter([each.name for each in members])
    hashed = _getter([each.name for each in members if each.hash is not False])

    def equal(self: object, other: object) -> bool:
        return self is other or (type(self) is type(other) and compared(self) == compared(other))

    kind.__eq__ = equal  # type: ignore[method-assign,assignment]
    kind.__hash__ = lambda self: hash(hashed(self))  # type: ignore[method-assign,assignment,misc]
    return kind


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def frozen_unique(kind: Record) -> Record:
    """Each of its objects is equal only to itself."""
    kind.__doc__ = kind.__doc__ or kind.__name__  # or `dataclass` works out its signature
    kind.__repr__ = _shown  # type: ignore[method-assign,assignment]
    dataclass(eq=False, repr=False)(kind)
    return kind


def _getter(names: list[str]) -> Callable[[object], object]:
    return attrgetter(*names) if names else type


def _shown(record: Any) -> str:
    shown = (f"{each.name}={getattr(record, each.name)!r}" for each in fields(record) if each.repr)
    return f"{type(record).__qualname__}({', '.join(shown)})"
