"""`esharp compile`, and the cached build behind `esharp run`."""

from __future__ import annotations

import os
from pathlib import Path

from esharp.driver.outputs import check_output, install_output
from esharp.driver.project import DEFAULT_OPTIONS, Paths, Project, open_project
from esharp.options import Options
from esharp.report import SiteReport
from esharp.toolchain.cache import cached_folder, digest, digest_files
from esharp.toolchain.device import image_files, images_of
from esharp.toolchain.generated import generated_files
from esharp.toolchain.nvrtc import nvrtc_version
from esharp.toolchain.originals import scratch_folder

_PACKAGE = Path(__file__).parent.parent
_OUR_SUFFIXES = (".py", ".c", ".h", ".cuh", ".f90")


def compile_program(
    paths: Paths, output: str | os.PathLike[str] | None = None, options: Options = DEFAULT_OPTIONS
) -> tuple[Path, tuple[SiteReport, ...]]:
    """Writes the executable and OUT.esharp/, and returns the executable's path and the sites.

    With no `output`, it goes in the current folder, named after the main program's file.
    """
    project = open_project(paths, options)
    name = project.name if output is None else os.fspath(output)
    check_output(name, project.inputs)
    with scratch_folder() as scratch:
        translation = project.build(scratch / "program")
        files = generated_files(translation)
        if translation.device:
            files |= image_files(images_of(translation.device, project.options))
        install_output(name, (scratch / "program").read_bytes(), files)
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
    our_code = (file for file in _PACKAGE.rglob("*") if file.suffix in _OUR_SUFFIXES)
    library_modules = (
        file for folder in project.search_folders for file in Path(folder).glob("*.mod")
    )
    return digest(
        project.name,
        project.sources.source,  # with its includes, and preprocessed
        project.options,
        project.compiler.identity,
        nvrtc_version() if project.options.target == "cuda" else None,
        digest_files(our_code),
        digest_files(filter(Path.is_file, library_modules)),
    )
