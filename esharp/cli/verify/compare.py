"""Compares the output of two runs, line by line and number by number."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from itertools import zip_longest

# Fortran drops the E from an exponent of three digits.
_REAL = re.compile(r"([-+]?(?:\d+\.\d*|\.\d+))(?:[EeDd]([-+]?\d+)|([-+]\d{3})(?![\d.]))?")

RELATIVE_LIMIT = 1e-3
# A residual that should be zero is all rounding, so it is held to the scale of the other numbers.
NEAR_ZERO_LIMIT = 1e-5


@dataclass(frozen=True)
class LineDifference:
    line: int
    serial: str | None  # None past the end of the output
    parallel: str | None


@dataclass(frozen=True)
class NumberDifference:
    line: int
    serial: str
    parallel: str
    relative: float


@dataclass(frozen=True)
class Comparison:
    first: LineDifference | None  # the first line that differs at all
    first_serious: LineDifference | None  # the first that differs by more than rounding explains
    largest: NumberDifference | None


def compare_outputs(serial: bytes, parallel: bytes) -> Comparison:
    first = largest = None
    if serial == parallel:
        return Comparison(None, None, None)
    serial_lines, parallel_lines = _lines(serial), _lines(parallel)
    sizes = (abs(_value(number)) for line in serial_lines for number in _REAL.finditer(line))
    near_zero = NEAR_ZERO_LIMIT * min(1.0, max(sizes, default=0.0))
    for number, (old, new) in enumerate(zip_longest(serial_lines, parallel_lines), start=1):
        if old == new:
            continue
        difference = LineDifference(number, old, new)
        first = first or difference
        if old is None or new is None or _without_reals(old) != _without_reals(new):
            return Comparison(first, difference, largest)
        pairs = zip(_REAL.finditer(old), _REAL.finditer(new), strict=True)
        changed = [(a, b) for a, b in pairs if a[0] != b[0]]
        if not changed:  # only the blanks differ, and no number moved them
            return Comparison(first, difference, largest)
        for a, b in changed:
            gap, size = abs(_value(a) - _value(b)), max(abs(_value(a)), abs(_value(b)))
            relative = gap / size if size else 0.0
            if largest is None or relative > largest.relative:
                largest = NumberDifference(number, a[0], b[0], relative)
            allowed = max(RELATIVE_LIMIT * size, 1.5 * min(_last_place(a), _last_place(b)))
            if not math.isfinite(gap) or gap > max(allowed, near_zero):
                return Comparison(first, difference, largest)
    return Comparison(first, None, largest)


def _lines(output: bytes) -> list[str]:
    """With their line ends, so that a missing last one counts."""
    return [line.decode("utf-8", "surrogateescape") for line in output.splitlines(keepends=True)]


def _without_reals(line: str) -> list[list[str]]:
    """The words between the numbers. Blanks are left out: they change with a number's width."""
    return [text.split() for text in _REAL.split(line)[:: _REAL.groups + 1]]


def _exponent(number: re.Match[str]) -> str:
    return number[2] or number[3] or "0"


def _value(number: re.Match[str]) -> float:
    return float(f"{number[1]}e{_exponent(number)}")


def _last_place(number: re.Match[str]) -> float:
    """One unit of the last digit printed."""
    decimals = len(number[1].partition(".")[2])
    return float(f"0.{'0' * decimals}1e{_exponent(number)}") * 10
