"""One source file to one object, with summaries for the files that use its modules.

gfortran first compiles the user's own text, so its messages, its module files and a right object
are there whatever happens next. An object with kernels then takes that one's place.
Where that seems likely, gfortran may only check the text, and make its object if that is needed.
The translator is slow to load, so each part of it is imported only once the file needs it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from esharp.errors import EsharpError
from esharp.options import Options
from esharp.parse import Sources, analyse
from esharp.parse.candidates import arrays_of, candidates, may_export_variables
from esharp.parse.deep_stack import with_deep_stack
from esharp.parse.files import is_fixed_form
from esharp.parse.summaries.contents import Summary
from esharp.parse.summaries.imports import find_imports
from esharp.parse.summaries.published import Published, write_whole
from esharp.toolchain.cache import digest
from esharp.toolchain.compiler import open_compiler, run_command
from esharp.toolchain.parts import join

if TYPE_CHECKING:
    from esharp.build.fallback import Rejections
    from esharp.ir.entities import Program
    from esharp.report import Translation

_DIRECTIVE = re.compile(r"^[ \t]*!\$omp\b[ \t]*(\w*)", re.I | re.M)


@dataclass(frozen=True)
class Job:
    compiler: str
    sources: Sources
    output: str
    options: Options
    flags: tuple[str, ...]  # for the host; none of them names a file to write
    module_folder: str  # where gfortran writes module files
    search_folders: tuple[str, ...]  # where it looks for them, in its order
    has_lto: bool = False
    hides_intrinsics: bool = False  # by -std, which the host cannot have
    wants_sites: bool = False  # even if none of them can be parallel
    user_command: tuple[str, ...] = ()  # gfortran's options, and then the file's name


def with_imports(sources: Sources, folders: Sequence[str]) -> Sources:
    imports = find_imports(sources.statements, folders, sources.dialect.real_kinds)
    return replace(sources, imports=imports)


class Improvement:
    """Make it before gfortran compiles the file, and `apply` it once that has succeeded."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.published = Published(job.sources, job.module_folder)
        self.translation: Translation | None = None
        self.is_rebuilt = False

    @cached_property
    def _sources(self) -> Sources:
        sources = self._job.sources
        return sources if sources.imports else with_imports(sources, self._job.search_folders)

    @cached_property
    def _arrays(self) -> tuple[set[str], set[str]]:
        assert self._sources.imports is not None
        return arrays_of(self._sources.units, self._sources.imports.arrays)

    @cached_property
    def may_have_sites(self) -> bool:
        return any(candidates(self._sources.units, self._arrays[0]))

    def apply(self, serial_flag: str = "", put_off: Callable[[], object] | None = None) -> None:
        """Whatever it raises, the object and the module files are right.

        With `put_off`, gfortran has only checked the file. That compiles it, the first time that it
        is called. The caller must call it too, unless the object `is_rebuilt`.
        """
        job = self._job
        self.published.withdraw()
        serial_flag = serial_flag or _openmp_objection(job.sources)
        if (serial_flag or job.sources.dialect.serial_flag) and not job.wants_sites:
            return
        sources, (_, shared) = self._sources.with_serial_flag(serial_flag), self._arrays
        # serial.f90 has no accessors, which a marker would promise.
        is_serial = job.options.target == "serial"
        summaries = [] if is_serial else self.published.summaries(sources, shared)
        markers = _markers(summaries)
        # Under LTO the linker would ignore a symbol that we add to gfortran's object.
        must_rebuild = is_serial or (bool(markers) and job.has_lto)
        # Without a command of the user's, gfortran's object would tell of flags that are ours.
        must_rebuild |= not job.user_command and "compiler_options" in sources.source.text.lower()
        try:
            must_rebuild |= _passes_arrays_on(sources) and self._options().target == "cuda"
            program = None
            if must_rebuild or self.may_have_sites or may_export_variables(sources.units):
                program = with_deep_stack(lambda: self._worth_translating(sources, must_rebuild))
            self.translation = self._translate(program, sources, {}) if program else None
            if sources.dialect.serial_flag:
                return
            if program and self.translation and (self.translation.changes_code or must_rebuild):
                self._rebuild(program, sources, markers, put_off)
            else:
                if put_off:
                    put_off()
                if markers:
                    self._mark(Path(job.output), markers)
        except Exception:
            if put_off:  # now, since gfortran writes module files with no stamp
                put_off()
            # Its users may still learn the types and constants of a module that has no bodies.
            if not markers and not sources.dialect.serial_flag:
                self.published.write(summaries)
            raise
        self.published.write(summaries)

    def _worth_translating(self, sources: Sources, always: bool) -> Program | None:
        from esharp.across_files import exported_variables
        from esharp.analysis.effects import CallGraph
        from esharp.elemental.sites import find_sites

        program, options = analyse(sources), self._job.options
        sites = find_sites(program, always_parallel=options.always_parallel)
        return program if always or sites or exported_variables(program, CallGraph()) else None

    def _translate(self, program: Program, sources: Sources, rejected: Rejections) -> Translation:
        from esharp.pipeline import translate_program
        from esharp.toolchain.device import accepted
        from esharp.toolchain.machine import probe_machine

        options = self._options()
        machine = probe_machine(open_compiler(self._job.compiler, options.march))
        machine = replace(machine, rejected_sites=rejected)
        translate = partial(translate_program, program, sources.dialect, options)
        return with_deep_stack(lambda: accepted(translate, machine, options))

    def _options(self) -> Options:
        from esharp.toolchain.gpus import with_settled_target

        sources = self._job.sources
        return replace(
            with_settled_target(self._job.options), unit=digest(sources.paths, sources.source.text)
        )

    def _rebuild(
        self,
        program: Program,
        sources: Sources,
        markers: list[str],
        put_off: Callable[[], object] | None,
    ) -> None:
        from esharp.build.fallback import NothingBuilds, built
        from esharp.toolchain.objects import compile_object

        job, whole = self._job, self.translation
        assert sources.imports is not None
        # A site may name a module that the user's own text reaches only through another.
        indirect = (each.folder for each in sources.imports.found.values())
        search = [f"-I{each}" for each in dict.fromkeys([*job.search_folders, *indirect])]

        def translate(rejected: Rejections) -> Translation:
            return whole if whole and not rejected else self._translate(program, sources, rejected)

        def build(translation: Translation) -> None:
            compile_object(
                open_compiler(job.compiler, job.options.march),
                translation,
                self._options(),
                [*search, *job.flags, "-J", scratch],
                ours,
                c_flags=["-fPIC"],  # so that a marker that is missing has the address 0
                on_warning=put_off,  # the optimiser may have the same to say of the user's text
                user_command=job.user_command,
            )

        with TemporaryDirectory(prefix="esharp-") as scratch:
            ours = Path(scratch, "built.o")
            try:
                self.translation = built(translate, build)
            except NothingBuilds as failure:
                self.translation = failure.held_back
                raise
            if job.hides_intrinsics:
                _check_calls(Path(job.output), ours)
            self._mark(ours, markers)
        self.is_rebuilt = True

    def _mark(self, built: Path, markers: list[str]) -> None:
        """Puts `built` in place, with these symbols."""
        with TemporaryDirectory(prefix="esharp-") as scratch:
            if markers:
                lines = [
                    f".globl {x}\n.type {x}, %object\n.size {x}, 1\n{x}: .byte 1" for x in markers
                ]
                stack = '.section .note.GNU-stack, "", %progbits'
                text, marked = Path(scratch, "markers.s"), Path(scratch, "marked.o")
                text.write_text("\n".join([".section .rodata", *lines, stack, ""]))
                run_command([self._job.compiler, "-c", text.name], Path(scratch))
                join(self._job.compiler, [built.absolute(), text.with_suffix(".o")], marked)
                built = marked
            write_whole(os.path.realpath(self._job.output), built.read_bytes())


