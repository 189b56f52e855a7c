"""Compiles kernels.c, and after an edit only the kernels that have changed.

To start gcc costs as much as a kernel does, so a first build compiles all of them in one run, each
function into a section of its own. The cache keeps that object for the source file, with a digest
of each kernel's C. The next build has the linker take from it the kernels whose C is still the
same, compiles the others, and keeps the result in its place.

Global names end in a tag of the translation, which changes with every edit. So the digests leave
the tag out, and the new one is written over the old in the cached object.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from esharp.ir.symbols import tagged
from esharp.options import Options
from esharp.parse.summaries.published import write_whole
from esharp.records import frozen
from esharp.report import Piece, Translation, c_text
from esharp.toolchain import elf, flags, parts
from esharp.toolchain.cache import cached_folder, digest
from esharp.toolchain.compiler import CommandFailed, Compiler
from esharp.toolchain.runtime import HEADERS, precompiled_header, runtime_version

_QUOTED_STATEMENT = re.compile(r"^/\* .* \*/\n", re.MULTILINE)
# Nothing refers to the unwind tables, and a backtrace needs them.
_KEEP_UNWINDING = "SECTIONS { .eh_frame 0 : { KEEP(*(.eh_frame)) } }\n"
_MOST_TWINS = 3  # that share a kernel, and whose lines are in its name


@frozen
class _Compiled:
    tag: str
    kernels: list[str]  # a digest of each
    content: bytes

    def save(self, file: Path) -> None:
        facts = self.tag, self.kernels, hashlib.sha256(self.content).hexdigest()
        with suppress(OSError):  # the build is right without it
            write_whole(str(file), json.dumps(facts).encode() + b"\n" + self.content)

    @staticmethod
    def load(file: Path) -> _Compiled | None:
        with suppress(OSError, ValueError, TypeError):
            facts, _, content = file.read_bytes().partition(b"\n")
            tag, kernels, checksum = json.loads(facts)
            if checksum == hashlib.sha256(content).hexdigest():
                return _Compiled(tag, kernels, content)
        return None


def _with_places_in_names(content: bytes, pieces: Sequence[Piece]) -> bytes:
    """For perf and gdb, `es_HASH_rows` becomes `esharp_rows.step.f90:5`.

    The cache has the object without these, so an edit that only moves lines compiles nothing.
    """
    by_prefix = {each.prefix: each.callers for each in pieces if each.callers}

    def rename(name: str) -> str:
        found = re.fullmatch(r"(es_[0-9a-f]+)_(.*)", name)
        if not found or found[1] not in by_prefix:
            return name
        first, *twins = by_prefix[found[1]]
        file = re.sub(r"[^\w.-]", "_", os.path.basename(first.file), flags=re.ASCII)
        lines = [str(x.line) for x in (first, *twins[:_MOST_TWINS]) if x.file == first.file]
        others = ["more"] if len(lines) <= len(twins) else []
        return f"esharp_{found[2]}.{file}:{'+'.join([*lines, *others])}"

    return elf.with_local_names(content, rename)


class KernelBuild:
    def __init__(
        self,
        compiler: Compiler,
        translation: Translation,
        options: Options,
        scratch: Path,
        extra_flags: Sequence[str],
    ) -> None:
        self._compiler, self._translation, self._scratch = compiler, translation, scratch
        self._fp, self._tag = options.fp, tagged("", options.unit)
        self._flags = [*flags.kernel_flags(compiler, options.fp), *extra_flags]
        self._output = scratch / "kernels.o"

    def run(self) -> list[str]:
        """Returns the objects that it makes in `scratch`."""
        self._compile("sites.c", self._translation.unit_text)
        if not (pieces := self._translation.pieces):
            return ["sites.o"]
        file, digests = self._cache_file(), list(map(self._digest, pieces))
        if not ((last := _Compiled.load(file)) and self._update(last, digests)):
            self._compile_kernels(pieces)
        content = self._output.read_bytes()
        _Compiled(self._tag, digests, content).save(file)
        self._output.write_bytes(_with_places_in_names(content, pieces))
        return ["sites.o", self._output.name]

    def _digest(self, piece: Piece) -> str:
        return digest(_QUOTED_STATEMENT.sub("", c_text([piece])).replace(self._tag, ""))

    def _cache_file(self) -> Path:
        source = os.path.abspath(self._translation.sites[0].file)
        how = self._compiler.identity, self._flags, runtime_version(), bool(self._tag)
        return cached_folder("kernels", digest(source, how), lambda _: None, keep=2000) / "last"

    def _update(self, last: _Compiled, digests: list[str]) -> bool:
        """False on any failure too, so that the messages of a whole build name the right lines."""
        pieces, known = self._translation.pieces, set(last.kernels)
        same = {piece.name for piece, key in zip(pieces, digests, strict=True) if key in known}
        self._output.write_bytes(last.content.replace(last.tag.encode(), self._tag.encode()))
        if digests == last.kernels:
            return True
        if not same:
            return False
        script, kept, both = map(self._scratch.joinpath, ("kept.ld", "kept.o", "both.o"))
        script.write_text(f"EXTERN({' '.join(sorted(same))})\n{_KEEP_UNWINDING}")
        try:
            parts.join(self._compiler.path, ["--gc-sections", self._output], kept, script)
            if elf.global_definitions(kept.read_bytes()) != same:
                return False
            changed = [each for each in pieces if each.name not in same]
            if changed:
                self._compile_kernels(changed)
                parts.join(self._compiler.path, [kept, self._output], both)
        except CommandFailed:
            return False
        (both if changed else kept).replace(self._output)
        return True

    def _compile_kernels(self, pieces: Sequence[Piece]) -> None:
        pic = [each for each in self._flags if each == "-fPIC"]
        header = precompiled_header(self._compiler, self._fp, *pic)
        self._compile("kernels.c", c_text(pieces), f"-I{header}", "-ffunction-sections")

    def _compile(self, name: str, text: str, *own_flags: str) -> None:
        (self._scratch / name).write_bytes(text.encode("latin-1"))
        words = [*self._flags, *flags.PLAIN_MESSAGES, *own_flags, f"-I{HEADERS}", "-fno-lto"]
        self._compiler.run(*words, "-c", name, cwd=self._scratch)
