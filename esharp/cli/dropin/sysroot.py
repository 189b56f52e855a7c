"""Keeps gfortran's own C library out of the links that a C compiler makes.

Meson, CMake and Autoconf ask gfortran where its libraries lie, and hand all those folders to the C
compiler. conda-forge's gfortran brings a C library of its own, whose linker scripts work for no
other compiler. Every compiler finds a C library by itself, so the answers leave those folders out.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Sequence

_SEARCH_LIST = re.compile(rb"^(libraries: =)(.*)", re.MULTILINE)
_SEARCH_FLAG = re.compile(rb" -L(\S+)")


def own_sysroot(compiler: str) -> bytes | None:
    asked = subprocess.run([compiler, "-print-sysroot"], capture_output=True, check=False)
    folder = os.path.realpath(asked.stdout.strip() or b"/")
    return None if folder == b"/" else folder


def run_without_naming(sysroot: bytes, compiler: str, words: Sequence[str]) -> int:
    """For `-print-sysroot`, for `-print-search-dirs`, and for a link with `-v`."""
    if list(words) == ["-print-sysroot"]:
        return 0

    def is_inside(folder: bytes) -> bool:
        return (os.path.realpath(folder) + b"/").startswith(sysroot + b"/")

    def shortened(found: re.Match[bytes]) -> bytes:
        return found[1] + b":".join(x for x in found[2].split(b":") if not is_inside(x))

    done = subprocess.run([compiler, *words], capture_output=True, close_fds=False, check=False)
    for stream, text in ((sys.stdout, done.stdout), (sys.stderr, done.stderr)):
        text = _SEARCH_FLAG.sub(lambda found: b"" if is_inside(found[1]) else found[0], text)
        stream.buffer.write(_SEARCH_LIST.sub(shortened, text))
    return done.returncode
