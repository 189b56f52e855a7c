"""Compiles the user's modules and their wrappers into a shared library, in the cache."""

from __future__ import annotations

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from esharp.build.executables import fingerprint
from esharp.build.fallback import NothingBuilds, built
from esharp.build.project import Paths, Project, open_project
from esharp.errors import EsharpError
from esharp.ir.source import SourceError
from esharp.options import Options
from esharp.parse.deep_stack import with_deep_stack
from esharp.report import Translation
from esharp.toolchain import diagnostics, elf, flags
from esharp.toolchain.cache import cached_folder, digest
from esharp.toolchain.compiler import CommandFailed, Compiler, find_compiler
from esharp.toolchain.generated import rejection
from esharp.toolchain.linking import SYSTEM_LIBRARIES
from esharp.toolchain.objects import compile_object
from esharp.toolchain.originals import scratch_folder
from esharp.toolchain.parts import core_part
from esharp.toolchain.runtime import RUNTIME_SOURCES, compiled_runtime

if TYPE_CHECKING:
    from esharp.python.ufuncs.describe import Description

_WRAPPERS = "(blocks from Python)"  # the name of their file, in a profile
_SHARED = ("-shared", "-Wl,-z,defs")
_STOPS = "stops.c.o"
_WRAPPED = (
    *("stop_numeric", "stop_string", "error_stop_numeric", "error_stop_string", "exit_i4", "abort"),
    *("runtime_error", "runtime_error_at", "os_error_at"),
    *("st_read", "st_read_done", "st_write", "st_write_done"),
    *("st_open", "st_close", "st_inquire", "st_rewind", "st_backspace", "st_endfile", "st_flush"),
)


@dataclass(frozen=True)
class Built:
    name: str
    described: dict[str, Any]
    library: Path
    runtime: Path


def cached_library(paths: Paths, options: Options) -> Built:
    if options.target not in ("auto", "cpu"):
        raise EsharpError(f"load builds for the CPU, not for the target {options.target!r}")
    project = open_project(paths, replace(options, target="cpu", gpu_archs=(), distribute=False))
    _check_instructions(project.compiler)
    key = fingerprint(project)
    project = replace(project, options=replace(project.options, unit=key, entries=_WRAPPERS))
    with ThreadPoolExecutor(1) as pool:
        runtime = pool.submit(_cached_runtime, project.compiler)
        folder = cached_folder("libraries", key, lambda new: _build(project, new), keep=500)
    described = json.loads((folder / "library.json").read_bytes())
    return Built(project.name, described, folder / "library.so", runtime.result())


def _check_instructions(compiler: Compiler) -> None:
    """A library that finds this out for itself ends the process."""
    if compiler.cpu_flag.endswith("=native"):
        return
    extra = compiler.macros.keys() - find_compiler("native").macros.keys()
    if sets := sorted(name.strip("_") for name in extra if re.fullmatch(r"__[A-Z0-9_]+__", name)):
        raise EsharpError(f"{compiler.cpu_flag} needs what this CPU lacks: {', '.join(sets)}")


def _our_objects(compiler: Compiler) -> Path:
    return compiled_runtime(compiler, RUNTIME_SOURCES / "python")


def _cached_runtime(compiler: Compiler) -> Path:
    """The part that all loaded libraries share. They find it by its name, once it is open."""
    objects, core = _our_objects(compiler), core_part(compiler)

    def fill(folder: Path) -> None:
        (folder / "core.o").write_bytes(elf.with_all_exported(core.file.read_bytes()))
        inputs = sorted(each for each in objects.glob("*.o") if each.name != _STOPS)
        name = "-Wl,-soname=libesharp-calls.so"
        compiler.run(
            *_SHARED, name, *inputs, "core.o", *SYSTEM_LIBRARIES, "-o", "calls.so", cwd=folder
        )

    key = digest(objects.name, core.file.parent.name)
    return cached_folder("callers", key, fill, keep=16) / "calls.so"


def _build(project: Project, folder: Path) -> None:
    from esharp.python.ufuncs.describe import Description
    from esharp.python.ufuncs.exports import Exports, extended

    project.check_syntax()
    exports = with_deep_stack(lambda: Exports(project.sources))
    description = with_deep_stack(lambda: Description(exports))
    project = replace(project, sources=exports.sources)
    _refuse_invalid_wrappers(project, description)

    lines: list[str] = []
    by_last_statement = {}
    for wrapper, entry in description.wrappers:
        if "reason" not in entry:
            lines += wrapper.lines
            by_last_statement[len(lines) - 1] = entry
            entry |= {"tier": "serial", "notes": []}
    project = replace(project, sources=extended(project.sources, _WRAPPERS, lines))
    compiler, options = project.compiler, project.options
    with scratch_folder() as scratch:
        fortran = [*flags.own_fortran_flags(compiler, options), *_fortran_flags(project)]
        fortran.append(f"-fdebug-prefix-map={scratch}={os.getcwd()}")
        whole = scratch / "whole.o"

        def build(translation: Translation) -> None:
            compile_object(compiler, translation, options, fortran, whole, is_pic=True, cwd=scratch)

        try:
            translation = built(project.translate, build)
        except NothingBuilds as failure:
            raise rejection(failure.tried, failure) from None
        for site in translation.sites:
            if site.file == _WRAPPERS and site.line in by_last_statement:
                notes = list(map(asdict, site.reasons))
                by_last_statement[site.line] |= {"tier": site.cpu, "notes": notes}
        description.refuse_unsafe_tiers()
        _link(project, whole, folder / "library.so")
    (folder / "library.json").write_text(json.dumps(description.json))


def _fortran_flags(project: Project) -> list[str]:
    search = (f"-I{each}" for each in project.module_folders)
    return [*flags.PLAIN_MESSAGES, "-fallow-argument-mismatch", *search]


def _refuse_invalid_wrappers(project: Project, description: Description) -> None:
    """gfortran knows best what cannot be done from outside, as setting a PROTECTED variable."""
    text, entries = project.sources.source.text, {}
    for wrapper, entry in description.wrappers:
        entries[wrapper.name] = entry
        text += "\n".join([f'# 1 "{wrapper.name}" 1', *wrapper.lines, ""])
    with scratch_folder() as scratch:
        (scratch / "all.f90").write_bytes(text.encode("latin-1"))
        only_check = [*flags.FORTRAN_DIALECT, "-fsyntax-only", "-fmax-errors=0"]
        try:
            project.compiler.run(*_fortran_flags(project), *only_check, "all.f90", cwd=scratch)
        except CommandFailed as failure:
            for place, cause in diagnostics.placed_errors(failure.messages, {}):
                entries.get(place.file, {}).setdefault("reason", f"gfortran says: {cause}")


def _link(project: Project, whole: Path, library: Path) -> None:
    compiler = project.compiler
    wrapped = ["es_allocate", *(f"_gfortran_{name}" for name in _WRAPPED)]
    inputs = [str(whole), str(_our_objects(compiler) / _STOPS)]
    for path in map(os.path.abspath, project.linked):
        inputs += [path, "-Xlinker", f"-rpath={os.path.dirname(path)}"]
    inputs += [str(_cached_runtime(compiler)), *SYSTEM_LIBRARIES]
    try:
        compiler.run(*_SHARED, *(f"-Wl,--wrap={x}" for x in wrapped), *inputs, "-o", library)
    except CommandFailed as failure:
        raise SourceError(diagnostics.link_error(failure.messages)) from None
