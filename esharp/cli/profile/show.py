"""Prints a profile, with the user's source beside each row."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, astuple
from functools import cache

from esharp.cli.dropin.build_report import BuildReport
from esharp.cli.profile.matching import Ranking, place_of
from esharp.cli.profile.reading import Profile, RankFigures, Row
from esharp.cli.show import Line, counted, left_to_gfortran, print_lines, tally
from esharp.report import site_as_json
from esharp.toolchain.diagnostics import printable, show_line, source_lines

_MOST_ROWS, _MOST_RANKS = 20, 16
_INDENT = " " * 28


def after_the_run(profile: Profile) -> None:
    """On standard error, since the output is the program's."""
    print_lines(_hottest(profile, {row.file for row in profile.rows}, _MOST_ROWS), to_errors=True)


def _hottest(profile: Profile, files: Collection[str], most: int | None) -> list[Line]:
    """A profile can name any file at all, so only the source in `files` is shown."""
    subject = "" if profile.is_whole_run else " in sites"
    lines: list[Line] = [
        [("esharp profile: ", "bold"), f"{profile.seconds:.3f} s{subject}"],
        [("  seconds   share   gain  where", "dim")],
    ]
    source = cache(source_lines)
    shown = profile.rows[:most]
    for row in shown:
        gain = f"{row.gain:.{2 if row.gain < 100 else 0}f}x" if row.gain else ""
        where = (f"{printable(span_of(row))}  " if row.line else "", "bold")
        lines.append([_figures(profile, row.seconds, gain), where, printable(row.what)])
        if row.file in files and (text := show_line(source(row.file), row.line)):
            lines.append([_INDENT, (text, "dim")])
        lines += _reason(row)
    if rest := profile.rows[len(shown) :]:
        lines.append([_figures(profile, sum(x.seconds for x in rest), ""), f"{len(rest)} more"])
    return [*lines, *(_of_ranks(profile.ranks) if profile.ranks else ())]


def _of_ranks(ranks: Sequence[RankFigures]) -> Iterator[Line]:
    """As runtime/profile/table.c prints them."""

    def line(title: str, some: Sequence[RankFigures]) -> Line:
        waiting, messages, sent, _, received, peak = map(max, zip(*map(astuple, some), strict=True))
        return [f"{title:>9} {waiting:10.3f} {messages:14} {sent:14} {received:14} {peak:14}"]

    heading = "     rank  waiting s  messages sent     bytes sent bytes received    peak memory"
    yield [(heading, "dim")]
    yield from (line(str(rank), [each]) for rank, each in enumerate(ranks[:_MOST_RANKS]))
    if rest := ranks[_MOST_RANKS:]:
        yield [*line("others", rest), "  at most"]


def span_of(row: Row) -> str:
    return f"{row.place}-{row.last_line}" if row.last_line > row.line else str(row.place)


def _figures(profile: Profile, seconds: float, gain: str) -> str:
    return f"{seconds:9.3f} {profile.share(seconds):7.1%} {gain:>6}  "


def _reason(row: Row) -> Iterator[Line]:
    if why := row.reason:
        where = "" if why.place == row.place else f"under {why.place}, "
        yield [_INDENT, (printable(f"{where}{why.code}: "), "cyan"), printable(why.message)]
        if why.advice:
            yield [_INDENT, ("to change: ", "cyan"), printable(why.advice)]


def ranked_sites(
    ranking: Ranking, build: BuildReport | None = None, *, lists_all: bool, as_json: bool
) -> None:
    if as_json:
        _as_json(ranking)
        return
    profile, sites = ranking.profile, ranking.in_source_order
    named = {row.file for row in profile.rows} - set(profile.other_files)
    lines = _hottest(profile, named, None if lists_all else _MOST_ROWS)
    lead = f"{counted(build.files, 'file')}, " if build else ""
    lines.append([lead + tally(sites, ranking.outcome)])
    for code, seconds in ranking.reasons:
        lines.append([f"{profile.share(seconds):7.1%}  ", (printable(code), "cyan")])
    print_lines([*lines, *(left_to_gfortran(build) if build else ())])


def _as_json(ranking: Ranking) -> None:
    sites = [
        site_as_json(x)
        | {"seconds": ranking.seconds_at(place_of(x)), "outcome": ranking.outcome(x)}
        for x in ranking.sites
    ]
    rows = [asdict(each) for each in ranking.profile.rows]
    whole = {"seconds": ranking.profile.seconds, "sites": sites, "lines": rows}
    if ranking.profile.ranks:
        whole["ranks"] = [asdict(each) for each in ranking.profile.ranks]
    print(json.dumps(whole, indent=2))
