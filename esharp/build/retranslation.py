"""Translates a file again from its recipe, with the bodies of other files in view.

Each file is read from where it was compiled. It is used only if its text, and every module that it
uses, is still what its object was made from.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import chdir
from dataclasses import asdict, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from esharp.analysis.effects import CallGraph
from esharp.build import units
from esharp.build.fallback import built
from esharp.build.recipes import Recipe, Stale, digest_of
from esharp.elemental.serial_loops import needed_bodies
from esharp.elemental.sites import find_sites
from esharp.errors import EsharpError
from esharp.ir.entities import Program
from esharp.ir.sites import all_sites
from esharp.ir.source import SourceError
from esharp.options import Options
from esharp.parse import Sources, analyse, read_sources
from esharp.parse.deep_stack import with_deep_stack
from esharp.parse.intrinsic_names import is_intrinsic
from esharp.parse.summaries.bodies import with_bodies
from esharp.parse.summaries.imports import Found, find_module_file
from esharp.parse.summaries.module_files import module_file_name
from esharp.passes.across_files import unseen_bodies
from esharp.report import Translation
from esharp.toolchain.compiler import CommandFailed, open_compiler, run_command
from esharp.toolchain.objects import compile_object
from esharp.toolchain.originals import scratch_folder

Lenders = tuple[Recipe, ...]
Awaited = tuple[list[str], list[tuple[str, ...]]]


class Retranslator:
    """It serves one link, during which it takes the files that it has read not to change."""

    def __init__(self) -> None:
        self._read = cache(_read)
        self._parsed = lru_cache(maxsize=1)(self._parse)

    def list_awaited(self, recipe: Recipe, lenders: Lenders) -> Awaited:
        """The link names of the bodies that its waiting sites still lack, and what each needs."""
        program = self._parsed(recipe, lenders)[1]

        def listed() -> Awaited:
            roots = find_sites(program, recipe.options).roots
            waiting = [each for each in all_sites(roots) if each.key in recipe.waiting]
            return unseen_bodies(waiting, CallGraph()), list(map(needed_bodies, waiting))

        return with_deep_stack(listed)

    def build(
        self, recipe: Recipe, lenders: Lenders, asked: tuple[str, ...], output: Path
    ) -> dict[str, Any]:
        """Makes the object only if a site gains, or if other files have `asked` for accessors."""
        sources, program = self._parsed(recipe, lenders)
        options = units.unit_options(replace(recipe.options, accessors=asked), sources)
        translate = partial(units.translate, recipe.compiler, program, sources.dialect, options)
        whole = translation = translate({})
        if asked or set(recipe.waiting) & set(whole.links.served):
            # A site may name a variable of a module that only a lent body uses.
            folders = [x for each in (recipe, *lenders) for x in self._module_folders(each)]
            search = [f"-I{each}" for each in dict.fromkeys([*recipe.search_folders, *folders])]
            flags = [*search, *units.without_saving(recipe.flags, program)]
            build = partial(_compile, recipe, options, flags, output)
            translation = built(lambda rejected: translate(rejected) if rejected else whole, build)
            inlined = {x for each in lenders for x in each.has_bodies if not is_intrinsic(x)}
            calls = [each for each in recipe.calls if each.rstrip("_") not in inlined]
            units.check_calls(calls, output.read_bytes())
            output.write_bytes(units.with_markers(recipe.compiler, output, recipe.markers))
        return {"sites": list(map(asdict, translation.sites)), "views": translation.links.views}

    def _module_folders(self, recipe: Recipe) -> list[str]:
        found = [each.folder for each in _found(self._read(recipe)).values()]
        return [str(Path(recipe.folder, each)) for each in (*found, *recipe.search_folders)]

    def _parse(self, recipe: Recipe, lenders: Lenders) -> tuple[Sources, Program]:
        _check_agreement({each: self._read(each) for each in (recipe, *lenders)})
        sources = with_bodies(self._read(recipe), list(map(self._read, lenders)))
        return sources, with_deep_stack(partial(analyse, sources))


def _compile(
    recipe: Recipe, options: Options, flags: Sequence[str], output: Path, translation: Translation
) -> None:
    with chdir(recipe.folder), scratch_folder() as scratch:
        compile_object(
            open_compiler(recipe.compiler, options.march),
            translation,
            options,
            [*flags, "-J", str(scratch)],
            output,
            c_flags=["-fPIC"],
            cwd=None if "." in recipe.search_folders else scratch,
            user_command=recipe.user_command,
        )


def _found(sources: Sources) -> dict[str, Found]:
    return sources.imports.found if sources.imports else {}


def _check_agreement(files: Mapping[Recipe, Sources]) -> None:
    """All must mean the same by the name of a module, though they searched other folders for it."""
    identities: dict[str, str] = {}
    for recipe, sources in files.items():
        found = _found(sources).items()
        # A module's .mod and .smod have one stamp.
        used = [(Path(name).stem if x.file.stamp else name, x.file.identity) for name, x in found]
        own = [(module.replace(":", "@"), stamp) for module, stamp in recipe.modules]
        if any(identities.setdefault(name, each) != each for name, each in (*used, *own)):
            raise Stale(recipe)


def _read(recipe: Recipe) -> Sources:
    def preprocess(path: str) -> bytes:
        return run_command([*recipe.reading.preprocessor, path], None)

    try:
        with chdir(recipe.folder):
            folders = recipe.reading.include_dirs
            alone = read_sources(recipe.paths, folders, preprocess, recipe.dialect)
            sources = units.with_imports(alone, recipe.search_folders)
            is_replaced = any(_is_replaced(*each, recipe) for each in recipe.modules)
    except (OSError, SourceError, CommandFailed, EsharpError):
        raise Stale(recipe) from None
    if is_replaced or digest_of(sources) != recipe.digest:
        raise Stale(recipe)
    return sources


def _is_replaced(module: str, stamp: str, recipe: Recipe) -> bool:
    """By another file's module of the same name, which the host would then use for its own."""
    found = find_module_file(module_file_name(module), recipe.search_folders)
    return bool(stamp and found and found.file.stamp != stamp)
