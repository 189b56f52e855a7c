"""The user's text, verbatim but for the edited statements."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from esharp.emit_fortran.edits import Edit
from esharp.emit_fortran.lines import Line, indented, marker, wrapped
from esharp.ir.entities import Program
from esharp.ir.source import Location, SourceStatement
from esharp.records import frozen

_LOOP_HINT = re.compile(r"(?i)^(\s*!)(?=gcc\$\s*(unroll|ivdep|vector|novector))")
_MAKES_NO_CODE = re.compile(r"\s*(!(?!\$)|(use|end|else$|interface|pure|intrinsic)\b|[^=]*::)")


@frozen
class Spliced:
    text: str
    lines: dict[int, range]  # the numbers of those that each edit became, by its statement's start


def splice(
    program: Program,
    edits: Mapping[int, Edit],
    heading: Sequence[str],
    *,
    has_markers: bool,
    silences_openmp: bool = False,
) -> Spliced:
    """`silences_openmp`: the user's own directives stay asleep, as they do without -fopenmp."""
    source = program.source
    texts = source.text.split("\n")[:-1]
    starts = [0, *accumulate(len(each) + 1 for each in texts)]
    output = _Output(list(heading), has_markers)

    def copy(first: int, end: int) -> None:
        for text, origin in zip(texts[first:end], source.origins[first:end], strict=True):
            output.add(re.sub(r"^(\s*!)\$", r"\1 $", text) if silences_openmp else text, origin)

    copied, placed = 0, {}
    for group in _groups(program):
        if not any(each.start in edits for each in group):
            continue
        first, last = (bisect_right(starts, at) - 1 for at in (group[0].start, group[-1].end))
        if group[0].start in edits:
            _silence_loop_hints(texts, first)
        copy(copied, first)
        copied = last + 1
        indent = texts[first][: len(texts[first]) - len(texts[first].lstrip())].expandtabs(2)
        _, mark, remark = texts[last][group[-1].end - starts[last] :].partition("!")
        comment = [f"! {remark.strip()}"] if mark else []
        output.add_wrapped(indented(comment, indent), group[0].location)
        for each in group:
            before = len(output.lines)
            edit = edits.get(each.start) or Edit(each, each.text)
            output.add_wrapped(indented(edit.lines(), indent), each.location)
            placed[each.start] = range(before + 1, len(output.lines) + 1)
    copy(copied, len(texts))
    return Spliced("\n".join(output.lines) + "\n", placed)


def _silence_loop_hints(texts: list[str], statement: int) -> None:
    """gfortran takes one only just before a DO, and our code may now stand between them."""
    for number in range(statement - 1, -1, -1):
        if texts[number].lstrip()[:1] not in ("", "!"):
            return
        texts[number] = _LOOP_HINT.sub(r"\1 ", texts[number])


def _groups(program: Program) -> Iterator[list[SourceStatement]]:
    """Statements that semicolons join, and that so cannot be cut apart by lines."""
    group: list[SourceStatement] = []
    for statement in program.statements:
        if group and _ends_line(program.source.text[group[-1].end : statement.start]):
            yield group
            group = []
        group.append(statement)
    yield group


def _ends_line(gap: str) -> bool:
    first_line, newline, _ = gap.partition("\n")
    return bool(newline) and "&" not in first_line.partition("!")[0]


class _Output:
    def __init__(self, lines: list[str], has_markers: bool) -> None:
        self.lines = lines
        self._has_markers = has_markers
        self._next: Location | None = None  # where the compiler takes the next line to be from

    def add_wrapped(self, lines: Sequence[Line], origin: Location) -> None:
        """Our code is marked as the user's line that it stands for, so a profile charges that."""
        for line in lines:
            origin = line.origin or origin
            is_marked = line.origin or not _MAKES_NO_CODE.match(line.text)
            for text in wrapped(line.text):
                self.add(text, origin if is_marked else None)

    def add(self, text: str, origin: Location | None) -> None:
        if origin and origin != self._next and self._has_markers:
            # With no flag, gfortran 12 gives the new name to the lines before it too.
            enters = self._next is None or origin.file != self._next.file
            self.lines.append(marker(origin) + (" 1" if enters else ""))
            self._next = origin
        self.lines.append(text)
        self._next = self._next and Location(self._next.file, self._next.line + 1)
