"""Gives an object what the profile needs: a table of lines, and the compiler's remarks on them.

No program loads either, and `strip` removes both. runtime/profile/symbols.c reads them from the
program's file, at the end of a profiled run.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from esharp.report import Remark
from esharp.toolchain import elf

REMARKS = ".line.esharp"  # `strip` takes a section whose name starts so for debugging information


def line_flags(users_flags: Sequence[str]) -> tuple[str, ...]:
    """Nothing if the user has a say of their own. They record no folder and no flag."""
    if any(each.startswith("-g") for each in users_flags):
        return ()
    folders = dict.fromkeys([os.getcwd(), os.environ.get("PWD") or os.getcwd()])
    unnamed = (f"-fdebug-prefix-map={each}=." for each in folders)
    return ("-g1", "-gno-record-gcc-switches", "-gno-column-info", *unnamed)


def with_remarks(content: bytes, remarks: Iterable[Remark]) -> bytes:
    data = b"".join(_encoded(field) + b"\0" for each in remarks for field in _fields(each))
    if not data or not elf.is_elf(content):
        return content
    return elf.with_section(content, REMARKS, data, is_linked=True)


def _fields(remark: Remark) -> tuple[str, ...]:
    place, why = remark.location, remark.reason
    reason = (why.code, why.message) if why else ("", "")
    lines = str(place.line), str(remark.last_line)
    return place.file_bytes, *lines, remark.kind, *reason, remark.advice


def _encoded(text: str) -> bytes:
    """In the compiler's text one character stands for one byte, unless it names a file."""
    try:
        return text.encode("latin-1").replace(b"\0", b"?")
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace").replace(b"\0", b"?")
