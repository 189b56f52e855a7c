"""What an object tells the link: which bodies its file has or waits for, and how it was compiled.

A recipe is one line of JSON. It holds no source, only the path and a digest of it. Since it tells
of folders and flags, it lies in a section that every linker drops. Another section has the object's
tag, which is a mere hash. A linker joins those, so its output lists the tags of just the objects
that it took, whether they came from the command line or from an archive.

A recipe is sealed with a hash of the whole object. Once a tool such as `ld -r` or `objcopy` has
changed that, it is no longer what its source gives, and the recipe counts for nothing.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, field, replace
from functools import cached_property
from typing import Any

from esharp import __version__
from esharp.options import Dialect, KernelFile, Meaning, Options, SiteKey
from esharp.parse.sources import Sources, module_defined_by, module_needed_by
from esharp.parse.summaries.bodies import link_names
from esharp.records import frozen
from esharp.report import Links
from esharp.toolchain import elf
from esharp.toolchain.archives import objects_holding
from esharp.toolchain.cache import digest
from esharp.toolchain.compiler import open_compiler
from esharp.toolchain.linking import TAGS, WAITS

_RECIPE = ".esharp.recipe"  # its section, in which the seal comes first
_NO_SEAL = b"0" * 64


@frozen
class Reading:
    """How to get the text of a file again."""

    include_dirs: tuple[str, ...]
    preprocessor: tuple[str, ...]  # its command, but for the file's name; empty if it did not run


@frozen
class Recipe:
    folder: str  # where it was compiled. The other paths may be relative to that
    paths: tuple[str, ...]
    reading: Reading
    dialect: Dialect
    search_folders: tuple[str, ...]  # for module files
    compiler: str
    flags: tuple[str, ...]  # for the host
    digest: str  # of its text, and of the modules that it used
    options: Options = field(default_factory=Options)
    machine: str = ""  # the compiler's identity, if the file was translated and waits
    user_command: tuple[str, ...] = ()
    modules: tuple[tuple[str, str], ...] = ()  # its own, each with the digest of its summary
    parents: tuple[str, ...] = ()  # of its submodules
    markers: tuple[str, ...] = ()
    accessors: tuple[str, ...] = ()  # those that it defines for other files
    calls: tuple[str, ...] = ()  # symbols that its object must go on calling: see `check_calls`
    has_bodies: tuple[str, ...] = ()  # the link names of those that it can lend
    awaits: tuple[str, ...] = ()  # and of those for want of which some sites are not parallel
    waiting: tuple[SiteKey, ...] = ()
    needs: tuple[tuple[str, ...], ...] = ()
    version: str = __version__

    @cached_property
    def line(self) -> bytes:
        return json.dumps(asdict(self), separators=(",", ":")).encode() + b"\n"

    def of_translation(self, options: Options, links: Links) -> Recipe:
        # So that the link builds for the same CPU, or not at all.
        march = options.march or os.environ.get("ESHARP_MARCH") or None
        options = replace(options, march=march, defines=())  # `reading` has those that matter
        machine = open_compiler(self.compiler, options.march).identity if links.awaited else ""
        own = replace(self, options=options, machine=machine, accessors=links.accessors)
        return replace(own, awaits=links.awaited, waiting=links.waiting, needs=links.needs)


class Stale(Exception):
    """A file, or a module that it used, is no longer what its object was compiled from."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(f"{recipe.paths[-1]} is gone, or is not as it was when it was compiled")
        self.recipe = recipe


def new_recipe(
    sources: Sources, reading: Reading, folders: Sequence[str], compiler: str, flags: Sequence[str]
) -> Recipe:
    headers = [each.header.source.text for each in sources.units if each.header]
    return Recipe(
        os.getcwd(),
        sources.paths,
        reading,
        sources.dialect,
        tuple(folders),
        compiler,
        tuple(flags),
        digest_of(sources),
        modules=tuple((each, "") for each in map(module_defined_by, headers) if each),
        parents=tuple(filter(None, map(module_needed_by, headers))),
        has_bodies=tuple(link_names(sources)),
    )


def digest_of(sources: Sources) -> str:
    return digest(sources.source.text, sources.imports and sources.imports.identity)


def with_recipe(content: bytes, recipe: Recipe) -> bytes:
    name = digest(_hash(content), recipe.digest).encode()
    tag, unsealed = name + (WAITS if recipe.awaits else b"\n"), _NO_SEAL + recipe.line
    content = elf.with_section(content, TAGS, tag, is_linked=True)
    content = elf.with_section(content, _RECIPE, unsealed, is_linked=False)
    return content.replace(unsealed, _hash(content) + recipe.line)


def recipes_in(path: str) -> Iterator[tuple[bytes, Recipe | None]]:
    """Each tag in an object or an archive, with its recipe if that can be trusted."""
    for content in filter(elf.is_object, objects_holding(TAGS.encode(), path)):
        sealed = elf.read_section(content, _RECIPE)
        seal, line = sealed[: len(_NO_SEAL)], sealed[len(_NO_SEAL) :]
        is_intact = bool(line) and seal == _hash(content.replace(sealed, _NO_SEAL + line))
        for tag in elf.read_section(content, TAGS).splitlines(keepends=True):
            yield tag, _read_recipe(line) if is_intact else None


def _hash(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _read_recipe(line: bytes) -> Recipe | None:
    """None if it is from another version of esharp."""
    try:
        fields = _with_tuples(json.loads(line))
        dialect = fields["dialect"] | {"meaning": Meaning(**fields["dialect"]["meaning"])}
        kernels = tuple(KernelFile(*each) for each in fields["options"]["kernels"])
        fields["options"]["kernels"] = kernels
        fields |= {"reading": Reading(**fields["reading"]), "options": Options(**fields["options"])}
        recipe = Recipe(**fields | {"dialect": Dialect(**dialect)})
    except (ValueError, LookupError, TypeError):
        return None
    return recipe if recipe.version == __version__ and recipe.line == line else None


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(each) for key, each in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
