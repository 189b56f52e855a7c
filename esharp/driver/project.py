"""The user's files, read once and taken from there to a translation or an executable.

The translator is imported where it is first needed: `doctor` and a cached `run` do without it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from esharp.check.rules import Violation
from esharp.errors import EsharpError
from esharp.ir.source import SourceError
from esharp.options import FloatingPoint, Options, Target
from esharp.report import SiteReport, Translation
from esharp.toolchain.compiler import CommandFailed, Compiler, find_compiler
from esharp.toolchain.device import with_usage
from esharp.toolchain.flags import fortran_optimisation
from esharp.toolchain.generated import build_translation, rejection
from esharp.toolchain.gpus import with_settled_target
from esharp.toolchain.machine import probe_machine
from esharp.toolchain.originals import Originals, scratch_folder
from esharp.toolchain.runtime import compiled_runtime, precompiled_header

if TYPE_CHECKING:
    from esharp.parse import Sources

Paths = Sequence[str | os.PathLike[str]]
DEFAULT_OPTIONS = Options()


@dataclass(frozen=True)
class Project:
    sources: Sources
    options: Options
    compiler: Compiler
    originals: Originals

    @property
    def name(self) -> str:
        """The stem of the file that holds the main program."""
        paths = self.sources.paths
        files = (
            statement.location.file
            for statement in self.sources.statements
            if re.fullmatch(r"program\s+\w+", statement.text, re.IGNORECASE)
        )
        return Path(next((file for file in files if file in paths), paths[-1])).stem

    @property
    def inputs(self) -> set[str]:
        """Every file that the program is read from."""
        return {*self.sources.paths, *self.sources.included, *self.originals.headers()}

    @property
    def search_folders(self) -> list[str]:
        return self.originals.search_folders(self.sources.paths)

    def with_fp(self, fp: FloatingPoint) -> Project:
        return replace(self, options=replace(self.options, fp=fp))

    def check_syntax(self) -> None:
        self.originals.check_syntax(self.sources.paths)

    def translate(self) -> Translation:
        """Call `check_syntax` first: the translator takes the program to be valid."""
        from esharp.pipeline import translate

        return translate(self.sources, self.options, probe_machine(self.compiler))

    def build(self, executable: Path) -> Translation:
        self.check_syntax()
        with ThreadPoolExecutor() as pool:
            if self.options.target != "serial":
                # A cold cache fills while we translate. The build asks again, and sees any error.
                pool.submit(compiled_runtime, self.compiler)
                pool.submit(precompiled_header, self.compiler, self.options.fp)
            translation = self.translate()
            if not translation.has_main:
                raise SourceError(f"there is no main program in {', '.join(self.sources.paths)}")
            try:
                build_translation(
                    self.compiler, translation, self.options, self.search_folders, executable
                )
            except CommandFailed as failure:
                # Some faults of the user's, such as two main programs, pass the syntax check.
                with scratch_folder() as scratch:
                    self.originals.build(self.sources.paths, ["-O0"], scratch / "program")
                raise rejection(translation, failure) from None
        return self.with_usage(translation)

    def with_usage(self, translation: Translation) -> Translation:
        try:
            return with_usage(translation, self.options)
        except CommandFailed as failure:
            raise rejection(translation, failure) from None

    def build_reference(self, executable: Path) -> None:
        """Builds the user's files with gfortran alone."""
        flags = fortran_optimisation(self.compiler, self.options.fp)
        self.originals.build(self.sources.paths, flags, executable)


def open_project(paths: Paths, options: Options) -> Project:
    from esharp.parse import read_sources

    if not paths:
        raise EsharpError("no source files were given")
    if options.target not in get_args(Target):
        raise EsharpError(f"there is no target {options.target!r}")
    options = with_settled_target(options)
    compiler = find_compiler(options.march)
    originals = Originals(compiler, options)
    # A file named twice, as by `main.f95 *.f95`, is read once.
    names = list({os.path.realpath(path): os.fspath(path) for path in paths}.values())
    sources = read_sources(names, options.include_dirs, originals.preprocess)
    return Project(sources, options, compiler, originals)


def explain_program(paths: Paths, options: Options = DEFAULT_OPTIONS) -> tuple[SiteReport, ...]:
    """Each array statement, with its tier and the reasons for it."""
    project = open_project(paths, options)
    project.check_syntax()
    return project.with_usage(project.translate()).sites


def check_program(paths: Paths, options: Options = DEFAULT_OPTIONS) -> tuple[Violation, ...]:
    """Each place that is outside the F subset, with the F way to say it."""
    from esharp.check.program import find_violations

    project = open_project(paths, replace(options, target="serial", gpu_archs=()))
    objections = project.originals.beyond_fortran_95(project.sources.paths)
    return find_violations(project.sources, objections)
