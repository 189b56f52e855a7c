"""`esharp compile`, and the cached build behind `esharp run`."""

from __future__ import annotations

import os
from pathlib import Path

from esharp.build.outputs import check_output, install_output, listing_folder
from esharp.build.project import DEFAULT_OPTIONS, Paths, Project, open_project
from esharp.build.unchanged import our_digest, remember, sites_if_unchanged
from esharp.errors import is_debugging
from esharp.options import Options
from esharp.report import SiteReport
from esharp.toolchain.cache import cached_folder, digest, digest_files
from esharp.toolchain.device import image_files, images_of
from esharp.toolchain.generated import generated_files
from esharp.toolchain.mpi import find_mpi
from esharp.toolchain.originals import scratch_folder


def compile_program(
    paths: Paths, output: str | os.PathLike[str] | None = None, options: Options = DEFAULT_OPTIONS
) -> tuple[Path, tuple[SiteReport, ...]]:
    """Writes the executable and OUT.esharp/, and returns the executable's path and the sites.

    With no `output`, it goes in the current folder, named after the main program's file.
    """
    project = open_project(paths, options)
    name = project.name if output is None else os.fspath(output)
    check_output(name, project.inputs)
    current = digest(fingerprint(project), os.path.abspath(name))
    # Extra flags may name a library, which we do not watch.
    known = None if project.compiler.extra_flags else sites_if_unchanged(name, current)
    if known is not None and os.access(name, os.X_OK):
        return Path(name).absolute(), known
    with scratch_folder() as scratch:
        translation = project.build(scratch / "program")
        files = generated_files(translation)
        if translation.device:
            files |= image_files(images_of(translation.device, project.options))
        install_output(name, (scratch / "program").read_bytes(), files)
    remember(name, current, (listing_folder(name) / each for each in files), translation.sites)
    return Path(name).absolute(), translation.sites


def cached_executable(paths: Paths, options: Options = DEFAULT_OPTIONS) -> Path:
    """An executable in the cache, built only if something that it depends on has changed."""
    project = open_project(paths, options)
    name = project.name
    entry = cached_folder(
        "programs", fingerprint(project), lambda folder: project.build(folder / name), keep=500
    )
    return entry / name


def fingerprint(project: Project) -> str:
    imports = project.sources.imports
    return digest(
        project.name,
        project.sources.source,  # with its includes, and preprocessed
        imports and imports.identity,
        [(os.path.abspath(each), digest_files([Path(each)])) for each in project.linked],
        project.options,
        project.compiler.identity,
        project.device_compiler,
        project.distributes and find_mpi(project.compiler).identity,
        our_digest(),
        is_debugging(),  # a build that fell back must not hide its fault then
    )
