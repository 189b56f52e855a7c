"""The last pass, which prints the plans.

It takes the plans, and for a GPU their offers and hooks. It gives the `Translation`: host.f90,
kernels.c, the GPU's files, and the report of each site. Nothing is decided here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from typing import TYPE_CHECKING, TypeVar

from esharp.analysis.facts import Facts
from esharp.emit_fortran.addresses import address_functions_in_c
from esharp.emit_fortran.files import host_file, serial_file
from esharp.emit_fortran.lines import wrapped
from esharp.emit_fortran.names import file_names
from esharp.emit_fortran.sites import Replacement, replacement
from esharp.emit_fortran.splice import Spliced
from esharp.emit_simd.files import piece_of, unit_text
from esharp.ir.entities import ScopeKind
from esharp.ir.sites import Site, all_sites, outside_do_loops
from esharp.ir.source import Location, SourceStatement
from esharp.options import Device, SiteKey
from esharp.partition.chains.linking import Chains
from esharp.partition.kernels import Kernel, SimdKernel, kernel_setting
from esharp.partition.plans import Form, Plan, Plans
from esharp.passes.across_files import MarkerTests, exported_variables, links_of
from esharp.passes.remarks import Verdict, remarks_on
from esharp.reasons import Reason, Refusal, attempt
from esharp.report import (
    OTHER_STATEMENT,
    DeviceCode,
    Links,
    Listing,
    Overlap,
    Piece,
    SiteReport,
    Suspect,
    Translation,
)

if TYPE_CHECKING:
    from esharp.residency.offload import Offers
    from esharp.residency.tracking import Residency
    from esharp.residency.traffic.sites import Traffic
    from esharp.residency.user_kernels import UserKernel

Key = TypeVar("Key")
Text = TypeVar("Text")
Entry = tuple[Plan | None, SiteReport]  # a statement that is no site has no plan


class PrintingFailed(Exception):
    """A fault of ours, in the code of some sites. The program can do without those."""

    def __init__(self, messages: Mapping[SiteKey, str]) -> None:
        super().__init__(*messages.values())
        self.messages = messages


def emit(
    facts: Facts,
    chains: Chains,
    offers: Offers | None,
    residency: Residency | None,
    traffic: Traffic | None,
    overlap: Overlap,
    serial_text: Callable[[], str],
) -> Translation:
    """`serial_text` gives serial.f90 on demand, if the target is another."""
    program, options, plans = facts.program, facts.options, chains.plans
    on_gpu = offers.by_site if offers else {}
    marker_tests = MarkerTests(options.unit, facts.graph)
    names = file_names(program, facts.visibility, options.unit)
    names.marker_test = marker_tests.of_site

    def host_block(site: Site, form: Form) -> Replacement:
        if residency is None or site not in on_gpu:
            return replacement(site, form, names)
        from esharp.emit_fortran.device_sites import device_replacement

        launches = {step: offer.call for step, offer in on_gpu[site].items()}
        return device_replacement(site, form, names, launches, residency.sites[site], options)

    blocks = _blocks({plan.site: plan.host for plan in plans}, host_block)
    pieces = _pieces(plans)
    kernels = [kernel for plan in plans for kernel in plan.kernels]
    calls = [kernel.call for kernel in kernels]
    calls += (each.call for of_site in on_gpu.values() for each in of_site.values())
    exported = exported_variables(program, facts.graph, options.accessors) if options.unit else []
    views = {each: kernel_setting(facts).accessor_of(each) for each in exported}
    views |= (view for call in calls for view in call.views)
    host = host_file(facts, chains, list(blocks.values()), views, names, residency)
    serial = _serial(facts, plans) if options.target == "serial" else None

    reports: list[Entry] = [(x, y) for x in _reported(plans) for y in _reports(x, offers, traffic)]
    reports = _with_loops_last(reports)
    if traffic and traffic.of_statements:
        reports = _with_other_statements(reports, traffic)
    of_user = offers.of_user if offers else []
    device = None
    texts: dict[Site, dict[Device, str]] = {}
    if offers and residency:
        sites = [plan.site if plan else None for plan, _ in reports]
        first_of_user = sum(len(plan.site.profiled) for plan in plans)
        device, texts = _device_code(facts, sites, offers, residency, first_of_user)

    def c_of(plan: Plan) -> tuple[str, ...]:
        return tuple(dict.fromkeys(pieces[each.call.name].code for each in plan.kernels))

    def listing(plan: Plan | None, report: SiteReport) -> Listing:
        if plan is None:
            return Listing(Location(report.file, report.line), "", "", "")
        lines = blocks[plan.site].lines if plan.host else ()
        return Listing(
            plan.site.source.location,
            host="\n".join(text for line in lines for text in wrapped(line.text)),
            simd="\n".join(c_of(plan)),
            cuda=texts.get(plan.site, {}).get("cuda", ""),
            opencl=texts.get(plan.site, {}).get("opencl", ""),
        )

    return Translation(
        host=host.text,
        pieces=tuple(pieces.values()),
        unit_text=_unit_text(facts, plans, [each.source for each in of_user])
        + marker_tests.c_text()
        + address_functions_in_c(names.addressed, options.unit),
        sites=(*(each for _, each in reports), *map(_report_of_user, of_user)),
        has_main=any(unit.kind is ScopeKind.PROGRAM for unit in program.units),
        uses_openmp=any(plan.uses_openmp for plan in plans),
        print_serial=(lambda: serial.text) if serial else serial_text,
        print_listings=cache(
            lambda: (*(listing(*each) for each in reports), *map(_listing_of_user, of_user))
        ),
        device=device,
        changes_code=bool(exported or of_user)
        or any(x.copies or (x.host and x.host.lowered) for x in plans),
        suspects=tuple(x for plan in plans for x in _suspects(plan, c_of(plan), host, serial)),
        overlap=overlap,
        remarks=tuple(remarks_on(program, _verdicts(plans))),
        in_reserve=frozenset(each.source.location for each in _in_reserve(plans))
        - {plan.site.source.location for plan in _reported(plans)},
        links=links_of(plans, views, facts.graph) if options.unit else Links(),
    )


def _printed(jobs: Mapping[Key, tuple[Sequence[Site], Callable[[], Text]]]) -> dict[Key, Text]:
    """Runs each printer. If some fail, all the sites that need their text are to blame."""
    texts: dict[Key, Text] = {}
    faults: dict[SiteKey, str] = {}
    for key, (sites, printer) in jobs.items():
        if isinstance(text := attempt(printer), Refusal):
            faults |= {each.key: text.message for site in sites for each in site.profiled}
        else:
            texts[key] = text
    if faults:
        raise PrintingFailed(faults)
    return texts


def _blocks(
    forms: Mapping[Site, Form | None], printer: Callable[[Site, Form], Replacement]
) -> dict[Site, Replacement]:
    return _printed({site: ([site], partial(printer, site, x)) for site, x in forms.items() if x})


def _pieces(plans: Plans) -> dict[str, Piece]:
    """By the name of the entry point. Twins have one name, and only one of them is printed."""
    twins: dict[str, tuple[Kernel, list[Site]]] = {}
    for plan in plans:
        for kernel in plan.kernels:
            chosen, sites = twins.get(kernel.call.name, (kernel, []))
            sites.append(plan.site)
            is_cold = isinstance(chosen, SimdKernel) and chosen.is_cold
            twins[kernel.call.name] = kernel if is_cold else chosen, sites
    return _printed(
        {
            name: (sites, partial(piece_of, kernel, [each.source for each in sites]))
            for name, (kernel, sites) in twins.items()
        }
    )


def _serial(facts: Facts, plans: Plans) -> Spliced:
    names = file_names(facts.program, facts.visibility, facts.options.unit)
    blocks = _blocks({plan.site: plan.serial for plan in plans}, partial(replacement, file=names))
    return serial_file(facts.program, plans, list(blocks.values()), names)


def _unit_text(facts: Facts, plans: Plans, procedures: Sequence[SourceStatement]) -> str:
    profiled = [(each, plan.site) for plan in plans for each in plan.site.profiled]
    frames = {each: size for plan in plans for each, size in plan.frames.items()}
    return unit_text(
        facts.options.unit,
        [each.location for each in (*(site.source for site, _ in profiled), *procedures)],
        always_parallel=facts.options.always_parallel,
        extra_stack=sum(frames.values()),
        fused={n for n, (each, whole) in enumerate(profiled) if each is not whole.profiled[0]},
        in_loops=[
            (each.source.location, plan.host.number)
            for plan in plans
            if plan.site.is_do and plan.host and plan.host.number is not None
            for each in outside_do_loops(plan.site.inner)
            if each.source.location != plan.site.source.location
        ],
    )


def _device_code(
    facts: Facts, sites: list[Site | None], offers: Offers, residency: Residency, first_of_user: int
) -> tuple[DeviceCode, dict[Site, dict[Device, str]]]:
    """Also gives the kernels of each site."""
    from esharp.emit_device.files import DeviceFiles

    def symbols(site: Site | None) -> tuple[str, ...]:
        if site is None or "cuda" not in offers.devices.get(site, ()):
            return ()
        of_site = offers.by_site[site].values()
        return tuple(dict.fromkeys(name for each in of_site for name in each.symbols))

    files = DeviceFiles(facts.options.unit)
    listings = _printed(
        {
            site: (
                [site],
                partial(files.add, site.source, [*of_site.values()], offers.devices.get(site, [])),
            )
            for site, of_site in offers.by_site.items()
        }
    )
    for number, each in enumerate(offers.of_user, first_of_user):
        files.add_users(each, number)
    own_symbols = ((each.symbol,) * ("cuda" in each.heads) for each in offers.of_user)
    launches = files.launches_text(lambda place: list(residency.storage.marks(place)))
    launches += residency.boundary.c_text() if residency.boundary else ""
    if residency.tracking and residency.tracking.sealed_calls:
        launches += residency.tracking.sealed_calls.c_text()
    has_main = any(each.kind is ScopeKind.PROGRAM for each in facts.program.units)
    launches += "ES_EXPECTS_RANKS\n" if facts.options.distribute and has_main else ""
    code = DeviceCode("", launches, "", (*map(symbols, sites), *own_symbols))
    if "cuda" in facts.options.devices:
        attempt(partial(files.add_procedures, offers.entries.kernels))  # the program needs none
        code = replace(code, kernels=files.kernels_text(), procedures=offers.entries.description())
    if "opencl" in facts.options.devices:
        text = files.opencl_text(is_strict=facts.options.fp == "strict")
        code = replace(code, opencl=text, opencl_needs=(*files.needs.items(),))
    return code, listings


def _report_of_user(kernel: UserKernel) -> SiteReport:
    where, heads = kernel.source.location, kernel.heads
    places = " or ".join(str(each.location) for each in heads.values())
    note = Reason.USER_KERNEL.note(f"on a device, your kernel at {places} runs in its place")
    return SiteReport(
        where.file,
        where.line,
        "procedure",
        "serial",
        (note,),
        "cuda" in heads,
        opencl="opencl" in heads,
    )


def _listing_of_user(kernel: UserKernel) -> Listing:
    texts = {device: each.file.text for device, each in kernel.heads.items()}
    return Listing(kernel.source.location, "", "", texts.get("cuda", ""), texts.get("opencl", ""))


def _in_reserve(plans: Plans) -> set[Site]:
    return set(all_sites(site for plan in plans for site in plan.fallback))


def _reported(plans: Plans) -> Iterator[Plan]:
    """A statement in a parallel loop is shown as part of that, whatever plan it has in reserve."""
    in_reserve = _in_reserve(plans)
    for plan in plans:
        has_fault = any(note.code == Reason.INTERNAL.value for note in plan.notes)
        if has_fault or plan.site.parts[0] not in in_reserve:
            yield plan


def _verdicts(plans: Plans) -> Iterator[Verdict]:
    for plan in plans:
        for site in plan.site.profiled:
            yield site, plan.tier == "serial", (*plan.notes_of_parts.get(site, ()), *plan.notes)


def _with_loops_last(reports: list[Entry]) -> list[Entry]:
    """In `do i = 1, count(m)`, the count comes first."""
    lines = (list(group) for _, group in groupby(reports, lambda x: (x[1].file, x[1].line)))
    return [each for line in lines for each in sorted(line, key=lambda x: x[1].kind == "do")]


def _with_other_statements(reports: list[Entry], traffic: Traffic) -> list[Entry]:
    for source, ranks in traffic.of_statements.items():
        file, line = source.location.file, source.location.line
        reports.append((None, SiteReport(file, line, OTHER_STATEMENT, "serial", ranks=ranks)))
    files = list(dict.fromkeys(each.file for _, each in reports))
    return sorted(reports, key=lambda x: (files.index(x[1].file), x[1].line))


def _reports(plan: Plan, offers: Offers | None, traffic: Traffic | None) -> Iterator[SiteReport]:
    """One for the loop, and one for each array statement that the plan covers."""
    devices = offers.devices.get(plan.site, []) if offers else []
    refusals = offers.refusals.get(plan.site, []) if offers else []
    first_line = plan.site.profiled[0].source.location.line
    ranks = traffic.of_sites.get(plan.site) if traffic else None
    for site in plan.site.profiled:
        notes = (*plan.notes_of_parts.get(site, ()), *plan.notes, *refusals)
        covered = [(site.kind, site.source)]
        if not (site.inner and plan.leaves_inner_sites):
            covered += _members(site)
        for kind, source in covered:
            where = source.location
            yield SiteReport(
                where.file,
                where.line,
                kind,
                plan.tier,
                notes,
                "cuda" in devices,
                opencl="opencl" in devices,
                ranks=ranks,
            )
            # What moves is told once, and not again for each statement that runs with the first.
            ranks = ranks and replace(ranks, message=f"runs with line {first_line}", moves=())


def _members(site: Site) -> list[tuple[str, SourceStatement]]:
    """The array statements in a DO loop keep their kinds. Its inner loops are not listed."""
    if not site.is_do:
        return [(site.kind, each) for each in site.members()]
    inner = outside_do_loops(site.inner)
    return [pair for each in inner for pair in ((each.kind, each.source), *_members(each))]


def _suspects(
    plan: Plan, kernels: tuple[str, ...], host: Spliced, serial: Spliced | None
) -> Iterator[Suspect]:
    """Where the plan's code is, so that `build/fallback.py` can tell whom a message is about."""
    site, form = plan.site, plan.serial if serial else plan.host
    if form is None:
        return
    may_err = bool(form.lowered and form.lowered.gfortran_may_err)
    lines = (serial or host).lines.get(site.source.start, range(0))
    yield from (Suspect(each.key, may_err, lines, kernels) for each in site.profiled)
    # These get code of their own if their loop is held back.
    yield from (Suspect(each.key, gfortran_may_err=True) for each in all_sites(site.inner))
