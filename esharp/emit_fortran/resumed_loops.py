"""The text around a DO loop that may leave early. It runs twice, with the search in between.

    do
      block                             ! not the first time round
        ...
      end block
      do i = es_from, es_to             ! the first few trips; the second time, those that remain
        if (a(i) < 0) exit
      end do
      if (es_to == es_last .or. i <= es_to) exit
    end do

So an exit in the first few trips costs only a few integer operations more than it did.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from esharp.emit_fortran.lines import Line, indented
from esharp.ir.entities import INDEX, LOGICAL, Type
from esharp.ir.expressions import Expr
from esharp.ir.loops import Body, Resume
from esharp.ir.sites import Site
from esharp.ir.statements import Do
from esharp.ir.walk import all_steps


class ResumedLoop:
    def __init__(self, loop: Do, step: Resume, variable: Callable[[str, Type], str]) -> None:
        assert loop.range is not None
        self._loop, self._range, self._step = loop, loop.range, step
        self.is_paused = variable("paused", LOGICAL)
        self.offset = variable("skipped", INDEX)
        self._from, self._to, self._last = (variable(x, INDEX) for x in ("from", "to", "last"))

    def header(self) -> list[tuple[tuple[int, int], str]]:
        """What takes the place of its bounds."""
        return [(_span(self._range.start), self._from), (_span(self._range.stop), self._to)]

    def bounds(self) -> list[Line]:
        text, (head, stride) = self._loop.source.text, (self._step.head, self._step.stride)
        start, stop = (text[slice(*_span(x))] for x in (self._range.start, self._range.stop))
        first, to, last, is_long = self._from, self._to, self._last, ">" if stride > 0 else "<"
        lines = [
            f"if ({self.is_paused}) then",
            f"  {first} = {first} + {self.offset}; {to} = {last}",
            "else",
            f"  {first} = {start}; {last} = {stop}; {to} = {last}",
            f"  if ({last} - {first} {is_long} {2 * head * stride}_8) "
            f"{to} = {first} + ({(head - 1) * stride}_8)",
            "end if",
        ]
        return [Line(each, self._loop.source.location) for each in lines]

    def around(self, lines: list[Line]) -> list[Line]:
        has_left = f"{self._counter()} {'<=' if self._step.stride > 0 else '>='} {self._to}"
        again = [
            f"if ({self._to} == {self._last} .or. {has_left}) exit",
            f"{self.is_paused} = .true.; {self.offset} = {self._step.head * self._step.stride}_8",
        ]
        # The first round sets these, but gfortran would warn that it may not.
        unset = "; ".join(f"{x} = 0" for x in (self._from, self._to, self._last, self.offset))
        opening = Line(f"{self.is_paused} = .false.; {unset}"), Line("do")
        return [*opening, *lines, *indented(again), Line("end do")]

    def _counter(self) -> str:
        """As the header spells it, since a USE may have renamed it."""
        ahead = self._loop.source.text[: _span(self._range.start)[0]]
        found = re.search(r"(?i)^(?:\w+\s*:)?\s*do\s*\d*\s*,?\s*([a-z][\w$]*)\s*=\s*$", ahead)
        return found[1] if found else self._range.variable.name


def _span(bound: Expr) -> tuple[int, int]:
    assert bound.span is not None
    return bound.span


def resumed_loop(
    site: Site, body: Body, variable: Callable[[str, Type], str]
) -> ResumedLoop | None:
    step = next((each for each in all_steps(body) if isinstance(each, Resume)), None)
    if step is None or not isinstance(site.statement, Do):
        return None
    return ResumedLoop(site.statement, step, variable)
