"""`esharp compile -c`: an object for each file, and a summary for each module."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from esharp.build.fallback import NothingBuilds
from esharp.build.gfortran import Gfortran
from esharp.build.outputs import check_output, install_listings, listing_folder
from esharp.build.project import DEFAULT_OPTIONS, Paths, Project, open_project
from esharp.build.unchanged import our_digest, remember, sites_if_unchanged
from esharp.errors import EsharpError, is_debugging
from esharp.ir.source import SourceError
from esharp.options import Options
from esharp.report import Overlap, SiteReport
from esharp.toolchain import diagnostics, flags
from esharp.toolchain.cache import digest
from esharp.toolchain.compiler import CommandFailed, Compiler
from esharp.toolchain.generated import generated_files, rejection
from esharp.toolchain.linking import SYSTEM_LIBRARIES


@dataclass(frozen=True)
class CompiledObject:
    path: Path
    sites: tuple[SiteReport, ...]
    was_unchanged: bool  # so nothing was compiled


@dataclass
class _Quietly(Gfortran):
    """`esharp compile` shows errors in its own form, and no warnings."""

    compiler: Compiler
    flags: list[str]
    path: str
    output: str

    def _run_in_full(self) -> int:
        self._run("-c", "-o", Path(self.output).absolute())
        return 0

    def check(self) -> bool:
        self._run("-fsyntax-only")
        return True

    def give_warnings(self) -> None:
        pass

    def _run(self, *action: str | Path) -> None:
        operand = f"./{self.path}" if self.path.startswith(("-", "@")) else self.path
        try:
            self.compiler.run(*self.flags, *action, operand)
        except CommandFailed as failure:
            raise SourceError(diagnostics.source_errors(self.path, failure.messages, {})) from None


def compile_objects(
    paths: Paths,
    output: str | os.PathLike[str] | None = None,
    options: Options = DEFAULT_OPTIONS,
    module_folder: str | os.PathLike[str] = ".",
) -> tuple[CompiledObject, ...]:
    """Compiles each module's file before its users. `a.f90` gives `a.o` in the current folder."""
    project, modules = open_project(paths, options), os.fspath(module_folder)
    if project.linked:
        raise EsharpError(f"-c links nothing, so it has no use for {project.linked[0]}")
    if not os.path.isdir(modules):
        raise EsharpError(f"there is no directory {modules} for the module files")
    ordered = project.sources.paths
    if output is not None and len(ordered) > 1:
        raise EsharpError("-c with -o takes one file")
    names = [os.fspath(output or f"{Path(each).stem}.o") for each in ordered]
    for name in names:
        if names.count(name) > 1:
            raise EsharpError(f"two of the files would both write {name}. Compile them one by one")
        check_output(name, project.inputs)
    pairs = zip(ordered, names, strict=True)
    return tuple(_compile(project, path, name, modules) for path, name in pairs)


def link_flags(*, is_shared: bool = False, march: str | None = None) -> list[str]:
    """What follows the objects on a link's command line. It is the same for every link."""
    return list(SYSTEM_LIBRARIES)


def _compile(project: Project, path: str, output: str, modules: str) -> CompiledObject:
    from esharp.build.separate import CompileJob, Request
    from esharp.build.units import mark_distributed, with_imports
    from esharp.parse import read_sources

    compiler, options = project.compiler, replace(project.options, unit="")
    folders = (".", os.path.dirname(path) or ".", *filter(None, options.include_dirs), modules)
    preprocess, dialect = project.originals.preprocess, project.sources.dialect
    alone = read_sources([path], options.include_dirs, preprocess, dialect)
    sources = with_imports(alone, folders)
    assert sources.imports is not None
    fingerprint = digest(
        (os.getcwd(), output, modules, sources.source, sources.imports.identity, options),
        (compiler.identity, project.device_compiler, our_digest(), is_debugging()),
    )
    if (known := sites_if_unchanged(output, fingerprint)) is not None:
        return CompiledObject(Path(output).absolute(), known, was_unchanged=True)

    common = (*flags.own_fortran_flags(compiler, options), "-fPIC", *flags.FORTRAN_DIALECT)
    if options.fp != "strict":  # callers in other files may pass one array twice
        common += flags.FOR_OVERLAP[Overlap.POSSIBLE]
    request = Request(
        compiler.path,
        sources,
        output,
        options,
        common,
        modules,
        folders,
        project.reading_of([path]),
        wants_sites=True,
    )
    own = [f"-D{each}" for each in options.defines if each]
    own += (f"-I{each}" for each in options.include_dirs if each)
    job = CompileJob(request, _Quietly(compiler, [*common, *own, "-J", modules], path, output))
    try:
        job.run()
    except NothingBuilds as failure:  # gfortran's own object stays
        if is_debugging():
            raise rejection(failure.tried, failure) from None
    if options.distribute:
        mark_distributed(output)
    translation = job.translation
    files = generated_files(translation) if translation else {}
    sites = translation.sites if translation else ()
    install_listings(output, files)
    listings = (listing_folder(output) / name for name in files)
    remember(output, fingerprint, [*job.published.paths, *listings], sites)
    return CompiledObject(Path(output).absolute(), sites, was_unchanged=False)
