"""The page itself. It has no script: a site opens as a <details> element."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from esharp.cli.page.colours import coloured
from esharp.cli.page.figures import (
    badge,
    comments_on,
    duration,
    figure_headings,
    figures,
    long_table,
    ranks_table,
    share_bar,
    table,
)
from esharp.cli.page.text import Markup, element, file_name, from_bytes
from esharp.cli.profile.matching import INLINE, UNSEEN, Ranking
from esharp.cli.profile.reading import Measure, Row
from esharp.ir.source import Location
from esharp.options import Options
from esharp.report import Listing, SiteReport, Translation

_MEANINGS = {
    "simd": "vector code, on all threads",
    "threads": "scalar code, on all threads",
    "serial": "one thread",
    INLINE: "has parallel code that this run never used",
    UNSEEN: "did not run, or only inline and briefly",
    "cuda": "can also run on a GPU",
    "opencl": "can also run on an OpenCL device",
    "spreads": "runs on all ranks, if its arrays are large",
}
_WORST_FIRST = ("serial", "threads", "simd")
_HEAD = Markup(
    '<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">\n'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
)
_NEWLINE = Markup("\n")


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
        ranking: Ranking | None,
    ) -> None:
        self._name, self._options, self._files, self._ranking = name, options, files, ranking
        self._sites = translation.sites
        self._numbers = {file: number for number, file in enumerate(files, 1)}
        self._on_line: dict[Location, list[tuple[SiteReport, Listing]]] = {}
        for site, listing in zip(translation.sites, translation.listings, strict=True):
            self._on_line.setdefault(Location(site.file, site.line), []).append((site, listing))

    def html(self) -> str:
        style = Markup(Path(__file__).with_name("page.css").read_text("ascii"))
        title = element("title", f"{file_name(self._name)}: esharp explain")
        head = element("head", _HEAD, title, element("style", style))
        overview = self._hottest(self._ranking) if self._ranking else self._slower()
        body = element(
            "body", self._header(), overview, self._traffic(), map(self._file, self._files)
        )
        return f"<!DOCTYPE html>\n{element('html', head, body, lang='en')}\n"

    # ---- The top of the page ----

    def _header(self) -> Markup:
        ranking = self._ranking
        counts = Counter(ranking.outcome(x) if ranking else x.cpu for x in self._sites if x.is_site)
        counts["spreads"] = sum(bool(x.ranks and x.ranks.spreads) for x in self._sites)
        counts["cuda"] = sum(site.cuda for site in self._sites)
        counts["opencl"] = sum(site.opencl for site in self._sites)
        legend = (
            element("li", badge(tier, f"{counts[tier]} {tier}"), f" {meaning}")
            for tier, meaning in _MEANINGS.items()
            if counts[tier]
        )
        options = self._options
        flags = f"--target {options.target} --fp {options.fp}"
        flags += " --loops off" if options.loops == "off" else ""
        flags += " --always-parallel" if options.always_parallel else ""
        flags += " --distribute" if options.distribute else ""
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
                badge(site.cpu),
                ", ".join(dict.fromkeys(note.code for note in site.reasons)),
                self._statement(place),
            ]
            for place, sites in self._on_line.items()
            for site, _ in sites
            if site.cpu != "simd" and site.is_site and belongs(site)
        ]
        if rows:
            yield element("h2", title)
            yield from long_table(["Line", "Tier", "Reasons", "Statement"], rows, range(0))

    def _traffic(self) -> Iterator[Markup]:
        rows = [
            [self._link(place), move.code, ", ".join(move.arrays), self._statement(place)]
            for place, sites in self._on_line.items()
            for site, _ in sites
            for move in (site.ranks.moves if site.ranks else ())
        ]
        if rows:
            yield element("h2", "What moves between ranks")
            yield from long_table(["Line", "Move", "Arrays", "Statement"], rows, range(0))

    def _hottest(self, ranking: Ranking) -> Iterator[Markup]:
        profile = ranking.profile
        headings = figure_headings(profile.sites)
        rows = [
            [
                self._link(row.place),
                share_bar(profile.share(row.seconds)),
                *figures(row, measure, headings),
                element("div", self._statement(row.place), comments_on(row)),
            ]
            for row, measure in self._with_measures(ranking, profile.rows)
        ]
        yield element("h2", "Hottest first")
        subject = "all" if profile.is_whole_run else self._subject()
        note = f"From {file_name(profile.path)}: {duration(profile.seconds)} in {subject}."
        if profile.other_files:
            note += f" It also times {', '.join(map(file_name, profile.other_files))}."
        yield element("p", note)
        if rows:
            numeric = range(3, len(headings) + 2)
            yield from long_table(["Line", "Share", *headings, "Statement"], rows, numeric)
        if profile.ranks:
            yield element("h2", "Ranks")
            yield from ranks_table(profile.ranks)

    @staticmethod
    def _with_measures(
        ranking: Ranking, rows: Iterable[Row]
    ) -> Iterator[tuple[Row, Measure | None]]:
        """The sites of one line are paired with their rows by their times."""
        for row in rows:
            found = ranking.measures.get(row.place, []) if row.kind == "site" else []
            yield row, min(found, key=lambda x: abs(x.seconds - row.seconds), default=None)

    def _subject(self) -> str:
        has_loops = any(each.kind == "do" and each.cpu != "serial" for each in self._sites)
        return "DO loops and array statements" if has_loops else "array statements"

    def _anchor(self, place: Location) -> str:
        return f"f{self._numbers[place.file]}-{place.line}"

    def _text_at(self, place: Location) -> str | None:
        return self._files[place.file].lines.get(place.line) if place.file in self._files else None

    def _link(self, place: Location) -> str:
        text = f"{file_name(Path(place.file).name)}:{place.line}" if place.line else ""
        if self._text_at(place) is None:
            return text
        return element("a", text, href=f"#{self._anchor(place)}", title=file_name(place.file))

    def _statement(self, place: Location) -> Markup:
        return element("code", (self._text_at(place) or "").strip())

    # ---- The source ----

    def _file(self, name: str) -> Markup:
        file = self._files[name]
        groups: list[tuple[int, list[Markup]]] = []  # a line, and those that continue its site
        last = 0
        numbers = sorted(file.lines)
        texts = coloured(name, [file.lines[each] for each in numbers])
        for number, text in zip(numbers, texts, strict=True):
            if number > last or self._is_marked(Location(name, number)):
                groups.append((number, []))
            last = max(last, file.last_lines.get(number, 0))
            row = element("i", str(number)), element("code", text)
            groups[-1][1].append(element("span", row, class_="line"))
        shown = (
            self._site(place, rows) if self._is_marked(place := Location(name, first)) else rows[0]
            for first, rows in groups
        )
        lines = (piece for each in shown for piece in (each, _NEWLINE))
        return element("section", element("h2", file_name(name)), element("div", lines))

    def _is_marked(self, place: Location) -> bool:
        return place in self._on_line or bool(self._ranking and place in self._ranking.rows)

    def _site(self, place: Location, rows: list[Markup]) -> Markup:
        """Or any other line that the profile charges."""
        listed, ranking = self._on_line.get(place, []), self._ranking
        sites = [site for site, _ in listed]
        outcomes = (ranking.outcome(each) if ranking else each.cpu for each in sites)
        marks = [badge(each) for each in dict.fromkeys(outcomes)]
        if any(site.cuda for site in sites):
            registers = max((each.registers for site in sites for each in site.kernels), default=0)
            marks.append(badge("cuda", f"cuda, {registers} registers" if registers else "cuda"))
        if any(site.opencl for site in sites):
            marks.append(badge("opencl"))
        for ranks in filter(None, (site.ranks for site in sites)):
            marks += [badge("spreads")] if ranks.spreads else []
            marks += (badge("moves", each.code) for each in ranks.moves)
        if ranking and place in ranking.rows:
            seconds = ranking.seconds_at(place)
            marks.append(element("span", duration(seconds), class_="time"))
            marks.append(share_bar(ranking.profile.share(seconds)))
        summary = element("summary", element("span", rows), element("span", marks, class_="marks"))
        about = (piece for each in listed for piece in self._about(place, *each))
        panel = element("div", self._measured(place), about, class_="panel")
        worst = min((site.cpu for site in sites), key=_WORST_FIRST.index, default="serial")
        return element("details", summary, panel, class_=f"site {worst}", id=self._anchor(place))

    def _measured(self, place: Location) -> Iterator[Markup]:
        ranking = self._ranking
        if ranking and place in ranking.rows:
            headings = figure_headings(ranking.measures.get(place, []))
            rows = [
                [*figures(row, measure, headings), element("div", comments_on(row))]
                for row, measure in self._with_measures(ranking, ranking.rows[place])
            ]
            yield table([*headings, ""], rows, range(1, len(headings)))
        elif ranking:
            yield element("p", "The profile has no time of its own for this line.")

    def _about(self, place: Location, site: SiteReport, listing: Listing) -> Iterator[Markup]:
        yield element("p", badge(site.cpu), f" {site.kind}")
        notes = (
            element("li", element("b", note.code), f" {from_bytes(note.message)}")
            for note in site.reasons
        )
        if site.reasons:
            yield element("ul", notes)
        if ranks := site.ranks:
            moves = (element("li", element("b", x.code), f" {x.message}") for x in ranks.moves)
            yield element("p", f"On several ranks, it {ranks.message}.")
            yield from [element("ul", moves)] if ranks.moves else []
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
            yield table(headings, rows, range(2, 5))
        texts = {"host.f90": listing.host, "kernels.c": listing.simd, "kernels.cu": listing.cuda}
        texts["kernels.cl"] = listing.opencl
        first = next(each for each, its in self._on_line[place] if its == listing)
        if not listing.host:
            yield element("p", "gfortran compiles it as it is written.")
        elif listing.origin != place or first is not site:
            yield element("p", "Its code is part of that of ", self._link(listing.origin), ".")
        else:
            for name, text in texts.items():
                if text:
                    first_line, *others = coloured(name, from_bytes(text.strip("\n")).split("\n"))
                    code = element("pre", first_line, *(["\n", *each] for each in others))
                    yield element("details", element("summary", name), code, class_="listing")
