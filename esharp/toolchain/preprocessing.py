"""Learns from the preprocessor's output which files it read, and which -D flags it could need."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

LINE_MARKER = re.compile(rb'^# \d+ "((?:[^"\\\n]|\\.)*)"', re.MULTILINE)
_DEFINE = re.compile(r"-D(\w+)(.*)", re.S)


def files_read(outputs: Iterable[bytes]) -> set[str]:
    """Even those that hold only macros."""
    names = (name for text in outputs for name in LINE_MARKER.findall(text))
    return {os.fsdecode(re.sub(rb"\\(.)", rb"\1", name)) for name in names}


def needed_command(command: Sequence[str], outputs: Sequence[bytes]) -> tuple[str, ...]:
    """The command that gave `outputs`, less each -DNAME that no file names. It may be a secret."""
    if not outputs:
        return ()
    defines = {each: found for each in command if (found := _DEFINE.fullmatch(each))}
    files = filter(os.path.isfile, files_read(outputs) if defines else ())
    texts = [Path(each).read_text("latin-1") for each in files]
    texts += (each[2] for each in defines.values())  # one macro may stand for another
    words = set(re.findall(r"[A-Za-z_]\w*", " ".join(texts)))
    words |= {each.lstrip("_") for each in words}  # as the kind in 1.0_WP
    return tuple(each for each in command if each not in defines or defines[each][1] in words)
