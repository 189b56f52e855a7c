"""gfortran on the user's own files: preprocessing, the syntax check and the serial build.

gfortran looks for a module in its working folder first. So it works in a scratch folder, where
it neither leaves a .mod file with the user nor prefers a stale one of theirs.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp.ir.source import SourceError
from esharp.options import Options
from esharp.toolchain import diagnostics
from esharp.toolchain.compiler import CommandFailed, Compiler
from esharp.toolchain.flags import FORTRAN_DIALECT, PLAIN_MESSAGES

_LINE_MARKER = re.compile(rb'^# \d+ "((?:[^"\\\n]|\\.)*)"', re.MULTILINE)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="esharp-") as folder:
        yield Path(folder).absolute()


def _absolute(path: str) -> str:
    # Not abspath, which would drop a `..` that follows a symbolic link.
    return os.path.join(os.getcwd(), path)


class Originals:
    def __init__(self, compiler: Compiler, options: Options) -> None:
        self._compiler = compiler
        self._options = options
        self._preprocessed: dict[str, bytes] = {}

    def preprocess(self, path: str) -> bytes:
        if path not in self._preprocessed:
            flags = [f"-D{define}" for define in self._options.defines if define]
            for folder in self._options.include_dirs:
                flags += ["-I", folder or "."]
            operand = f"./{path}" if path.startswith(("-", "@")) else path
            try:
                text = self._compiler.run("-cpp", "-E", "-w", *PLAIN_MESSAGES, *flags, operand)
            except CommandFailed as failure:
                raise SourceError(diagnostics.source_errors(failure.messages, {})) from None
            self._preprocessed[path] = text
        return self._preprocessed[path]

    def headers(self) -> set[str]:
        """The files that the preprocessor has read, even those that hold only macros."""
        return {
            os.fsdecode(re.sub(rb"\\(.)", rb"\1", name))
            for text in self._preprocessed.values()
            for name in _LINE_MARKER.findall(text)
        }

    def search_folders(self, paths: Sequence[str]) -> list[str]:
        """Where INCLUDE lines and the modules of libraries are looked for."""
        folders = [*map(os.path.dirname, paths), *self._options.include_dirs]
        return list(dict.fromkeys(map(_absolute, folders)))

    def check_syntax(self, paths: Sequence[str]) -> None:
        with scratch_folder() as scratch:
            for path in paths:
                self._compile(path, ["-fsyntax-only"], scratch)

    def build(self, paths: Sequence[str], flags: Sequence[str], executable: Path) -> None:
        with scratch_folder() as scratch:
            objects = [f"{number}.o" for number in range(len(paths))]
            for path, object_file in zip(paths, objects, strict=True):
                self._compile(path, [*flags, "-c", "-o", object_file], scratch)
            try:
                self._compiler.run(*objects, "-o", executable, cwd=scratch)
            except CommandFailed as failure:
                raise SourceError(diagnostics.link_error(failure.messages)) from None

    def _compile(self, path: str, flags: Sequence[str], scratch: Path) -> None:
        operand = _absolute(path)
        if path in self._preprocessed:  # the very text that we read, down to __FILE__
            copy = scratch / f"preprocessed{Path(path).suffix}"
            copy.write_bytes(self._preprocessed[path])
            operand = str(copy)
        search = [f"-I{folder}" for folder in self.search_folders([path])]
        dialect = [*FORTRAN_DIALECT, *PLAIN_MESSAGES, "-nocpp", "-x", "f95"]
        try:
            self._compiler.run(*dialect, *search, *flags, operand, cwd=scratch)
        except CommandFailed as failure:
            user_names = {_absolute(""): "", operand: path}
            raise SourceError(diagnostics.source_errors(failure.messages, user_names)) from None
