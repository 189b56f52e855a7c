"""The user's files, read once and taken from there to a translation or an executable.

The translator is imported where it is first needed: `doctor` and a cached `run` do without it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from esharp.build.fallback import NothingBuilds, Rejections, built
from esharp.build.recipes import Reading, Recipe, new_recipe, with_recipe
from esharp.check.rules import Violation
from esharp.errors import EsharpError, is_debugging
from esharp.ir.source import SourceError
from esharp.options import Dialect, FloatingPoint, Loops, Options, Target
from esharp.report import Overlap, SiteReport, Translation
from esharp.toolchain.compiler import CommandFailed, Compiler, find_compiler
from esharp.toolchain.device import accepted, with_usage
from esharp.toolchain.flags import FOR_OVERLAP, fortran_optimisation
from esharp.toolchain.generated import compile_translation, link_program, rejection
from esharp.toolchain.gpus import with_settled_target
from esharp.toolchain.linking import (
    SYSTEM_LIBRARIES,
    executable_arguments,
    has_distributed_main,
    take_tags,
)
from esharp.toolchain.machine import probe_machine
from esharp.toolchain.meaning import meaning_of
from esharp.toolchain.nvrtc import nvrtc_version
from esharp.toolchain.originals import Originals, scratch_folder
from esharp.toolchain.rounding import imports_a_namesake
from esharp.toolchain.runtime import compiled_runtime, precompiled_header

if TYPE_CHECKING:
    from esharp.build.relink import Outcome
    from esharp.parse import Sources

Paths = Sequence[str | os.PathLike[str]]
DEFAULT_OPTIONS = Options()
_LINKED = re.compile(r".*\.(?:o|a|so(?:\.\d+)*)", re.S)


@dataclass(frozen=True)
class Project:
    sources: Sources
    options: Options
    compiler: Compiler
    originals: Originals
    linked: tuple[str, ...] = ()  # objects and libraries

    @property
    def name(self) -> str:
        """The stem of the file that holds the main program."""
        paths = self.sources.paths
        files = (
            statement.location.file
            for statement in self.sources.statements
            if re.fullmatch(r"program\s+\w+", statement.text, re.IGNORECASE)
        )
        paths = paths or self.linked
        return Path(next((file for file in files if file in paths), paths[-1])).stem

    @property
    def inputs(self) -> set[str]:
        """Every file that the program is read from."""
        return {
            *self.sources.paths,
            *self.sources.included,
            *self.originals.headers(),
            *self.linked,
        }

    @property
    def search_folders(self) -> list[str]:
        return self.originals.search_folders(self.sources.paths)

    def reading_of(self, paths: Sequence[str]) -> Reading:
        return Reading(self.options.include_dirs, self.originals.preprocessor_for(paths))

    @property
    def device_compiler(self) -> object:
        return nvrtc_version() if "cuda" in self.options.devices else None

    @property
    def distributes(self) -> bool:
        """Whether the executable is for a cluster."""
        return self.options.distribute or has_distributed_main(self.linked)

    def with_fp(self, fp: FloatingPoint) -> Project:
        return replace(self, options=replace(self.options, fp=fp))

    def check_syntax(self) -> None:
        self.originals.check_syntax(self.sources.paths)

    def translate(self, rejected: Rejections | None = None) -> Translation:
        """Call `check_syntax` first: the translator takes the program to be valid."""
        from esharp.pipeline import translate

        machine = replace(probe_machine(self.compiler), rejected_sites=rejected or {})
        return accepted(partial(translate, self.sources, self.options), machine, self.options)

    def build(self, executable: Path) -> Translation:
        self.check_syntax()
        relinked: list[SiteReport] = []
        with ThreadPoolExecutor() as pool:
            if self.options.target != "serial" and not self.options.unit:
                # A cold cache fills while we translate. The build asks again, and sees any error.
                pool.submit(compiled_runtime, self.compiler)
                pool.submit(precompiled_header, self.compiler, self.options.fp)
            try:
                translation = built(self.translate, partial(self._build, executable, relinked))
            except NothingBuilds as failure:
                # This also finds faults of the user's that pass the syntax check.
                self.build_reference(executable, failure.tried.overlap, for_ranks=self.distributes)
                if is_debugging():
                    raise rejection(failure.tried, failure) from None
                translation = failure.held_back
        translation = self.with_usage(translation)
        return replace(translation, sites=tuple(relinked)) if relinked else translation

    def _build(
        self, executable: Path, relinked: list[SiteReport], translation: Translation
    ) -> None:
        """`relinked` gets the sites, if bodies in the linked objects have changed them."""
        if not translation.has_main and not self.linked:
            raise SourceError(f"there is no main program in {', '.join(self.sources.paths)}")
        with scratch_folder() as scratch:
            own, folders = scratch / "program.o", self.module_folders
            flags = compile_translation(self.compiler, translation, self.options, folders, own)
            inputs = [str(own), *map(os.path.abspath, self.linked)]
            recipe = self._recipe(translation, flags)
            if recipe:
                own.write_bytes(with_recipe(own.read_bytes(), recipe))
            try:
                link_program(self.compiler, inputs, executable, distribute=self.distributes)
            except SourceError as error:
                self.build_reference(executable)  # if gfortran can link it, the fault is ours
                raise CommandFailed(str(error)) from None
            if self.linked:
                outcomes = self._relink(inputs, executable)
                relinked[:] = (x for each in outcomes if each.recipe == recipe for x in each.sites)

    def _recipe(self, translation: Translation, flags: Sequence[str]) -> Recipe | None:
        if not self.linked or not self.sources.paths or self.options.target == "serial":
            return None
        reading = self.reading_of(self.sources.paths)
        recipe = new_recipe(self.sources, reading, self.search_folders, self.compiler.path, flags)
        return recipe.of_translation(self.options, translation.links)

    def _relink(self, inputs: Sequence[str], executable: Path) -> list[Outcome]:
        from esharp.build.relink import relink

        def link(words: Sequence[str]) -> bool:
            with suppress(SourceError, CommandFailed):
                link_program(self.compiler, words, executable, distribute=self.distributes)
                return True
            return False

        arguments = [((each,), each) for each in inputs]
        tags = take_tags(str(executable))
        return relink(self.compiler.path, str(executable), tags, arguments, link)

    def with_usage(self, translation: Translation) -> Translation:
        try:
            return with_usage(translation, self.options)
        except CommandFailed as failure:
            raise rejection(translation, failure) from None

    def build_reference(
        self, executable: Path, overlap: Overlap = Overlap.NONE, *, for_ranks: bool = False
    ) -> None:
        """Builds the user's files with gfortran alone. `for_ranks`, only rank 0 will run them."""
        flags = (*fortran_optimisation(self.compiler, self.options.fp), *FOR_OVERLAP[overlap])
        inputs = list(map(os.path.abspath, self.linked))
        if for_ranks:
            inputs += executable_arguments(self.compiler, inputs, distribute=True)
        elif inputs:
            inputs += SYSTEM_LIBRARIES
        self.originals.build(self.sources.paths, flags, executable, inputs)

    @property
    def module_folders(self) -> list[str]:
        """With those of the modules that the user's text reaches only through others."""
        found = self.sources.imports.found.values() if self.sources.imports else ()
        return list(dict.fromkeys([*self.search_folders, *(each.folder for each in found)]))


