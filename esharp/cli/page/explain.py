"""Gathers what the page shows, and writes it."""

from __future__ import annotations

import os
from bisect import bisect_right
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from esharp.build.outputs import check_output
from esharp.build.project import DEFAULT_OPTIONS, Paths, open_project
from esharp.cli.page.render import Page, SourceFile
from esharp.cli.page.text import decoded, from_bytes
from esharp.cli.profile.matching import ranked_strictly
from esharp.cli.profile.reading import read_profile
from esharp.errors import EsharpError
from esharp.ir.source import Location
from esharp.options import Options
from esharp.report import SiteReport

if TYPE_CHECKING:
    from esharp.parse import Sources


def explain_as_html(
    paths: Paths,
    options: Options = DEFAULT_OPTIONS,
    profile: str | os.PathLike[str] | None = None,
    output: str | os.PathLike[str] | None = None,
) -> str:
    """The source as one page, with each site's tier, reasons and generated code.

    `profile` names a file that ESHARP_PROFILE wrote. The page is also written to `output`.
    """
    project = open_project(paths, options)
    times = None if profile is None else read_profile(os.fspath(profile))
    if output is not None:
        check_output(os.fspath(output), project.inputs)
        if profile is not None and os.path.exists(output) and os.path.samefile(output, profile):
            raise EsharpError(f"cannot write {output}: it is the profile. Choose another with -o")
    project.check_syntax()
    translation = project.with_usage(project.translate())
    files = _files(project.sources, translation.sites)
    ranking = ranked_strictly(times, translation, files) if times else None
    page = Page(project.name, project.options, files, translation, ranking).html()
    if output is not None:
        with TemporaryDirectory(prefix=".esharp-", dir=Path(output).parent) as folder:
            Path(folder, "page").write_text(page, "ascii")
            Path(folder, "page").replace(output)
    return page


def _files(sources: Sources, sites: tuple[SiteReport, ...]) -> dict[str, SourceFile]:
    """Those that were named, and any other that holds a site."""
    names = dict.fromkeys([*sources.paths, *(site.file for site in sites)])
    # A line marker can name any file at all, so only those that the compiler read are opened.
    was_read = {*sources.paths, *sources.included}
    files = {name: SourceFile(_lines(name) if name in was_read else {}) for name in names}
    texts, origins = sources.source.text.split("\n")[:-1], sources.source.origins
    for text, origin in zip(texts, origins, strict=True):
        if origin.file in files and origin.line not in files[origin.file].lines and text.strip():
            files[origin.file].lines[origin.line] = from_bytes(text)
    starts = [0, *accumulate(len(each) + 1 for each in texts)]
    places = {Location(site.file, site.line) for site in sites}
    for statement in (each for each in sources.statements if each.location in places):
        first, last = statement.location, origins[bisect_right(starts, statement.end) - 1]
        file = files[first.file]
        file.lines.setdefault(first.line, from_bytes(statement.text))
        if last.file == first.file:
            file.last_lines[first.line] = max(last.line, file.last_lines.get(first.line, 0))
    return files


def _lines(name: str) -> dict[int, str]:
    with suppress(OSError):
        if os.path.isfile(name):
            content = Path(name).read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"")
            return dict(enumerate(map(decoded, content.removesuffix(b"\n").split(b"\n")), 1))
    return {}
