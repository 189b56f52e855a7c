"""Has the user's `!$omp do` hand out shares of a loop, in place of its trips: see `ir/shares.py`.

    !$omp parallel do schedule(static, 1) private(i)
    do es_share = 0, es_shares - 1
      ...                                   ! works out esharp_first and esharp_last
      do i = esharp_first, esharp_last      ! the site

Each thread gets the very trips that it had, in the same order, so a REDUCTION adds the same sums.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from esharp.emit_fortran.lines import Line, indented
from esharp.emit_fortran.names import FileNames, Names
from esharp.ir.constants import integer_value
from esharp.ir.shares import SCHEDULE, Share
from esharp.ir.sites import Site

_NAME = re.compile(r"(?i)[a-z][\w$]*")


class SharedLoop(NamedTuple):
    ahead: list[Line]  # of the directive
    counts: list[str]  # the variables that those lines set, all of them integer(8)
    directive: str
    opening: list[Line]  # of the loop over shares, whose counter is `number`
    number: str


def shared_loop(site: Site, share: Share, file: FileNames) -> SharedLoop:
    wishes = ("start", "stop", "trips", "shares", "share")
    start, stop, trips, shares, number = (f"{file.prefix}{x}_{site.source.start}" for x in wishes)
    whole, origin = share.whole, site.source.location
    step = f"({integer_value(whole.step) if whole.step else 1}_8)"
    ahead = [
        Line(f"{name} = {site.source.text[slice(*bound.span)]}", origin)
        for name, bound in ((start, whole.start), (stop, whole.stop))
        if bound.span
    ]
    ahead.append(Line(f"{trips} = ({stop} - {start} + {step}) / {step}"))
    outside, inside = Names(file, site.scope), Names(file, site.scope)
    least = inside.of_intrinsic("min")
    if share.chunk:
        ahead.append(Line(f"{shares} = ({trips} + {share.chunk - 1}) / {share.chunk}"))
        lines = []
        before = [f"{least}({x} * {share.chunk}, {trips})" for x in (number, f"({number} + 1)")]
    else:
        is_new_team = "parallel" in share.directive.words
        asked = outside.of_openmp("omp_get_max_threads" if is_new_team else "omp_get_num_threads")
        limit = f"if ({shares} > {trips}) {shares} = {trips}"
        ahead += _block(outside, [f"{shares} = {share.threads or f'{asked}()'}", limit])
        # The team may be smaller than was asked for. Its first threads get one trip more.
        team = inside.fresh("team")
        lines = [
            f"integer(8) :: {team}",
            f"{team} = {inside.of_openmp('omp_get_num_threads')}()",
            f"{team} = {least}({team}, {shares})",
            f"if ({number} >= {team}) cycle",
        ]
        each, left = f"({trips} / {team})", f"{inside.of_intrinsic('mod')}({trips}, {team})"
        before = [f"{x} * {each} + {least}({x}, {left})" for x in (number, f"({number} + 1)")]
    lines.append(f"{share.first.name} = {start} + ({before[0]}) * {step}")
    lines.append(f"{share.last.name} = {start} + ({before[1]} - 1) * {step}")
    opening = [Line(f"do {number} = 0, {shares} - 1", origin), *_block(inside, lines)]
    counts = [start, stop, trips, shares]
    return SharedLoop(ahead, counts, _directive(site, share), opening, number)


def _directive(site: Site, share: Share) -> str:
    text, schedule = share.directive.source.text, f"schedule({share.schedule}, 1)"
    text = SCHEDULE.sub(schedule, text) if SCHEDULE.search(text) else f"{text} {schedule}"
    if share.whole.variable in share.directive.copied:
        return text
    # It was private as the directive's counter. The site may know it by another name.
    name = _NAME.findall(site.source.text.partition("=")[0])[-1]
    return f"{text} private({name})"


def _block(names: Names, lines: list[str]) -> list[Line]:
    return [Line("block"), *indented([*names.use_statements(), *lines]), Line("end block")]
