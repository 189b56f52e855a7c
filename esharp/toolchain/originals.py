"""gfortran on the user's own files: preprocessing, the syntax check and the serial build.

gfortran looks for a module in its working folder first. So it works in a scratch folder, where
it neither leaves a .mod file with the user nor prefers a stale one of theirs.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp.ir.source import Location, SourceError
from esharp.options import Options
from esharp.toolchain import diagnostics
from esharp.toolchain.compiler import CommandFailed, Compiler, run_command
from esharp.toolchain.flags import FORTRAN_DIALECT, PLAIN_MESSAGES
from esharp.toolchain.preprocessing import files_read, needed_command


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

    @property
    def _preprocessor(self) -> tuple[str, ...]:
        """Its command, but for the file's name."""
        flags = [f"-D{define}" for define in self._options.defines if define]
        for folder in self._options.include_dirs:
            flags += ["-I", folder or "."]
        program, extra = self._compiler.path, self._compiler.extra_flags
        return (program, "-cpp", "-E", "-w", *PLAIN_MESSAGES, *flags, *extra)

    def preprocess(self, path: str) -> bytes:
        if path not in self._preprocessed:
            operand = f"./{path}" if path.startswith(("-", "@")) else path
            try:
                text = run_command([*self._preprocessor, operand], None)
            except CommandFailed as failure:
                raise SourceError(diagnostics.source_errors(path, failure.messages, {})) from None
            self._preprocessed[path] = text
        return self._preprocessed[path]

    def preprocessor_for(self, paths: Sequence[str]) -> tuple[str, ...]:
        """As much of its command as it takes to read these files again."""
        outputs = [self._preprocessed[each] for each in paths if each in self._preprocessed]
        return needed_command(self._preprocessor, outputs)

    def headers(self) -> set[str]:
        return files_read(self._preprocessed.values())

    def search_folders(self, paths: Sequence[str]) -> list[str]:
        """Where INCLUDE lines and the modules of libraries are looked for."""
        folders = [*map(os.path.dirname, paths), *self._options.include_dirs]
        return list(dict.fromkeys(map(_absolute, folders)))

    def check_syntax(self, paths: Sequence[str]) -> None:
        with scratch_folder() as scratch:
            for path in paths:
                self._compile(path, ["-fsyntax-only"], scratch)

    def beyond_fortran_95(self, paths: Sequence[str]) -> list[tuple[Location, str]]:
        """Checks the syntax, and gives what `gfortran -std=f95` objects to."""
        objections: list[tuple[Location, str]] = []
        with scratch_folder() as modules, scratch_folder() as scratch:
            for path in paths:
                # A module with an objection leaves no .mod file, so its users read these.
                self._compile(path, ["-fsyntax-only"], modules)
                flags = ["-fsyntax-only", "-std=f95", "-fmax-errors=0", f"-I{modules}"]
                try:
                    self._run(path, flags, scratch)
                except CommandFailed as failure:
                    user_names = self._user_names(path, scratch)
                    objections += diagnostics.placed_errors(failure.messages, user_names)
        return objections

    def build(
        self,
        paths: Sequence[str],
        flags: Sequence[str],
        executable: Path,
        linked: Sequence[str] = (),
    ) -> None:
        with scratch_folder() as scratch:
            objects = [f"{number}.o" for number in range(len(paths))]
            for path, object_file in zip(paths, objects, strict=True):
                self._compile(path, [*flags, "-c", "-o", object_file], scratch)
            try:
                self._compiler.run(*objects, *linked, "-o", executable, cwd=scratch)
            except CommandFailed as failure:
                raise SourceError(diagnostics.link_error(failure.messages)) from None

    def _compile(self, path: str, flags: Sequence[str], scratch: Path) -> None:
        try:
            self._run(path, flags, scratch)
        except CommandFailed as failure:
            names = self._user_names(path, scratch)
            raise SourceError(diagnostics.source_errors(path, failure.messages, names)) from None

    def _run(self, path: str, flags: Sequence[str], scratch: Path) -> None:
        operand = self._operand(path, scratch)
        if path in self._preprocessed:  # the very text that we read, down to __FILE__
            Path(operand).write_bytes(self._preprocessed[path])
        search = [f"-I{folder}" for folder in self.search_folders([path])]
        dialect = [*FORTRAN_DIALECT, *PLAIN_MESSAGES, "-nocpp", "-x", "f95"]
        try:
            self._compiler.run(*dialect, *flags, *search, operand, cwd=scratch)
        except CommandFailed as failure:
            # Some text crashes the front end only when that does not optimise, as in a mere check.
            if "-fsyntax-only" not in flags or "internal compiler error" not in failure.messages:
                raise
            self._compiler.run(*dialect, *flags, "-O2", *search, operand, cwd=scratch)

    def _operand(self, path: str, scratch: Path) -> str:
        if path in self._preprocessed:
            return str(scratch / f"preprocessed{Path(path).suffix}")
        return _absolute(path)

    def _user_names(self, path: str, scratch: Path) -> dict[str, str]:
        return {_absolute(""): "", self._operand(path, scratch): path}
