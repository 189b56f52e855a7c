"""What differs between runs of gfortran's own build, such as timings, in the standard output.

As little as can be is left out: a result beside a timing, on the same line, is still compared.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

CLOCK_PACE = 10  # in one run, the clocks are this many times too fast

_NUMBER = re.compile(rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[EeDd][-+]?\d+)?")
_FIELD = re.compile(_NUMBER.pattern + rb"|[-+]?[A-Za-z]+|\*+|\S")

Fields = list[bytes]


class Noise:
    def __init__(self, first: bytes, repeats: Sequence[bytes], hurried: bytes | None) -> None:
        """All are outputs of one build. The clocks ran fast for `hurried`."""
        self._lines = first.splitlines(keepends=True)
        others = [each.splitlines(keepends=True) for each in repeats]
        self._passing = _passing_shapes(self._lines, others)
        self._staying = [at for at, line in enumerate(self._lines) if self._stays(line)]
        self._variants: dict[int, list[Fields]] = {}
        self.is_understood = all(self._learn(each, is_hurried=False) for each in others)
        if hurried is not None:
            self._learn(hurried.splitlines(keepends=True), is_hurried=True)

    def _stays(self, line: bytes) -> bool:
        return not self._passing or _shape(line) not in self._passing

    def _learn(self, lines: list[bytes], *, is_hurried: bool) -> bool:
        """False if these lines cannot be paired with the first run's."""
        lines = list(filter(self._stays, lines))
        if len(lines) != len(self._staying):
            return False
        for at, line in zip(self._staying, lines, strict=True):
            if line != self._lines[at]:
                old, new = _FIELD.findall(self._lines[at]), _FIELD.findall(line)
                if not is_hurried or (new := _only_times(old, new)) != old:
                    self._variants.setdefault(at, []).append(new)
        return True

    @property
    def lines(self) -> tuple[int, ...]:
        """The numbers of those that are left out, in whole or in part."""
        steady = set(self._staying) - self._variants.keys()
        return tuple(at + 1 for at in range(len(self._lines)) if at not in steady)

    @property
    def leaves_nothing(self) -> bool:
        """Whether all that could be a result is left out."""
        for at in self._staying:
            if at not in self._variants and self._lines[at].strip():
                return False
            columns = zip(
                _FIELD.findall(self._lines[at]), *self._variants.get(at, ()), strict=False
            )
            if any(len(set(each)) == 1 and _NUMBER.fullmatch(each[0]) for each in columns):
                return False
        return bool(self.lines)

    def removed_from(self, output: bytes) -> bytes:
        """Another build's output, with the first run's text wherever that is noise."""
        theirs = filter(self._stays, output.splitlines(keepends=True))
        result = []
        for at, own in enumerate(self._lines):
            line = next(theirs, None) if self._stays(own) else own
            if line is None:
                break
            result.append(_quieted(line, own, self._variants[at]) if at in self._variants else line)
        return b"".join([*result, *theirs])


def _shape(line: bytes) -> bytes:
    return b"".join(_NUMBER.sub(b"#", line).split())


def _passing_shapes(first: list[bytes], others: list[list[bytes]]) -> set[bytes]:
    """Those of the lines that come more or less often, as reports of progress do.

    A line with no word is never one, since it cannot be told from a result.
    """
    shapes: set[bytes] = set()
    for lines in (each for each in others if len(each) != len(first)):
        old, new = Counter(map(_shape, first)), Counter(map(_shape, lines))
        shapes |= {each for each in (old - new) + (new - old) if re.search(rb"[A-Za-z]", each)}
    return shapes


def _only_times(old: Fields, new: Fields) -> Fields:
    """The new fields that have changed as a time or a rate would, and else the old."""

    def is_time_or_rate(before: bytes, after: bytes) -> bool:
        try:
            low, high = sorted(abs(float(x.upper().replace(b"D", b"E"))) for x in (before, after))
        except ValueError:
            return b"*" in before + after  # too wide for its field
        return low == 0 or high == float("inf") or CLOCK_PACE / 3 <= high / low <= CLOCK_PACE * 3

    if len(old) != len(new):
        return old
    return [b if is_time_or_rate(a, b) else a for a, b in zip(old, new, strict=True)]


def _quieted(line: bytes, own: bytes, variants: list[Fields]) -> bytes:
    old, found = _FIELD.findall(own), list(_FIELD.finditer(line))
    new, runs = [each[0] for each in found], [old, *variants]
    if b"NaN" in new and not any(b"NaN" in each for each in runs):
        return line
    if any(len(each) != len(old) for each in variants):
        head, tail = _common_start(runs), _common_start([each[::-1] for each in runs])
        keeps_ends = (
            _common_start([old, new]) >= head and _common_start([old[::-1], new[::-1]]) >= tail
        )
        return own if keeps_ends else line
    if len(new) != len(old):
        return line
    for at in reversed(range(len(old))):
        if any(each[at] != old[at] for each in variants):
            line = line[: found[at].start()] + old[at] + line[found[at].end() :]
            new[at] = old[at]
    return own if new == old else line


def _common_start(runs: list[Fields]) -> int:
    return len(list(takewhile(lambda each: len(set(each)) == 1, zip(*runs, strict=False))))
