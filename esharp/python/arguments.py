"""What `esharp.load` and `esharp.cuda` both ask of a call's arguments."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from esharp.errors import EsharpError

HostArray = np.ndarray[Any, Any]
Conversions = tuple[int, int]  # how many host values change their type, and how many their kind
# For each kind of dtype, the kinds of value that it takes.
_TAKES = {"b": "b", "i": "iu", "f": "iuf", "c": "iufc"}
_SURELY_IN_RANGE = 1e38
_MOST_WORK = 100_000  # candidates that NumPy may try


class Specific(Protocol):
    name: str

    def _fit(self, values: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[Conversions, Any]:
        """Binds the arguments and counts their conversions, or raises."""

    def _run(self, bound: Any, /) -> Any: ...


def by_name(
    procedure: str,
    dummies: Collection[str],
    other_keywords: Iterable[str],
    values: Sequence[Any],
    keywords: Mapping[str, Any],
) -> dict[str, Any]:
    """None counts as not given."""
    if len(values) > len(dummies):
        takes = f"{len(dummies)} argument{'s' * (len(dummies) != 1)}"
        raise TypeError(f"{procedure} takes {takes}, but {len(values)} were given")
    given = dict(zip(dummies, values, strict=False))
    known = [*dummies, *other_keywords]
    for keyword, value in keywords.items():
        if (name := keyword.lower()) not in known:
            raise TypeError(f"{procedure} has no {keyword}. It takes {', '.join(known)}")
        if name in given:
            raise TypeError(f"{procedure} got two values for {name}")
        given[name] = value
    return {name: value for name, value in given.items() if value is not None}


class Generic:
    """Calls the one of its elemental procedures that the arguments fit."""

    def __init__(self, name: str, specifics: Sequence[Specific]) -> None:
        self.name = self.__name__ = name
        self.specifics = list(specifics)

    def __repr__(self) -> str:
        return f"<generic {self.name}: {', '.join(each.name for each in self.specifics)}>"

    def __call__(self, /, *values: Any, **keywords: Any) -> Any:
        fitting, objections = [], ""
        for each in self.specifics:
            try:
                fitting.append((each, *each._fit(values, keywords)))
            except (TypeError, ValueError, EsharpError) as error:
                objections += f"\n  {each.name}: {error}"
        if not fitting:
            raise TypeError(f"no procedure of {self.name} fits the arguments:{objections}")
        fewest = min(count for _, count, _ in fitting)
        best = [(each, bound) for each, count, bound in fitting if count == fewest]
        if len(best) > 1:
            names = " and ".join(each.name for each, _ in best)
            raise TypeError(f"the arguments fit {names}. Call one by name, or use NumPy scalars")
        procedure, bound = best[0]
        return procedure._run(bound)


def conversions(values: Iterable[tuple[Any, np.dtype[Any]]]) -> Conversions:
    pairs = [(np.asarray(value).dtype, new) for value, new in values if not new.names]
    return sum(old.kind != new.kind for old, new in pairs), sum(old != new for old, new in pairs)


def may_meet(first: HostArray, second: HostArray) -> bool:
    try:
        return np.shares_memory(first, second, _MOST_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def may_repeat_elements(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> bool:
    reach = itemsize
    for stride, extent in sorted(zip(map(abs, strides), shape, strict=True)):
        if extent > 1 and stride < reach:
            return True
        reach += stride * (extent - 1)
    return False


def converted(name: str, value: Any, dtype: np.dtype[Any]) -> HostArray:
    """A host value may be rounded, but it may not lose its fraction or its range."""
    if dtype.names and isinstance(value, tuple | list):
        try:
            return np.array(value, dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise TypeError(f"{name} does not fit dtype {dtype}: {error}") from None
    given = np.asarray(value)
    if given.dtype == dtype:
        return given
    if isinstance(value, list) and not given.size:
        return given.astype(dtype)
    if type(value) in (int, float) and dtype.kind in "fc" and abs(value) < _SURELY_IN_RANGE:
        return given.astype(dtype)
    is_huge = isinstance(value, int) and given.dtype == object
    if ("i" if is_huge else given.dtype.kind) not in _TAKES.get(dtype.kind, ""):
        raise TypeError(f"{name} must have dtype {dtype}, not {given.dtype}")
    try:
        with np.errstate(over="raise"):
            result = given.astype(dtype)
        if dtype.kind != "i" or (result == given).all():
            return result
    except (OverflowError, FloatingPointError):
        pass
    raise ValueError(f"{name} is out of the range of {dtype}")


def described_value(value: object) -> str:
    return "a host array" if isinstance(value, np.ndarray) else f"a {type(value).__name__}"
