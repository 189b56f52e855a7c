"""The bodies that no summary holds: of externals, of submodules, and of undeclared pure procedures.

No build system compiles such a file before its callers, and none should recompile them when it
changes. So these bodies come into view only at the link, where `build/relink.py` reads their files
again. They join a file's imports as summaries that leave nothing out.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from esharp.parse.outline import Unit
from esharp.parse.sources import Sources, module_defined_by
from esharp.parse.summaries.contents import Summary, whole_summaries
from esharp.parse.summaries.imports import Imports, needed_file_names

_WEAK = re.compile(r"gcc\$\s*attributes\b.*\bweak\b", re.I)


def link_names(sources: Sources) -> list[str]:
    """Of the procedures whose bodies it has and no summary has: see `Procedure.link_name`."""
    names: list[str] = []
    # Another object may override a weak procedure.
    lends_externals = not _WEAK.search(sources.source.text)
    for unit in sources.units:
        if module := _module_of(unit):
            ancestor, _, submodule = module.partition(":")
            left_out = (each for each in unit.contained if submodule or not each.is_pure)
            names += (f"{ancestor}%{each.procedure_name}" for each in left_out)
        elif unit.is_procedure and lends_externals:
            names.append(unit.procedure_name)
    return names


def _module_of(unit: Unit) -> str | None:
    return module_defined_by(unit.header.source.text) if unit.header else None


def with_bodies(sources: Sources, others: Sequence[Sources]) -> Sources:
    """Each has its imports, and the caller has seen that they agree on every module."""
    own = set(filter(None, map(_module_of, sources.units)))
    every = [each.imports or Imports() for each in (*others, sources)]
    known = {name: x for imports in every for name, x in imports.summaries.items()}
    known |= {x.module: x for each in others for x in whole_summaries(each)}
    ordered: dict[str, Summary] = {}
    entered = set(own)

    def add(module: str) -> None:
        if module in known and module not in entered:
            entered.add(module)
            for needed in needed_file_names(known[module].texts).values():
                add(needed)
            ordered[module] = known[module]

    for module in every[-1].summaries:
        add(module)
    early = set(ordered)
    for module in known:
        add(module)
    plain = {name: x for imports in every for name, x in imports.plain.items()}
    plain = {name: x for name, x in plain.items() if name not in entered}
    late = ordered.keys() - early
    return replace(sources, imports=Imports(ordered, plain, every[-1].found, late))
