"""Links again, with better objects for the files whose sites wait for a body in another file.

The first link is the plain one, and tells by its recipes which objects the program has. A waiting
file is then translated again, with the bodies that those objects were compiled from. If a site
gains by that, the file gets a new object, which stays in the cache. The user's own objects never
change, and a new one is used only beside the very objects whose bodies it holds. So no body can be
stale, and the order in which the files were compiled does not matter.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from esharp.build.recipes import Recipe, Stale, read_recipe
from esharp.build.unchanged import our_digest
from esharp.errors import EsharpError, is_debugging
from esharp.report import SiteReport, site_from_json
from esharp.toolchain.cache import cached_folder, digest
from esharp.toolchain.compiler import open_compiler
from esharp.toolchain.linking import holds, take_recipes

if TYPE_CHECKING:
    from esharp.build.retranslation import Retranslator

_KEPT = 4000  # cache entries; a waiting file has two or three
_NAMES_SYMBOLS = re.compile(r"-f.*(?:underscor|f2c).*")

# The words of one argument of a link, and the object or archive that they name, if any.
Argument = tuple[Sequence[str], str | None]


@dataclass(frozen=True)
class Outcome:
    """What became of a waiting file."""

    recipe: Recipe
    sites: tuple[SiteReport, ...] = ()
    problem: str = ""  # why it stays as it was compiled


def relink(
    compiler: str,
    output: str,
    lines: Sequence[bytes],
    arguments: Sequence[Argument],
    link: Callable[[Sequence[str]], bool],
    *,
    is_shared: bool = False,
) -> list[Outcome]:
    """`lines` are the recipes of the first link. `link` remakes `output`, and tells if it did."""
    recipes = [each for each in map(read_recipe, dict.fromkeys(lines)) if each]
    program = _Program([x for x in recipes if _is_same_file(x.compiler, compiler)], is_shared)
    outcomes = [each for each in map(program.improve, program.recipes) if each]
    if not (objects := {recipe.line: path for recipe, path in program.objects.items()}):
        return outcomes
    # The linker must take the same objects as before, but for those that we replace.
    is_linked = link(list(_with_objects(arguments, objects)))
    if is_linked and set(take_recipes(output)) == set(lines) - objects.keys():
        return outcomes
    if not link([word for words, _ in arguments for word in words]):
        raise EsharpError(f"cannot link {output} a second time")
    take_recipes(output)
    problem = "its object cannot be replaced in this link"
    return [Outcome(x.recipe, problem=problem) if x.recipe.line in objects else x for x in outcomes]


def _is_same_file(first: str, second: str) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)


def _with_objects(arguments: Iterable[Argument], objects: Mapping[bytes, Path]) -> Iterator[str]:
    """A new object goes just ahead of the archive that has the old, which is then not needed."""
    left = dict(objects)
    for words, path in arguments:
        is_archive, files = _members(path) if path and left else (False, [])
        held = [line for line in left if any(holds(each, line) for each in files)]
        yield from (str(left.pop(line)) for line in held)
        if is_archive or not held:
            yield from words


def _members(path: str) -> tuple[bool, list[str]]:
    """Whether it is an archive, and the files that hold its objects. A thin one only names them."""
    with open(path, "rb") as file:
        magic = file.read(8)
        if magic != b"!<thin>\n":
            return magic == b"!<arch>\n", [path]
        names = re.findall(rb"^([^\0\n]+)/$", file.read(), re.MULTILINE)
    return True, [os.path.join(os.path.dirname(path), os.fsdecode(each)) for each in names]


class _Program:
    def __init__(self, recipes: Sequence[Recipe], is_shared: bool) -> None:
        self.recipes = recipes
        self.objects: dict[Recipe, Path] = {}
        self._lenders: dict[Recipe, tuple[Recipe, ...]] = {}  # of each that has a new object
        self._asked: dict[Recipe, frozenset[str]] = {}  # the accessors that others need of it
        self._homes = {name: each for each in recipes for name, _ in each.modules}
        self._with_body: dict[str, list[Recipe]] = {}
        for recipe in recipes:
            # A program may override an external procedure of a shared library.
            for name in (x for x in recipe.has_bodies if "%" in x or not is_shared):
                self._with_body.setdefault(name, []).append(recipe)

    def improve(self, recipe: Recipe) -> Outcome | None:
        """None if this link has no body that it waits for."""
        stale: dict[Recipe, str] = {}
        while True:
            try:
                if lenders := self._reach(recipe, stale):
                    return self._translate(recipe, lenders)
                return Outcome(recipe, problem=next(iter(stale.values()))) if stale else None
            except Stale as problem:
                if problem.recipe == recipe or problem.recipe in stale:
                    return Outcome(recipe, problem=str(problem))
                stale[problem.recipe] = str(problem)
            except (EsharpError, OSError) as problem:
                return Outcome(recipe, problem=str(problem).partition("\n")[0])
            except Exception as problem:
                if is_debugging():
                    raise
                why = f"esharp failed on it ({problem!r:.200}); please report this"
                return Outcome(recipe, problem=why)

    def _reach(self, recipe: Recipe, stale: Collection[Recipe]) -> tuple[Recipe, ...]:
        """The files that have the bodies. One body may call another, in yet another file."""
        lenders: tuple[Recipe, ...] = ()
        names: Iterable[str] = recipe.awaits
        while True:
            found = [each for name in names for each in self._lending(name)]
            for each in found:  # grows as we go
                # A submodule sees its ancestors' private variables, which only they can export.
                found += {self._homes[x] for x in each.parents if x in self._homes} - {*found}
            new = {each for each in found if _may_lend(each, recipe)} - {recipe, *lenders, *stale}
            if not new:
                return lenders
            lenders = tuple(sorted({*lenders, *new}, key=lambda each: each.line))
            names = self._awaited(recipe, lenders)

    def _lending(self, name: str) -> list[Recipe]:
        """Several submodules may have helpers of one name, but an external must have one body."""
        found = self._with_body.get(name, [])
        return found if "%" in name or len(found) == 1 else []

    def _translate(self, recipe: Recipe, lenders: tuple[Recipe, ...]) -> Outcome:
        """Nothing is kept of it unless all the files that must export a variable can."""
        built, result = self._built(recipe, lenders, self._asked.get(recipe, ()))
        if built.exists():
            objects, asked = {recipe: built}, dict(self._asked)
            for module, accessor in result["views"]:
                if accessor not in (home := self._homes[module]).accessors:
                    asked[home] = asked.get(home, frozenset()) | {accessor}
            for home in (each for each in asked if asked[each] != self._asked.get(each)):
                objects[home] = self._built(home, self._lenders.get(home, ()), asked[home])[0]
            self.objects |= objects
            self._asked, self._lenders[recipe] = asked, lenders
        return Outcome(recipe, tuple(map(site_from_json, result["sites"])))

    def _awaited(self, recipe: Recipe, lenders: tuple[Recipe, ...]) -> Any:
        def work(_: Path) -> object:
            return self._translator.list_awaited(recipe, lenders)

        return self._cached([recipe, *lenders], "awaited", work)[1]

    def _built(
        self, recipe: Recipe, lenders: tuple[Recipe, ...], asked: Iterable[str]
    ) -> tuple[Path, Any]:
        accessors = tuple(sorted(asked))

        def work(folder: Path) -> object:
            return self._translator.build(recipe, lenders, accessors, folder / "object.o")

        folder, result = self._cached([recipe, *lenders], accessors, work)
        return folder / "object.o", result

    def _cached(
        self, recipes: Sequence[Recipe], task: object, work: Callable[[Path], object]
    ) -> tuple[Path, Any]:
        """The folder in which `work` on the first of the recipes leaves files, and its result."""

        def fill(folder: Path) -> None:
            (folder / "result.json").write_text(json.dumps(work(folder)))

        machine = open_compiler(recipes[0].compiler, recipes[0].options.march).identity
        if recipes[0].machine not in ("", machine):
            raise EsharpError("the compiler or the CPU is not the one that it was compiled with")
        key = digest(task, [each.line for each in recipes], machine, self._esharp)
        folder = cached_folder("relinked", key, fill, keep=_KEPT)
        return folder, json.loads((folder / "result.json").read_text())

    @cached_property
    def _translator(self) -> Retranslator:
        from esharp.build.retranslation import Retranslator  # it is slow to load

        return Retranslator()

    @cached_property
    def _esharp(self) -> object:
        return our_digest(), is_debugging()


def _may_lend(lender: Recipe, waiting: Recipe) -> bool:
    """Whether the lender's statements and names mean the same under the other's flags."""
    ours, theirs = (list(filter(_NAMES_SYMBOLS.fullmatch, x.flags)) for x in (lender, waiting))
    # A file that depends on each rounding is often compiled apart for that very reason.
    loses_rounding = lender.options.fp == "strict" and waiting.options.fp != "strict"
    is_alike = ours == theirs and lender.dialect.meaning == waiting.dialect.meaning
    return is_alike and not loses_rounding
