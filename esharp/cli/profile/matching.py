"""Sets a profile beside the sites of a build, and tells how each of those ran."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import PurePath
from typing import TypeVar

from esharp.cli.profile.reading import Cause, Measure, Profile, Row
from esharp.errors import EsharpError
from esharp.ir.source import Location
from esharp.reasons import ADVICE, Reason
from esharp.report import SiteReport, Translation
from esharp.toolchain.diagnostics import printable

# What a site that has parallel code is counted as, if that code never ran.
INLINE, UNSEEN = "always inline", "not seen to run"
Placed = TypeVar("Placed", Measure, Cause, Row)


@dataclass(frozen=True)
class Ranking:
    profile: Profile  # with our names for its files
    in_source_order: tuple[SiteReport, ...]

    @cached_property
    def measures(self) -> dict[Location, list[Measure]]:
        found: dict[Location, list[Measure]] = {}
        for each in self.profile.sites:
            found.setdefault(each.place, []).append(each)
        return found

    @cached_property
    def rows(self) -> dict[Location, list[Row]]:
        found: dict[Location, list[Row]] = {}
        for each in self.profile.rows:
            found.setdefault(each.place, []).append(each)
        return found

    @property
    def sites(self) -> list[SiteReport]:
        """Hottest first."""
        return sorted(self.in_source_order, key=lambda site: -self.seconds_at(place_of(site)))

    def seconds_at(self, place: Location) -> float:
        return sum(each.seconds for each in self.rows.get(place, ()))

    def outcome(self, site: SiteReport) -> str:
        """Its tier, unless the run had no use for that."""
        measures = self.measures.get(place_of(site), ())
        if site.cpu == "serial" or any(each.ran_on != "serial" for each in measures):
            return site.cpu
        is_small = any(note.code == Reason.SMALL.value for note in site.reasons)
        return INLINE if measures or is_small or self._was_sampled_inline(site) else UNSEEN

    def _was_sampled_inline(self, site: SiteReport) -> bool:
        inline = (x for x in self.profile.rows if x.kind == "inline" and x.file == site.file)
        return any(each.line <= site.line <= each.last_line for each in inline)

    @property
    def reasons(self) -> list[tuple[str, float]]:
        """The seconds that each code accounts for, costliest first."""
        seconds = defaultdict[str, float](float)
        for row in self.profile.rows:
            if row.reason:
                seconds[row.reason.code] += row.seconds
        return sorted(seconds.items(), key=lambda pair: -pair[1])


def place_of(site: SiteReport) -> Location:
    return Location(site.file, site.line)


def ranked(profile: Profile, sites: Sequence[SiteReport], files: Collection[str] = ()) -> Ranking:
    """`files` may have some that hold no site. Raises EsharpError if it tells of none of them."""
    ours = {*files, *(site.file for site in sites)}
    theirs = {each.file for each in profile.sites} | {x.file for x in profile.rows if x.file}
    names = _our_names(theirs, ours)
    others = tuple(sorted(theirs - set(names)))
    if others and not names:
        raise _mismatch(profile, f"it is of {others[0]}, which is not among these files")

    def renamed(record: Placed) -> Placed:
        return replace(record, file=names.get(record.file, record.file))

    causes = {place_of(x): cause for x in reversed(sites) if (cause := _cause_of(x))}

    def with_cause(row: Row) -> Row:
        if profile.is_whole_run:
            return replace(row, reason=row.reason and renamed(row.reason))
        return replace(row, reason=causes.get(row.place))

    rows = tuple(with_cause(renamed(each)) for each in profile.rows)
    measures = tuple(map(renamed, profile.sites))
    return Ranking(replace(profile, sites=measures, rows=rows, other_files=others), tuple(sites))


def ranked_strictly(profile: Profile, translation: Translation, files: Collection[str]) -> Ranking:
    """Also raises EsharpError if the profile cannot have come from this translation."""
    ranking = ranked(profile, translation.sites, files)
    profile = ranking.profile
    tiers: dict[Location, set[str]] = {}
    for site in (each for each in translation.sites if each.is_site and not each.is_serial_loop):
        tiers.setdefault(place_of(site), set()).add(site.cpu)
    for each in (x for x in profile.sites if x.file not in profile.other_files):
        place = each.place
        if place not in tiers and place not in translation.in_reserve:
            why = f"it times {place}, where there is no array statement or parallel loop"
            raise _mismatch(profile, why)
        if each.ran_on != "serial" and tiers.get(place) == {"serial"}:
            raise _mismatch(profile, f"{place} ran on {each.ran_on} there, and is serial here")
    if profile.is_whole_run:
        return ranking
    # Without a total, a loop's time includes that of the sites in it.
    twice = sum(each.seconds for each in profile.sites if each.place in translation.in_reserve)
    return replace(ranking, profile=replace(profile, seconds=profile.seconds - twice))


def _cause_of(site: SiteReport) -> Cause | None:
    note = next((each for each in site.reasons if each.code in ADVICE), None)
    return Cause(site.file, site.line, note.code, note.message, ADVICE[note.code]) if note else None


def _mismatch(profile: Profile, why: str) -> EsharpError:
    advice = "Profile a build of these files, with the same options"
    return EsharpError(printable(f"the profile {profile.path} does not fit: {why}. {advice}"))


def _our_names(theirs: Collection[str], ours: Collection[str]) -> dict[str, str]:
    """The program may have been compiled from another folder: paths match by their ends."""

    def likeness(first: str, second: str) -> float:
        if first == second:
            return float("inf")
        ends = PurePath(first).parts[::-1], PurePath(os.path.abspath(second)).parts[::-1]
        return len(list(takewhile(bool, map(str.__eq__, *ends))))

    pairs = ((likeness(their, our), their, our) for their in theirs for our in ours)
    names: dict[str, str] = {}
    for score, their, our in sorted(pairs, reverse=True):
        if score and their not in names and our not in names.values():
            names[their] = our
    return names
