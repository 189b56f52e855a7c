"""The rules about modules, derived types and procedures."""

from __future__ import annotations

from collections.abc import Iterator

from esharp.check.layout import SourceLayout
from esharp.check.rules import Breach, Rule
from esharp.check.units import ACCESS, CheckedUnit, Declared, type_name, unit_name
from esharp.ir.entities import Procedure
from esharp.ir.source import Location
from esharp.parse.grammar import Header
from esharp.parse.outline import Phrase, Unit


def structure_breaches(unit: CheckedUnit, layout: SourceLayout) -> Iterator[Breach]:
    yield from _end_breaches(unit)
    if unit.keyword == "module":
        yield from _access_breaches(unit, layout)
    else:
        for definition in unit.type_definitions():
            message = f"the type `{type_name(definition)}` is not defined in a module"
            yield Breach(definition.header.source.location, Rule.TYPE_OUTSIDE_MODULE, message)
    if unit.header:
        yield from _procedure_breaches(unit, unit.header, layout)


def _end_breaches(unit: CheckedUnit) -> Iterator[Breach]:
    for definition in unit.type_definitions():
        advice = f"write `end type {type_name(definition)}`"
        yield from _unnamed_end(unit.end_of(definition), advice)
    if unit.unit.end and unit.keyword != "blockdata":
        advice = f"write `end {unit.keyword} {unit_name(unit.unit)}`"
        if unit.unit.header is None:
            advice = "start with `program name`, and finish with `end program name`"
        yield from _unnamed_end(unit.unit.end, advice)


def _unnamed_end(end: Phrase, advice: str) -> Iterator[Breach]:
    if not end.rest:
        yield Breach(end.source.location, Rule.UNNAMED_END, "END has no name", advice)


def _access_breaches(module: CheckedUnit, layout: SourceLayout) -> Iterator[Breach]:
    own = [item for item in module.unit.items if isinstance(item, Phrase)]
    uses = any(phrase.keyword == "use" for phrase in own)
    if uses and not any(phrase.keyword == "private" and not phrase.rest for phrase in own):
        message = "the module has a USE, and no `private` statement"
        yield Breach(module.place, Rule.MISSING_PRIVATE, message)
    for name, place in _entities_without_attribute(module, layout):
        if name not in module.declared or not module.declared[name].attributes & ACCESS:
            yield Breach(place, Rule.MISSING_ACCESS, f"`{name}` is not declared public or private")


def _entities_without_attribute(
    module: CheckedUnit, layout: SourceLayout
) -> Iterator[tuple[str, Location]]:
    """What the module defines, but for the types whose own statement gives their access."""
    for name, declared in module.declared.items():
        if declared.is_typed:
            yield name, layout.place(declared.phrase.source, declared.token)
    for definition in module.type_definitions():
        if ACCESS.isdisjoint(definition.header.rest.outer_names()):
            yield type_name(definition), definition.header.source.location
    procedures = list(module.unit.contained)
    for block in module.interface_blocks():
        if block.header.rest:
            yield block.header.rest.word(), block.header.source.location
        procedures += (member for member in block.members if isinstance(member, Unit))
    for procedure in procedures:
        if procedure.header:
            yield unit_name(procedure), procedure.header.source.location


def _procedure_breaches(
    unit: CheckedUnit, header: Header, layout: SourceLayout
) -> Iterator[Breach]:
    if unit.keyword == "function":
        if header.result is None:
            advice = f"write `function {header.name}(...) result(y)`, and assign to `y`"
            yield Breach(unit.place, Rule.MISSING_RESULT, "the function has no RESULT", advice)
        if header.type_spec:
            message = f"`{header.type_spec.text}` stands before FUNCTION"
            yield Breach(unit.place, Rule.TYPE_PREFIX, message)
    interfaces = {
        unit_name(member)
        for block in unit.interface_blocks()
        for member in block.members
        if isinstance(member, Unit)
    }
    for name in header.dummies:
        declared = unit.declared.get(name)
        is_called = unit.scope and isinstance(unit.scope.names.get(name), Procedure)
        if name == "*":
            yield Breach(unit.place, Rule.GO_TO, "an alternate return")
        elif declared is None:
            if not is_called and name not in interfaces:
                yield Breach(unit.place, Rule.MISSING_INTENT, f"`{name}` has no intent")
        elif not is_called and not declared.attributes & {"external", "procedure"}:
            place = layout.place(declared.phrase.source, declared.token)
            for rule, message in _dummy_faults(name, declared):
                yield Breach(place, rule, message)


def _dummy_faults(name: str, declared: Declared) -> Iterator[tuple[Rule, str]]:
    has_intent = any(attribute.startswith("intent(") for attribute in declared.attributes)
    if not has_intent and "pointer" not in declared.attributes:  # Fortran 95 gives those none
        yield Rule.MISSING_INTENT, f"`{name}` has no intent"
    dimensions = declared.bounds.split() if declared.bounds else []
    if any(dimension.word(len(dimension) - 1) != ":" for dimension in dimensions):
        yield Rule.ASSUMED_SHAPE, f"the array argument `{name}` is not assumed-shape"