def _markers(summaries: Sequence[Summary]) -> list[str]:
    return [each.marker for each in summaries if each.has_bodies]


def _openmp_objection(sources: Sources) -> str:
    """Directives are comments to us. Some of them change more than their own procedure."""
    dialect = sources.dialect
    directives = _DIRECTIVE.findall(sources.source.text) if dialect.has_openmp else []
    if "threadprivate" in map(str.lower, directives):
        return "-fopenmp with THREADPRIVATE"
    if directives and is_fixed_form(sources.paths[0], dialect):
        return "-fopenmp with directives in fixed form"
    return ""


def _check_calls(plain: Path, built: Path) -> None:
    """Under -std, a name such as `second` or `flush` is the user's, and not GNU's intrinsic."""
    from esharp.toolchain.elf import undefined_symbols

    wanted, given = (undefined_symbols(each.read_bytes()) for each in (plain, built))
    if lost := sorted(each for each in wanted - given if re.fullmatch(r"[a-z]\w*_", each)):
        raise EsharpError(f"without -std, gfortran takes {lost[0].rstrip('_')} for an intrinsic")


def _passes_arrays_on(sources: Sources) -> bool:
    """Whether a file with no site may still have a say in where data lies: see docs/gpu.md."""
    text = " ".join(each.text for each in sources.statements).lower()
    has_summaries = bool(sources.imports and sources.imports.summaries)
    return re.search(r"call\b" if has_summaries else r"call\s*mpi_", text) is not None
