"""Keeps the methods that `dataclasses` generates, which no .pyc file holds.

Compiling them is a quarter of the driver's start-up, and a build pays that for every file.
"""

from __future__ import annotations

import dataclasses
import marshal
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType
from typing import Any

from esharp.toolchain.cache import cache_root

_MOST_KEPT = 2000  # each version of esharp leaves some


@contextmanager
def remembered_methods() -> Iterator[None]:
    path = cache_root() / f"methods.{sys.implementation.cache_tag}.{sys.hexversion:x}"
    known: dict[str, CodeType] = {}
    with suppress(OSError):
        content = path.read_bytes()
        if content[:4] == _checksum(content[4:]):
            known = marshal.loads(content[4:])
    count = len(known)

    def execute(text: str, *namespaces: Any) -> None:
        if text not in known:
            known[text] = compile(text, "<string>", "exec", dont_inherit=True)
        exec(known[text], *namespaces)

    vars(dataclasses)["exec"] = execute  # it hides the built-in one from that module alone
    try:
        yield
    finally:
        del vars(dataclasses)["exec"]
    if len(known) > count:
        content = marshal.dumps(known if len(known) <= _MOST_KEPT else {})
        with suppress(OSError):  # the checksum tells if two writers have met
            path.write_bytes(_checksum(content) + content)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
