"""One source file to one object, with summaries for the files that use its modules.

gfortran first reads the user's own text, so its messages and its module files are there whatever
happens next. If the file has sites, it is translated, and an object with kernels takes the place
of gfortran's own.
The translator is slow to load, so each part of it is imported only once the file needs it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from esharp.build import units
from esharp.build.gfortran import Gfortran
from esharp.build.recipes import Reading, Recipe, new_recipe, with_recipe
from esharp.options import Options
from esharp.parse import Sources, analyse
from esharp.parse.deep_stack import with_deep_stack
from esharp.parse.summaries.contents import Summary
from esharp.parse.summaries.published import Published, write_whole
from esharp.records import frozen
from esharp.report import Links, Remark
from esharp.toolchain import elf
from esharp.toolchain.binding_tables import binding_tables
from esharp.toolchain.compiler import open_compiler
from esharp.toolchain.linking import as_distributed
from esharp.toolchain.remarks import with_remarks
from esharp.toolchain.rounding import imports_a_namesake, may_round, with_own_rounding

if TYPE_CHECKING:
    from esharp.build.fallback import Rejections
    from esharp.ir.entities import Program
    from esharp.report import Translation

_KEEPS_NO_VALUE = re.compile(r"use\b[^=]*|(?:write\s*\(|print\b|call\b).*", re.DOTALL)


@frozen
class Request:
    compiler: str
    sources: Sources
    output: str
    options: Options
    flags: tuple[str, ...]  # for the host; none of them names a file to write
    module_folder: str  # where gfortran writes module files
    search_folders: tuple[str, ...]  # where it looks for them, in its order
    reading: Reading
    has_lto: bool = False
    may_have_users: bool = True  # other files, of its modules
    hides_intrinsics: bool = False  # by -std, which the host cannot have
    wants_sites: bool = False  # even if none of them can be parallel
    user_command: tuple[str, ...] = ()  # gfortran's options, and then the file's name


class CompileJob:
    def __init__(self, request: Request, gfortran: Gfortran) -> None:
        self._request, self._gfortran = request, gfortran
        self.published = Published(request.sources, request.module_folder)
        self.translation: Translation | None = None
        self._remarks: Sequence[Remark] = ()  # if the file is not translated

    @cached_property
    def _sources(self) -> Sources:
        sources = self._request.sources
        return (
            sources
            if sources.imports
            else units.with_imports(sources, self._request.search_folders)
        )

    @cached_property
    def _has_code(self) -> bool:
        """A file of mere declarations, as many are, is spared the rest of the front end."""
        return any(each.has_code for each in self._sources.units)

    def _may_get_kernels(self) -> bool:
        request = self._request
        if _may_keep_options(request.sources):
            return False  # a module file would tell of -fsyntax-only
        if request.sources.has_directives:
            return False  # -fsyntax-only does not check them all
        is_serial = request.sources.dialect.serial_flag or request.options.target == "serial"
        return not is_serial and self._has_code

    def run(self) -> None:
        """If it raises, `Gfortran.compile` makes sure of a right object and module files."""
        request, gfortran = self._request, self._gfortran
        if not (self._may_get_kernels() and gfortran.check()):
            gfortran.compile()
        self.published.withdraw()
        serial_flag = gfortran.serial_flag()
        if serial_flag:
            gfortran.compile()
        if (serial_flag or request.sources.dialect.serial_flag) and not request.wants_sites:
            return
        sources = self._sources.with_serial_flag(serial_flag)
        # serial.f90 has no accessors, which a marker would promise.
        is_serial = request.options.target == "serial"
        summaries = [] if is_serial else self.published.summaries(sources)
        markers = _markers(summaries)
        # Under LTO the linker would ignore a symbol that we add to gfortran's object.
        must_rebuild = is_serial or (bool(markers) and request.has_lto)
        # Without a command of the user's, gfortran's object would tell of flags that are ours.
        must_rebuild |= (
            not request.user_command and "compiler_options" in sources.source.text.lower()
        )
        try:
            must_rebuild |= self._options.has_places and _passes_arrays_on(sources)
            # A call of gfortran's own code would bring all shared data to rank 0.
            must_rebuild |= self._options.distribute and self._has_code
            program = None
            if must_rebuild or self._has_code:
                program = with_deep_stack(lambda: self._worth_translating(sources, must_rebuild))
            self.translation = self._translate(program, sources, {}) if program else None
            if sources.dialect.serial_flag:
                return
            if program and self.translation and (self.translation.changes_code or must_rebuild):
                self._rebuild(program, sources, summaries)
            else:
                gfortran.compile()
                self._speed_up_rounding()
                self._put_in_place(Path(request.output), sources, summaries)
        except Exception:
            gfortran.compile()  # now, since gfortran writes module files with no stamp
            # Its users may still learn the types and constants of a module that has no bodies.
            if not markers and not sources.dialect.serial_flag:
                self.published.write(summaries)
            raise
        self.published.write(summaries)

    def _worth_translating(self, sources: Sources, always: bool) -> Program | None:
        from esharp.analysis.effects import CallGraph
        from esharp.elemental.serial_loops import has_hopeful_site
        from esharp.elemental.sites import find_sites
        from esharp.ir.statement_walk import procedure_scopes
        from esharp.passes.across_files import exported_variables
        from esharp.passes.remarks import remarks_without_plans

        program, options = analyse(sources), self._request.options
        found = find_sites(program, options)
        replaced = {each.name for each in options.kernels}
        always |= bool(replaced) and any(x.name in replaced for x in procedure_scopes(program))
        if always or (found.roots and self._request.wants_sites):
            return program
        graph = CallGraph()
        has_work = has_hopeful_site(program, found, graph) or exported_variables(program, graph)
        if not has_work:
            self._remarks = remarks_without_plans(program, found, graph)
        return program if has_work else None

    def _translate(self, program: Program, sources: Sources, rejected: Rejections) -> Translation:
        compiler = self._request.compiler
        return units.translate(compiler, program, sources.dialect, self._options, rejected)

    @cached_property
    def _options(self) -> Options:
        return units.unit_options(self._asked, self._sources)

    @cached_property
    def _asked(self) -> Options:
        """The user's options, and the order of bindings in the module files that gfortran wrote."""
        tables = binding_tables(self.published.paths) if self._request.may_have_users else ""
        return replace(self._request.options, binding_tables=tables)

    def _rebuild(self, program: Program, sources: Sources, summaries: Sequence[Summary]) -> None:
        from esharp.build.fallback import NothingBuilds, built
        from esharp.toolchain.objects import compile_object

        request, gfortran, whole = self._request, self._gfortran, self.translation
        assert sources.imports is not None
        flags = units.without_saving(request.flags, program)
        # A site may name a module that the user's own text reaches only through another.
        indirect = (each.folder for each in sources.imports.found.values())
        search = [f"-I{each}" for each in dict.fromkeys([*request.search_folders, *indirect])]

        def translate(rejected: Rejections) -> Translation:
            return whole if whole and not rejected else self._translate(program, sources, rejected)

        def build(translation: Translation) -> None:
            compile_object(
                open_compiler(request.compiler, request.options.march),
                translation,
                self._options,
                [*search, *flags, *gfortran.host_warnings, "-J", scratch],
                ours,
                c_flags=["-fPIC"],  # so that a marker that is missing has the address 0
                # The optimiser may have the same to say of the user's text.
                on_warning=gfortran.compile if gfortran.status is None else None,
                user_command=request.user_command,
            )

        with TemporaryDirectory(prefix="esharp-") as scratch:
            ours = Path(scratch, "built.o")
            try:
                self.translation = built(translate, build)
            except NothingBuilds as failure:
                self.translation = failure.held_back
                raise
            if gfortran.status is None:
                gfortran.give_warnings()
            if request.hides_intrinsics and gfortran.status is not None:
                called = units.called_externals(Path(request.output).read_bytes(), flags)
                units.check_calls(called, ours.read_bytes())
            self._put_in_place(ours, sources, summaries)
        gfortran.is_replaced = True

    def _speed_up_rounding(self) -> None:
        """In gfortran's own object. Under LTO the link would compile the code again."""
        request = self._request
        if request.has_lto or imports_a_namesake(self._sources):
            return
        if may_round(request.sources.source.text, request.flags):
            compiler = open_compiler(request.compiler, request.options.march)
            if content := with_own_rounding(compiler, Path(request.output)):
                write_whole(os.path.realpath(request.output), content)

    def _put_in_place(self, built: Path, sources: Sources, summaries: Sequence[Summary]) -> None:
        """With its markers, and with its recipe if a link could have a use for that."""
        request, markers = self._request, _markers(summaries)
        content = units.with_markers(request.compiler, built, markers)
        is_gfortrans = built == Path(request.output)
        remarks = self.translation.remarks if self.translation else self._remarks
        if is_gfortrans:
            content = with_remarks(content, remarks)
        if request.options.distribute:  # now, since the recipe seals the object
            content = as_distributed(content)
        if recipe := self._recipe(sources, summaries, content):
            content = with_recipe(content, recipe)
        if markers or recipe or remarks or not is_gfortrans:
            write_whole(os.path.realpath(request.output), content)

    def _recipe(
        self, sources: Sources, summaries: Sequence[Summary], content: bytes
    ) -> Recipe | None:
        request, links = self._request, self.translation.links if self.translation else Links()
        if request.options.target == "serial" or not elf.is_elf(content):
            return None
        recipe = new_recipe(
            sources, request.reading, request.search_folders, request.compiler, request.flags
        )
        if not (summaries or recipe.has_bodies or links.awaited):
            return None
        options = self._options if self.translation else self._asked
        calls = units.called_externals(content, request.flags) if request.hides_intrinsics else ()
        tells_options = "compiler_options" in sources.source.text.lower()
        return replace(
            recipe.of_translation(options, links),
            user_command=request.user_command if tells_options else request.user_command[-1:],
            modules=tuple((each.module, each.digest) for each in summaries),
            markers=tuple(_markers(summaries)),
            calls=tuple(calls),
        )


def _markers(summaries: Sequence[Summary]) -> list[str]:
    return [each.marker for each in summaries if each.has_bodies]


def _may_keep_options(sources: Sources) -> bool:
    """Whether a constant may hold `compiler_options()`. Most programs only print them."""
    texts = (each.text.lower() for each in sources.statements)
    return any("compiler_options" in x and not _KEEPS_NO_VALUE.fullmatch(x.strip()) for x in texts)


def _passes_arrays_on(sources: Sources) -> bool:
    """Whether a file with no site may still have a say in where data lies: see docs/gpu.md."""
    text = " ".join(each.text for each in sources.statements).lower()
    may_trust = bool(sources.imports and sources.imports.summaries)
    return re.search(r"call\b" if may_trust else r"call\s*mpi_", text) is not None
