"""Tells that an output is what a build would make again, from a record in OUT.esharp/."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from esharp.build.outputs import listing_folder
from esharp.parse.summaries.published import write_whole
from esharp.report import SiteReport, site_from_json
from esharp.toolchain.cache import digest_files

_PACKAGE = Path(__file__).parent.parent
_OUR_SUFFIXES = (".py", ".c", ".h", ".cuh", ".f90")
_RECORD = ".last-build.json"


def our_digest() -> str:
    """Differs for any other version of esharp, released or not."""
    return digest_files(file for file in _PACKAGE.rglob("*") if file.suffix in _OUR_SUFFIXES)


def sites_if_unchanged(output: str, fingerprint: str) -> tuple[SiteReport, ...] | None:
    """None unless the last build had this fingerprint, and all that it wrote is as it was."""
    if os.environ.get("ESHARP_DUMP"):  # only passes that run can be dumped
        return None
    try:
        record = json.loads((listing_folder(output) / _RECORD).read_bytes())
        if record["fingerprint"] != fingerprint:
            return None
        if record["contents"] != digest_files(map(Path, record["files"])):
            return None
        os.utime(output)  # or Make would ask again
        return tuple(map(site_from_json, record["sites"]))
    except (OSError, ValueError, LookupError, TypeError):
        return None


def remember(
    output: str, fingerprint: str, others: Iterable[str | Path], sites: Iterable[SiteReport]
) -> None:
    files = [output, *map(str, others)]
    record = {
        "fingerprint": fingerprint,
        "files": files,
        "contents": digest_files(map(Path, files)),
        "sites": [asdict(each) for each in sites],
    }
    write_whole(str(listing_folder(output) / _RECORD), json.dumps(record).encode())
