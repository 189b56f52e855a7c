"""Applies every rule to a program."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from esharp.analysis.effects import CallGraph
from esharp.check.declarations import declaration_breaches
from esharp.check.effects import side_effect_breaches
from esharp.check.layout import SourceLayout
from esharp.check.names import name_breaches
from esharp.check.rules import Breach, Rule, Violation
from esharp.check.spelling import spelling_breaches
from esharp.check.statements import statement_breaches
from esharp.check.structure import structure_breaches
from esharp.check.units import checked_units
from esharp.ir.source import Location
from esharp.parse import Sources, analyse

# Of gfortran's objections, these name a feature. The others follow from a statement it dropped.
_NAMES_A_FEATURE = re.compile(r"Fortran 20\d\d:|TS \d+|(?:\w+ )?Extension:|Deleted feature:")
_HAS_OWN_RULE = re.compile(r"Nonstandard type declaration|BOZ|DOUBLE COMPLEX|Hexadecimal", re.I)


def find_violations(
    sources: Sources, objections: Iterable[tuple[Location, str]]
) -> tuple[Violation, ...]:
    """In the order of the files and their lines. `objections` are those of `gfortran -std=f95`."""
    beyond_the_standard = (
        Breach(place, Rule.NOT_FORTRAN_95, cause)
        for place, cause in objections
        if _NAMES_A_FEATURE.match(cause) and not _HAS_OWN_RULE.search(cause)
    )
    breaches = dict.fromkeys([*_breaches(sources), *beyond_the_standard])
    files = {file: rank for rank, file in enumerate((*sources.paths, *sources.included))}
    violations = [breach.as_violation() for breach in breaches]
    violations.sort(key=lambda each: (files.get(each.file, len(files)), each.file, each.line))
    return tuple(violations)


def _breaches(sources: Sources) -> Iterator[Breach]:
    layout, graph = SourceLayout(sources), CallGraph()
    yield from layout.breaches()
    for unit in checked_units(analyse(sources)):
        for phrase in unit.phrases():
            yield from spelling_breaches(phrase.source, unit, layout)
        yield from statement_breaches(unit)
        yield from declaration_breaches(unit, layout)
        yield from name_breaches(unit, layout)
        yield from structure_breaches(unit, layout)
        yield from side_effect_breaches(unit, graph)
