"""`@frozen` makes a frozen dataclass that is quick to define, since each compilation defines 300.

`dataclass(frozen=True)` writes and compiles six methods for each class, which is a third of the
time to load the compiler. Here classes with like fields share the code of `__init__`, all share the
other methods, and it is mypy that refuses a store to a field. `@mutable` allows such stores.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING, Field, dataclass, field, fields
from functools import cache
from operator import attrgetter
from types import CodeType, FunctionType
from typing import Any, Generic, TypeVar, dataclass_transform

Record = TypeVar("Record", bound=type)
Subject = TypeVar("Subject")
Answer = TypeVar("Answer")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(kind: Record) -> Record:
    """Two of its objects are equal if their fields are."""
    members = [each for each in fields(mutable(kind)) if each.compare]
    hashed = _getter([each.name for each in members if each.hash is not False])
    kind.__hash__ = lambda self: hash(hashed(self))  # type: ignore[method-assign,assignment,misc]
    return kind


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def frozen_unique(kind: Record) -> Record:
    """Each of its objects is equal only to itself."""
    return mutable_unique(kind)


@dataclass_transform(field_specifiers=(field,))
def mutable(kind: Record) -> Record:
    """Two of its objects are equal if their fields are, so it has no hash."""
    compared = _getter([each.name for each in fields(mutable_unique(kind)) if each.compare])

    def equal(self: object, other: object) -> bool:
        return self is other or (type(self) is type(other) and compared(self) == compared(other))

    kind.__eq__ = equal  # type: ignore[method-assign,assignment]
    kind.__hash__ = None  # type: ignore[method-assign,assignment]
    return kind


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def mutable_unique(kind: Record) -> Record:
    """Each of its objects is equal only to itself."""
    kind.__doc__ = kind.__doc__ or kind.__name__  # or `dataclass` works out its signature
    kind.__repr__ = _shown  # type: ignore[method-assign,assignment]
    dataclass(init=False, eq=False, repr=False)(kind)
    members = sorted(fields(kind), key=attrgetter("kw_only"))
    kind.__init__ = _initialiser(kind.__name__, members)  # type: ignore[misc]
    return kind


class Remembering:
    """A record that can keep what is worked out about it."""


class kept(Generic[Subject, Answer]):
    """As `cached_property`, but without its lock, which takes longer than most of our answers."""

    def __init__(self, question: Callable[[Subject], Answer], name: str = "") -> None:
        self._question, self._name = question, name or question.__name__

    def __get__(self, subject: Subject, _: object = None) -> Answer:
        answer = self._question(subject)
        setattr(subject, self._name, answer)
        return answer


def remembered(question: Callable[[Subject], Answer]) -> Callable[[Subject], Answer]:
    """Passes ask the same of an expression or a step again and again, so it keeps the answer.

    That becomes an attribute, so to ask again runs no Python at all.
    """
    name = f"{question.__module__}.{question.__name__}".replace(".", "_")
    setattr(Remembering, name, kept(question, name))
    return attrgetter(name)


def _initialiser(owner: str, members: list[Field[Any]]) -> FunctionType:
    """The fields that need a keyword come last."""
    makers = {
        f"make{number}": each.default_factory
        for number, each in enumerate(members)
        if each.default_factory is not MISSING
    }
    code = _template(len(members), sum(not each.kw_only for each in members), tuple(makers))
    names = {f"field{number}": each.name for number, each in enumerate(members)}
    code = code.replace(
        co_varnames=("self", *names.values()),
        co_names=tuple(names.get(each, each) for each in code.co_names),
        co_qualname=f"{owner}.__init__",
    )
    optional = [x for x in members if not (x.default is MISSING and x.default_factory is MISSING)]
    function = FunctionType(code, {"MISSING": MISSING, **makers})
    function.__defaults__ = tuple(each.default for each in optional if not each.kw_only)
    function.__kwdefaults__ = {each.name: each.default for each in optional if each.kw_only}
    return function


@cache
def _template(count: int, positional: int, makers: tuple[str, ...]) -> CodeType:
    """To rename the variables of compiled code takes far less time than to compile it again."""
    names = [f"field{number}" for number in range(count)]
    keywords = ["*", *names[positional:]] if positional < count else []
    lines = [f"def __init__({', '.join(['self', *names[:positional], *keywords])}):", " pass"]
    for number, name in enumerate(names):
        made = f"make{number}() if {name} is MISSING else " if f"make{number}" in makers else ""
        lines.append(f" self.{name} = {made}{name}")
    module = compile("\n".join(lines), "<record>", "exec")
    return next(each for each in module.co_consts if isinstance(each, CodeType))


def _getter(names: list[str]) -> Callable[[object], object]:
    return attrgetter(*names) if names else type


def _shown(record: Any) -> str:
    shown = (f"{each.name}={getattr(record, each.name)!r}" for each in fields(record) if each.repr)
    return f"{type(record).__qualname__}({', '.join(shown)})"