def open_project(paths: Paths, options: Options) -> Project:
    from esharp.build import own_mpi
    from esharp.build.units import with_imports
    from esharp.parse import read_sources
    from esharp.parse.depths import check_depths

    if not paths:
        raise EsharpError("no source files were given")
    if options.target not in get_args(Target):
        raise EsharpError(f"there is no target {options.target!r}")
    if options.loops not in get_args(Loops):
        raise EsharpError(f"loops is 'auto' or 'off', and not {options.loops!r}")
    options = with_settled_target(options)
    compiler = find_compiler(options.march)
    # A file named twice, as by `main.f95 *.f95`, is read once.
    names = list({os.path.realpath(path): os.fspath(path) for path in paths}.values())
    linked = tuple(os.fspath(each) for each in paths if _LINKED.fullmatch(os.fspath(each)))
    for name in linked:
        if not os.path.isfile(name):
            raise SourceError(f"{name}: no such file")
    if linked:  # -c leaves their module files here
        options = replace(options, include_dirs=(*options.include_dirs, "."))
    originals = Originals(compiler, options)
    names = [each for each in names if each not in linked]
    distributes, dialect = options.distribute or has_distributed_main(linked), _dialect(compiler)
    with own_mpi.refusing_a_missing_header(names) if distributes else nullcontext():
        sources = read_sources(names, options.include_dirs, originals.preprocess, dialect)
    sources = with_imports(sources, originals.search_folders(sources.paths))
    if distributes:
        own_mpi.check_sources(sources, compiler.extra_flags, linked)
        # The sources may hold stand-ins for what the objects call.
        own_mpi.check_link(linked, own_mpi.procedure_names(sources.units))
    check_depths(sources)
    if not options.unit and (linked or (sources.imports and sources.imports.found)):
        options = replace(options, unit="program")
    options = replace(options, imports_round=imports_a_namesake(sources))
    return Project(sources, options, compiler, originals, linked)


def _dialect(compiler: Compiler) -> Dialect:
    """That of ESHARP_EXTRA_FLAGS. Kernels get those flags too, so an unknown one is no obstacle."""
    meaning = meaning_of(compiler.extra_flags)
    if meaning.saves_locals:  # it comes last on every command line, so the host cannot undo it
        raise EsharpError("ESHARP_EXTRA_FLAGS cannot hold -fno-automatic; use esharp-gfortran")
    return Dialect(meaning=meaning)


def explain_program(paths: Paths, options: Options = DEFAULT_OPTIONS) -> tuple[SiteReport, ...]:
    """Each array statement, with its tier and the reasons for it."""
    project = open_project(paths, options)
    project.check_syntax()
    return project.with_usage(project.translate()).sites


def check_program(paths: Paths, options: Options = DEFAULT_OPTIONS) -> tuple[Violation, ...]:
    """Each place that is outside the F subset, with the F way to say it."""
    from esharp.check.program import find_violations

    project = open_project(paths, replace(options, target="serial", gpu_archs=(), distribute=False))
    objections = project.originals.beyond_fortran_95(project.sources.paths)
    return find_violations(project.sources, objections)
