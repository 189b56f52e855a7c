"""The result of each pass as text, for ESHARP_DUMP. Nothing reads it back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent

from esharp.analysis.facts import Facts
from esharp.analysis.reads import regions_read
from esharp.elemental.lowering import Lowered
from esharp.elemental.sites import FoundSites
from esharp.elemental.versions import Inlining
from esharp.ir.entities import Program
from esharp.ir.interface import KernelCall
from esharp.ir.printer import dump, show
from esharp.ir.sites import Site
from esharp.ir.statement_walk import expressions_of, inner_bodies, procedure_scopes
from esharp.ir.statements import Statement
from esharp.partition.chains.linking import Chains
from esharp.partition.plans import Candidate, Plan
from esharp.reasons import Refusal
from esharp.report import Note, Overlap, Translation
from esharp.residency.offload import Offers
from esharp.residency.tracking import Residency
from esharp.residency.traffic.sites import Traffic


def heading(item: object) -> str:
    match item:
        case Candidate():
            return f"{heading(item.site)}, as {item.strategy.value}"
        case Inlining():
            return heading(item.site)
    assert isinstance(item, Site)
    return f"{item.source.location}: {item.source.text}"


def dumped(result: object) -> str:
    return "\n".join(filter(None, _lines(result)))


def _lines(result: object) -> Iterator[str]:
    match result:
        case Program():
            for scope in procedure_scopes(result):
                yield f"{scope.kind.name.lower()} {scope.name}"
                yield from _inside(_statements(scope.body))
        case Facts():
            yield from _effects(result)
        case Overlap():
            yield f"overlap of arguments: {result.name.lower()}"
        case FoundSites():
            yield from _sites(result, result.roots)
        case frozenset():
            yield from map(heading, sorted(result, key=lambda site: site.source.start))
        case Lowered():
            yield dump(result.body)
            yield from (f"only if {show(each)}" for each in result.conditions)
            yield from _notes(result.notes)
        case Candidate():
            yield f"guard {show(result.guard)}" if result.guard else ""
            yield "the user's statement stays" if result.keeps_statement else dump(result.body)
            yield from map(_call, result.calls.values())
            yield from _notes(result.notes)
        case Refusal():
            yield f"refused, {result.note.code}: {result.note.message}"
        case tuple():
            yield from (line for each in result for line in _lines(each))
        case Plan(host=form):
            yield f"{heading(result.site)}, on the tier {result.tier}"
            steps = dump(form.lowered.body) if form and form.lowered else ""
            yield from _inside([steps, *_notes(result.notes)])
        case Chains():
            yield from _lines(tuple(x for x in result.plans if x.host and x.host.is_chained))
            for each in result.hooks:
                places = "".join(f" {show(place)}" for place in each.watches)
                yield f"{each.source.location}: {each.duty.name.lower()}{places}"
        case Offers():
            for site, offers in result.by_site.items():
                yield heading(site)
                yield from _inside(_call(each.call) for each in offers.values())
            for site, notes in result.refusals.items():
                yield from (heading(site), *_inside(_notes(notes)))
        case Residency():
            for hook in result.hooks:
                for use in hook.uses:
                    place = f" {show(use.place)} to {use.intent.value}" if use.place else ""
                    yield f"{hook.source.location}: {use.action.name.lower()}{place}"
        case Traffic():
            of_sites = {site.source: each for site, each in result.of_sites.items()}
            for source, ranks in (of_sites | result.of_statements).items():
                yield f"{source.location}: {ranks.message}"
                yield from _inside(f"{x.code}: {', '.join(x.arrays)}" for x in ranks.moves)
        case Translation(device=device):
            yield from (result.host, result.kernels)
            yield from (device.kernels, device.launches) if device else ()


def _statements(body: Sequence[Statement]) -> Iterator[str]:
    for each in body:
        expressions = "; ".join(map(show, expressions_of(each)))
        yield f"{each.source.location}: {type(each).__name__} {expressions}".rstrip()
        for inner in inner_bodies(each):
            yield from _inside(_statements(inner))


def _effects(facts: Facts) -> Iterator[str]:
    for procedure in filter(None, (each.procedure for each in procedure_scopes(facts.program))):
        effects = facts.graph.effects(procedure)
        yield procedure.name
        yield from (f"  calls {each.name}" for each in effects.procedures[1:])
        yield from (f"  reads {show(each)}" for each in regions_read(procedure, facts.graph))
        yield from (f"  writes {show(each)}" for each in effects.writes)
        yield from _inside(_lines(effects.hazard))


def _sites(found: FoundSites, sites: Sequence[Site]) -> Iterator[str]:
    for site in sites:
        yield f"{heading(site)}, {site.kind}" + (", may fuse" if site in found.lead_ins else "")
        yield from _inside([*_lines(found.refusals.get(site)), *_sites(found, site.inner)])


def _call(call: KernelCall) -> str:
    return f"kernel {call.name}({', '.join(show(each.actual) for each in call.arguments)})"


def _notes(notes: Iterable[Note]) -> Iterator[str]:
    return (f"note, {each.code}: {each.message}" for each in notes)


def _inside(lines: Iterable[str]) -> Iterator[str]:
    return (indent(each, "  ") for each in lines)
