"""Links again, with better objects for the files whose sites wait for a body in another file.

The first link is the plain one, and tells by its tags which objects the program has. A waiting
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

from esharp.build.recipes import Recipe, Stale, recipes_in
from esharp.build.unchanged import our_digest
from esharp.errors import EsharpError, is_debugging
from esharp.parse.intrinsic_names import is_intrinsic
from esharp.report import SiteReport, site_from_json
from esharp.toolchain.archives import is_archive
from esharp.toolchain.cache import cached_folder, digest
from esharp.toolchain.compiler import CommandFailed, open_compiler
from esharp.toolchain.linking import WAITS, take_tags

if TYPE_CHECKING:
    from esharp.build.retranslation import Retranslator

_KEPT = 4000  # cache entries; a waiting file has two or three
_NAMES_OR_LAYS_OUT = re.compile(r"-f.*(?:underscor|f2c|no-align-commons).*")

# The words of one argument of a link, and the object or archive that they name, if any.
Argument = tuple[Sequence[str], str | None]
_Held = Sequence[tuple[bytes, Recipe | None]]  # what `recipes_in` finds


@dataclass(frozen=True)
class Outcome:
    """What became of a waiting file."""

    recipe: Recipe
    sites: tuple[SiteReport, ...] = ()  # none if it stays as it was compiled
    problem: str = ""  # why it lacks a body that the link has


def relink(
    compiler: str,
    output: str,
    tags: Collection[bytes],
    arguments: Sequence[Argument],
    link: Callable[[Sequence[str]], bool],
    *,
    is_shared: bool = False,
    obstacle: str = "",
) -> list[Outcome]:
    """`tags` are those of the first link. `link` remakes `output`, and tells if it did.

    An `obstacle` is a reason why this link may lend no body.
    """
    if not any(each.endswith(WAITS) for each in tags):
        return []
    held = [list(recipes_in(path)) if path else [] for _, path in arguments]
    recipes = _trusted([each for pairs in held for each in pairs], tags, compiler)
    waiting = [each for each in recipes.values() if each.awaits]
    if obstacle:
        return [Outcome(each, problem=obstacle) for each in waiting]
    program = _Program(list(recipes.values()), is_shared)
    outcomes = program.improve_all(waiting)
    objects = {tag: program.objects[x] for tag, x in recipes.items() if x in program.objects}
    if not objects:
        return outcomes
    # The linker must take the same objects as before, but for those that we replace.
    is_linked = link(list(_with_objects(arguments, held, objects)))
    if is_linked and set(take_tags(output)) == set(tags) - objects.keys():
        return outcomes
    if not link([word for words, _ in arguments for word in words]):
        raise EsharpError(f"cannot link {output} a second time")
    take_tags(output)
    problem = "its object cannot be replaced in this link"
    return [Outcome(x.recipe, (), problem) if x.recipe in program.objects else x for x in outcomes]


def _trusted(held: _Held, tags: Iterable[bytes], compiler: str) -> dict[bytes, Recipe]:
    """Those of `tags`. If some copy of an object has been changed, that may be the one taken."""
    changed = {tag for tag, recipe in held if not recipe}
    known = {tag: recipe for tag, recipe in reversed(held) if recipe and tag not in changed}
    own = os.path.realpath(compiler)
    return {x: known[x] for x in tags if x in known and os.path.realpath(known[x].compiler) == own}


def _with_objects(
    arguments: Sequence[Argument], held: Sequence[_Held], objects: Mapping[bytes, Path]
) -> Iterator[str]:
    """A new object goes just ahead of the archive that has the old, which is then not needed."""
    left = dict(objects)
    for (words, path), pairs in zip(arguments, held, strict=True):
        new = [str(left.pop(tag)) for tag, _ in pairs if tag in left]
        yield from new
        if not new or (path and is_archive(path)):
            yield from words


class _Program:
    def __init__(self, recipes: Sequence[Recipe], is_shared: bool) -> None:
        self.objects: dict[Recipe, Path] = {}
        self._lenders: dict[Recipe, tuple[Recipe, ...]] = {}  # of each that has a new object
        self._asked: dict[Recipe, frozenset[str]] = {}  # the accessors that others need of it
        self._homes = {name: each for each in recipes for name, _ in each.modules}
        self._with_body: dict[str, list[Recipe]] = {}
        for recipe in recipes:
            # A program may override an external procedure of a shared library.
            for name in (x for x in recipe.has_bodies if "%" in x or not is_shared):
                self._with_body.setdefault(name, []).append(recipe)

    def improve_all(self, waiting: Sequence[Recipe]) -> list[Outcome]:
        """A file that must export variables is compiled for that once, when all have asked."""

        def borrowers(recipe: Recipe) -> int:
            return sum(not set(recipe.has_bodies).isdisjoint(each.awaits) for each in waiting)

        outcomes = {x: self._improve(x, exports_now=False) for x in sorted(waiting, key=borrowers)}
        try:
            self.objects |= self._exporting(self._asked)
        except Exception:  # go through them again, to tell which must do without
            self.objects, self._lenders, self._asked = {}, {}, {}
            outcomes = {each: self._improve(each, exports_now=True) for each in waiting}
        return [outcomes[each] for each in waiting]

    def _exporting(self, asked: Mapping[Recipe, frozenset[str]]) -> dict[Recipe, Path]:
        return {x: self._built(x, self._lenders.get(x, ()), names)[0] for x, names in asked.items()}

    def _improve(self, recipe: Recipe, *, exports_now: bool) -> Outcome:
        stale: dict[Recipe, str] = {}
        while True:
            try:
                lenders = self._reach(recipe, stale)
                sites = self._translate(recipe, lenders, exports_now) if lenders else ()
                return Outcome(recipe, sites, next(iter(stale.values()), ""))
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
        names, needs = recipe.awaits, recipe.needs
        while True:
            found = [each for name in names for each in self._lending(name)]
            lacking = [[name for name in each if not self._lending(name)] for each in needs]
            if (found or lenders) and lacking and all(lacking):  # as when each calls some C
                raise EsharpError(f"no object has the source of {lacking[0][0]}")
            for each in found:  # grows as we go
                # A submodule sees its ancestors' private variables, which only they can export.
                found += {self._homes[x] for x in each.parents if x in self._homes} - {*found}
            new = {each for each in found if _may_lend(each, recipe)} - {recipe, *lenders, *stale}
            if not new:
                return lenders
            lenders = tuple(sorted({*lenders, *new}, key=lambda each: each.line))
            names, needs = self._awaited(recipe, lenders)

    def _lending(self, name: str) -> list[Recipe]:
        """Several submodules may have helpers of one name, but an external must have one body."""
        found = self._with_body.get(name, [])
        return found if "%" in name or len(found) == 1 else []

    def _translate(
        self, recipe: Recipe, lenders: tuple[Recipe, ...], exports_now: bool
    ) -> tuple[SiteReport, ...]:
        """Nothing is kept of it unless all the files that must export a variable can."""
        built, result = self._built(recipe, lenders, self._asked.get(recipe, ()))
        if built.exists():
            objects, asked = {recipe: built}, dict(self._asked)
            for module, accessor in result["views"]:
                if accessor not in (home := self._homes[module]).accessors:
                    asked[home] = asked.get(home, frozenset()) | {accessor}
            if exports_now:
                more = {x: names for x, names in asked.items() if names != self._asked.get(x)}
                objects |= self._exporting(more)
            self.objects |= objects
            self._asked, self._lenders[recipe] = asked, lenders
        return tuple(map(site_from_json, result["sites"]))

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
            try:
                outcome = {"result": work(folder)}
            except CommandFailed as failure:  # after many builds, which no later link should repeat
                if is_debugging():
                    raise
                outcome = {"problem": f"the generated code does not build: {failure.first_line}"}
            (folder / "outcome.json").write_text(json.dumps(outcome))

        machine = open_compiler(recipes[0].compiler, recipes[0].options.march).identity
        if recipes[0].machine not in ("", machine):
            raise EsharpError("the compiler or the CPU is not the one that it was compiled with")
        key = digest(task, [each.line for each in recipes], machine, self._esharp)
        folder = cached_folder("relinked", key, fill, keep=_KEPT)
        outcome = json.loads((folder / "outcome.json").read_text())
        if "problem" in outcome:
            raise EsharpError(outcome["problem"])
        return folder, outcome["result"]

    @cached_property
    def _translator(self) -> Retranslator:
        from esharp.build.retranslation import Retranslator  # it is slow to load

        return Retranslator()

    @cached_property
    def _esharp(self) -> object:
        return our_digest(), is_debugging()


def _may_lend(lender: Recipe, waiting: Recipe) -> bool:
    """Whether the lender's statements and names mean the same under the other's flags."""
    ours, theirs = (list(filter(_NAMES_OR_LAYS_OUT.fullmatch, x.flags)) for x in (lender, waiting))
    # Under -std it may mean the user's own procedure by a name that we take for an intrinsic.
    hides_intrinsic = any(is_intrinsic(each.rstrip("_")) for each in lender.calls)
    # A file that depends on each rounding is often compiled apart for that very reason.
    loses_rounding = lender.options.fp == "strict" and waiting.options.fp != "strict"
    is_alike = ours == theirs and lender.dialect.meaning == waiting.dialect.meaning
    return is_alike and not loses_rounding and not hides_intrinsic
