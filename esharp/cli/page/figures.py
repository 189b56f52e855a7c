"""The page's badges, figures and tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from esharp.cli.page.text import Markup, element, file_name
from esharp.cli.profile.reading import DEVICES, Measure, RankFigures, Row

_LISTED_AT_FIRST = 10


def badge(tier: str, text: str = "") -> Markup:
    return element("span", text or tier, class_=f"badge {tier.replace(' ', '-')}")


def share_bar(share: float) -> Markup:
    return element("span", f"{share:.1%}", class_="share", style=f"--share:{share:.1%}")


def figure_headings(measures: Sequence[Measure]) -> list[str]:
    """Those about devices or ranks are there only if one of these needs them."""
    headings = ["Ran on", "Time", "Calls", "Threads"]
    if any(x.seconds_waiting is not None for x in measures):
        return [*headings, "Ranks", "Between ranks", "From rank 0", "To rank 0", "Waiting"]
    headings += ["To GPU", "To host"] if any(x.ran_on in DEVICES for x in measures) else []
    return headings + (["Places", "Between them"] if any(x.places > 1 for x in measures) else [])


def figures(row: Row, measure: Measure | None, headings: Sequence[str]) -> list[str]:
    if measure is None:
        kind = badge("serial", row.kind) if row.line else ""
        return [kind, duration(row.seconds), *[""] * (len(headings) - 2)]
    cells = {
        "Ran on": badge(measure.ran_on),
        "Time": duration(row.seconds),
        "Calls": f"{measure.calls:,}",
        "Threads": str(measure.threads),
        "To GPU": _size(measure.bytes_to_device),
        "To host": _size(measure.bytes_to_host),
        "Places": str(measure.places),
        "Between them": _size(measure.bytes_between_places),
        "Waiting": duration(measure.seconds_waiting or 0),
    }
    cells |= {"Ranks": cells["Places"], "Between ranks": cells["Between them"]}
    cells |= {"From rank 0": cells["To GPU"], "To rank 0": cells["To host"]}
    return [cells[each] for each in headings]


def ranks_table(ranks: Sequence[RankFigures]) -> Iterator[Markup]:
    headings = ["Rank", "Waiting", "Messages sent", "Sent", "Received", "Peak memory"]
    rows = [
        [
            *(str(rank), duration(each.seconds_waiting), f"{each.messages_sent:,}"),
            *map(_size, (each.bytes_sent, each.bytes_received, each.peak_bytes)),
        ]
        for rank, each in enumerate(ranks)
    ]
    return long_table(headings, rows, range(len(headings)))


def comments_on(row: Row) -> Iterator[Markup]:
    """What it is, the most that it could gain, why it is slow, and what to change."""
    if row.kind != "site":
        gain = f": without it, the run would be {row.gain:.2f} times as fast" if row.gain else ""
        yield element("small", row.what, gain)
    if why := row.reason:
        where = "" if why.place == row.place else f"under {file_name(why.file)}:{why.line}, "
        advice = f". To change: {why.advice}" if why.advice else ""
        yield element("small", f"{where}{why.code}: {why.message}{advice}")


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} \N{MICRO SIGN}s"


def _size(count: int) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count} B"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: range) -> Markup:
    def row(tag: str, cells: Sequence[str]) -> Markup:
        styles = ("number" if column in numeric else "" for column in range(len(cells)))
        return element(
            "tr", (element(tag, x, class_=y) for x, y in zip(cells, styles, strict=True))
        )

    table = element("table", row("th", headings), (row("td", each) for each in rows))
    return element("div", table, class_="table")


def long_table(headings: list[str], rows: list[list[str]], numeric: range) -> Iterator[Markup]:
    """The source stays near the top of the page, however many rows there are."""
    yield table(headings, rows[:_LISTED_AT_FIRST], numeric)
    if rest := rows[_LISTED_AT_FIRST:]:
        summary = element("summary", f"{len(rest)} more")
        yield element("details", summary, table(headings, rest, numeric))
