"""The page itself. It has no script: a site opens as a <details> element."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from esharp.cli.page.profile import Measure, Profile
from esharp.cli.page.text import Markup, element, file_name, from_bytes
from esharp.ir.source import Location
from esharp.options import Options
from esharp.report import Listing, SiteReport, Translation

_MEANINGS = {
    "simd": "vector code, on all threads",
    "threads": "scalar code, on all threads",
    "serial": "one thread",
    "cuda": "can also run on a GPU",
}
_WORST_FIRST = ("serial", "threads", "simd")
_HEAD = Markup(
    '<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">\n'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
)
_NEWLINE = Markup("\n")
_LISTED_AT_FIRST = 10


@dataclass(frozen=True)
class SourceFile:
    lines: dict[int, str]
    last_lines: dict[int, int] = field(default_factory=dict)  # of each site, by its first


class Page:
    def __init__(
        self,
        name: str,
        options: Options,
        files: Mapping[str, SourceFile],
        translation: Translation,
        profile: Profile | None,
    ) -> None:
        self._name, self._options, self._files, self._profile = name, options, files, profile
        self._sites = translation.sites
        self._numbers = {file: number for number, file in enumerate(files, 1)}
        self._on_line: dict[Location, list[tuple[SiteReport, Listing]]] = {}
        for site, listing in zip(translation.sites, translation.listings, strict=True):
            self._on_line.setdefault(Location(site.file, site.line), []).append((site, listing))

    def html(self) -> str:
        style = Markup(Path(__file__).with_name("page.css").read_text("ascii"))
        title = element("title", f"{file_name(self._name)}: esharp explain")
        head = element("head", _HEAD, title, element("style", style))
        overview = self._hottest(self._profile) if self._profile else self._slower()
        body = element("body", self._header(), overview, map(self._file, self._files))
        return f"<!DOCTYPE html>\n{element('html', head, body, lang='en')}\n"

    # ---- The top of the page ----

    def _header(self) -> Markup:
        counts = Counter[str](site.cpu for site in self._sites)
        counts["cuda"] = sum(site.cuda for site in self._sites)
        legend = (
            element("li", _badge(tier, f"{counts[tier]} {tier}"), f" {meaning}")
            for tier, meaning in _MEANINGS.items()
            if counts[tier]
        )
        options = self._options
        flags = f"--target {options.target} --fp {options.fp}"
        flags += " --loops off" if options.loops == "off" else ""
        flags += " --always-parallel" if options.always_parallel else ""
        hint = "Click a coloured line for its reasons and its code."
        return element(
            "header",
            element("h1", file_name(self._name)),
            element(
                "p", element("code", flags), " ", hint if self._sites else "No array statements."
            ),
            element("ul", legend),
        )

    def _slower(self) -> Iterator[Markup]:
        yield from self._listed("Below the SIMD tier", lambda site: not site.is_serial_loop)
        yield from self._listed("Serial DO loops", lambda site: site.is_serial_loop)

    def _listed(self, title: str, belongs: Callable[[SiteReport], bool]) -> Iterator[Markup]:
        rows = [
            [
                self._link(place),
                _badge(site.cpu),
                ", ".join(dict.fromkeys(note.code for note in site.reasons)),
                self._statement(place),
            ]
            for place, sites in self._on_line.items()
            for site, _ in sites
            if site.cpu != "simd" and belongs(site)
        ]
        if rows:
            yield element("h2", title)
            yield from _long_table(["Line", "Tier", "Reasons", "Statement"], rows, range(0))

    def _hottest(self, profile: Profile) -> Iterator[Markup]:
        entries = [(place, each) for place, found in profile.by_line.items() for each in found]
        entries.sort(key=lambda entry: -entry[1].seconds)
        has_bytes = any(each.ran_on == "cuda" for _, each in entries)
        rows = [
            [
                self._link(place),
                _share(measure.seconds / (profile.seconds or 1)),
                *_figures(measure, has_bytes),
                self._statement(place),
            ]
            for place, measure in entries
        ]
        yield element("h2", "Hottest first")
        note = f"From {file_name(profile.path)}: {_time(profile.seconds)} in {self._subject()}."
        if profile.other_files:
            note += f" It also times {', '.join(map(file_name, profile.other_files))}."
        yield element("p", note)
        headings = ["Line", "Share", *_figure_headings(has_bytes), "Statement"]
        if rows:
            yield from _long_table(headings, rows, range(3, len(headings) - 1))

    def _subject(self) -> str:
        has_loops = any(each.kind == "do" and each.cpu != "serial" for each in self._sites)
        return "DO loops and array statements" if has_loops else "array statements"

    def _anchor(self, place: Location) -> str:
        return f"f{self._numbers[place.file]}-{place.line}"

    def _link(self, place: Location) -> Markup:
        text = f"{file_name(Path(place.file).name)}:{place.line}"
        return element("a", text, href=f"#{self._anchor(place)}", title=file_name(place.file))

    def _statement(self, place: Location) -> Markup:
        return element("code", self._files[place.file].lines[place.line].strip())

    # ---- The source ----

    def _file(self, name: str) -> Markup:
        file = self._files[name]
        groups: list[tuple[int, list[Markup]]] = []  # a line, and those that continue its site
        last = 0
        for number, text in sorted(file.lines.items()):
            if number > last or Location(name, number) in self._on_line:
                groups.append((number, []))
            last = max(last, file.last_lines.get(number, 0))
            row = element("i", str(number)), element("code", text)
            groups[-1][1].append(element("span", row, class_="line"))
        shown = (
            self._site(place, rows)
            if (place := Location(name, first)) in self._on_line
            else rows[0]
            for first, rows in groups
        )
        lines = (piece for each in shown for piece in (each, _NEWLINE))
        return element("section", element("h2", file_name(name)), element("div", lines))

    def _site(self, place: Location, rows: list[Markup]) -> Markup:
        sites = [site for site, _ in self._on_line[place]]
        tiers = list(dict.fromkeys(site.cpu for site in sites))
        marks = [_badge(tier) for tier in tiers]
        if any(site.cuda for site in sites):
            registers = max((each.registers for site in sites for each in site.kernels), default=0)
            marks.append(_badge("cuda", f"cuda, {registers} registers" if registers else "cuda"))
        if self._profile and place in self._profile.by_line:
            seconds, share = self._profile.seconds_at(place), self._profile.share_at(place)
            marks += element("span", _time(seconds), class_="time"), _share(share)
        summary = element("summary", element("span", rows), element("span", marks, class_="marks"))
        about = (piece for each in self._on_line[place] for piece in self._about(place, *each))
        panel = element("div", self._measured(place), about, class_="panel")
        worst = min(tiers, key=_WORST_FIRST.index)
        return element("details", summary, panel, class_=f"site {worst}", id=self._anchor(place))

    def _measured(self, place: Location) -> Iterator[Markup]:
        if self._profile and (measures := self._profile.by_line.get(place)):
            headings = _figure_headings(has_bytes := any(x.ran_on == "cuda" for x in measures))
            rows = [_figures(each, has_bytes) for each in measures]
            yield _table(headings, rows, range(1, len(headings)))
        elif self._profile:
            yield element("p", "The profile has no time of its own for this line.")

    def _about(self, place: Location, site: SiteReport, listing: Listing) -> Iterator[Markup]:
        yield element("p", _badge(site.cpu), f" {site.kind}")
        notes = (
            element("li", element("b", note.code), f" {from_bytes(note.message)}")
            for note in site.reasons
        )
        if site.reasons:
            yield element("ul", notes)
        if site.kernels:
            headings = ["GPU kernel", "For", "Registers", "Bytes spilled", "Bytes of stack"]
            rows = [
                [
                    each.name,
                    each.arch,
                    *map(str, (each.registers, each.spill_bytes, each.stack_bytes)),
                ]
                for each in site.kernels
            ]
            yield _table(headings, rows, range(2, 5))
        texts = {"host.f90": listing.host, "kernels.c": listing.simd, "kernels.cu": listing.cuda}
        first = next(each for each, its in self._on_line[place] if its == listing)
        if not listing.host:
            yield element("p", "gfortran compiles it as it is written.")
        elif listing.origin != place or first is not site:
            yield element("p", "Its code is part of that of ", self._link(listing.origin), ".")
        else:
            for name, text in texts.items():
                if text:
                    code = element("pre", from_bytes(text.strip("\n")))
                    yield element("details", element("summary", name), code, class_="listing")


def _badge(tier: str, text: str = "") -> Markup:
    return element("span", text or tier, class_=f"badge {tier}")


def _share(share: float) -> Markup:
    return element("span", f"{share:.1%}", class_="share", style=f"--share:{share:.1%}")


def _figure_headings(has_bytes: bool) -> list[str]:
    return ["Ran on", "Time", "Calls", "Threads", *(["To GPU", "To host"] if has_bytes else [])]


def _figures(measure: Measure, has_bytes: bool) -> list[str]:
    moved = [_size(measure.bytes_to_device), _size(measure.bytes_to_host)] if has_bytes else []
    counts = f"{measure.calls:,}", str(measure.threads)
    return [_badge(measure.ran_on), _time(measure.seconds), *counts, *moved]


def _time(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} \N{MICRO SIGN}s"


def _size(count: int) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count} B"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: range) -> Markup:
    def row(tag: str, cells: Sequence[str]) -> Markup:
        styles = ("number" if column in numeric else "" for column in range(len(cells)))
        return element(
            "tr", (element(tag, x, class_=y) for x, y in zip(cells, styles, strict=True))
        )

    table = element("table", row("th", headings), (row("td", each) for each in rows))
    return element("div", table, class_="table")


def _long_table(headings: list[str], rows: list[list[str]], numeric: range) -> Iterator[Markup]:
    """The source stays near the top of the page, however many rows there are."""
    yield _table(headings, rows[:_LISTED_AT_FIRST], numeric)
    if rest := rows[_LISTED_AT_FIRST:]:
        summary = element("summary", f"{len(rest)} more")
        yield element("details", summary, _table(headings, rest, numeric))
