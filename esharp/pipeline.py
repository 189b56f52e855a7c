"""The passes, in order: from the user's statements to serial.f90, host.f90 and the kernels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from esharp.across_files import (
    MarkerTests,
    exported_variables,
    held_back,
    imported_parents,
    weak_accessors,
)
from esharp.analysis.visibility import Visibility
from esharp.elemental.sites import find_sites
from esharp.emit_fortran.edits import Edits
from esharp.emit_fortran.expressions import Printer
from esharp.emit_fortran.lines import Line, wrapped
from esharp.emit_fortran.names import FileNames, Names, file_names
from esharp.emit_fortran.small_loops import add_plain_loops
from esharp.emit_fortran.splice import Spliced, splice
from esharp.emit_fortran.tiers import accessor
from esharp.emit_simd.kernels import KernelFile
from esharp.ir.entities import Attribute, Program, Scope, ScopeKind, Symbol
from esharp.ir.symbols import has_own_accessor
from esharp.listings import listing_of
from esharp.options import Dialect, Machine, Options
from esharp.parse import Sources, analyse
from esharp.parse.deep_stack import with_deep_stack
from esharp.plans import fused_numbers, plan_sites, reports_of
from esharp.preconditions.shared_actuals import overlap_of_arguments
from esharp.rejections import CautiousPlanner, suspects
from esharp.report import Translation
from esharp.tiers import Plan

if TYPE_CHECKING:
    from esharp.offload import Offload


def translate(sources: Sources, options: Options, machine: Machine) -> Translation:
    return with_deep_stack(
        lambda: translate_program(analyse(sources), sources.dialect, options, machine)
    )


def translate_program(
    program: Program, dialect: Dialect, options: Options, machine: Machine
) -> Translation:
    visibility = Visibility(program)
    host_names, serial_names = (file_names(program, visibility, options.unit) for _ in range(2))
    kernel_file = KernelFile(
        machine,
        is_strict=options.fp == "strict",
        unit=options.unit,
        parents=imported_parents(program),
    )
    planner = CautiousPlanner(options, visibility, host_names, serial_names, kernel_file)
    marker_tests = MarkerTests(options.unit, planner.graph)
    host_names.marker_test = marker_tests.of_site

    sites = find_sites(program, always_parallel=options.always_parallel)
    sites = held_back(sites, program, dialect)
    plans = plan_sites(planner, sites)
    offload = None
    if options.target == "cuda":
        from esharp.offload import Offload  # slow to load, and a build starts us for every file

        offload = Offload(program, planner)
        plans = offload.run(plans)

    kernels = [kernel for plan in plans.values() for kernel in plan.kernels]
    frames = {each: size for plan in plans.values() for each, size in plan.frames.items()}
    reports = [(site, each) for site, plan in plans.items() for each in reports_of(site, plan)]
    calls = [kernel.call for kernel in kernels] + (offload.calls if offload else [])
    exported = exported_variables(program, planner.graph) if options.unit else []
    views = {each: kernel_file.accessor_of(each) for each in exported}
    views |= (view for call in calls for view in call.views)
    host = _host(program, dialect, list(plans.values()), views, host_names, offload)
    weak = weak_accessors(views)
    device = offload.code(site for site, _ in reports) if offload else None
    serial = _serial(program, list(plans.values()), serial_names)
    is_serial = options.target == "serial"
    return Translation(
        serial=serial.text,
        host=host.text,
        kernels=kernel_file.text(
            kernels,
            [each.source.location for site in plans for each in site.profiled],
            always_parallel=options.always_parallel,
            extra_stack=sum(frames.values()),
            fused=fused_numbers(plans),
        )
        + marker_tests.c_text()
        + weak,
        sites=tuple(
            replace(each, cuda=offload is not None and site in offload.offers)
            for site, each in reports
        ),
        listings=tuple(listing_of(site, plans[site], offload) for site, _ in reports),
        has_main=any(unit.kind is ScopeKind.PROGRAM for unit in program.units),
        uses_openmp=any(plan.uses_openmp for plan in plans.values()),
        uses_lanes=bool(kernels),
        device=device and replace(device, launches=device.launches + weak),
        changes_code=bool(exported)
        or any(x.copies or (x.host and x.host.form.lowered) for x in plans.values()),
        suspects=tuple(suspects(plans, (serial if is_serial else host).lines, is_serial=is_serial)),
        overlap=overlap_of_arguments(program),
    )


def _serial(program: Program, plans: Sequence[Plan], names: FileNames) -> Spliced:
    edits = Edits(program)
    edits.parenthesise([each for plan in plans for each in plan.copies])
    for replacement in filter(None, (plan.serial for plan in plans)):
        edits.replace(replacement)
    edits.move_loop_ends()
    edits.lift_default_none()
    heading = ["! Generated by esharp: the program, with its sites as plain loops."]
    return splice(program, edits.by_start, heading + names.intrinsics_module(), has_markers=False)


def _host(
    program: Program,
    dialect: Dialect,
    plans: Sequence[Plan],
    views: Mapping[Symbol, str],
    names: FileNames,
    offload: Offload | None,
) -> Spliced:
    edits = Edits(program)
    edits.parenthesise([each for plan in plans for each in plan.copies])
    replacements = [plan.host for plan in plans if plan.host]
    if offload:
        from esharp.emit_fortran.hooks import HookEdits

        HookEdits(program, names, edits).apply(replacements, offload.hooks, list(offload.offers))
    else:
        for each in replacements:
            edits.replace(each)
        # With a GPU, even a small site must say what it touches.
        add_plain_loops(program, replacements, names, edits)
    for procedure in {each: None for plan in plans for each in plan.frames}:
        assert procedure.scope is not None
        edits.make_recursive(procedure.scope)
    externals = _add_accessors(views, names, edits)
    edits.move_loop_ends()
    edits.lift_default_none()
    heading = ["! Generated by esharp: the program, with its sites as calls of kernels.c."]
    host = splice(
        program,
        edits.by_start,
        heading + names.intrinsics_module(),
        has_markers=True,
        silences_openmp=not dialect.has_openmp and any(plan.uses_openmp for plan in plans),
    )
    tail = "".join(f"{part}\n" for line in externals for part in wrapped(line.text))
    return replace(host, text=host.text + tail)


def _add_accessors(views: Mapping[Symbol, str], names: FileNames, edits: Edits) -> list[Line]:
    """Each goes in its variable's module. Gives those for the modules of other files."""
    externals: list[Line] = []
    for symbol, name in views.items():
        assert symbol.owner is not None
        if has_own_accessor(symbol):
            outside = Names(names, Scope(ScopeKind.PROCEDURE, name))
            outside.use(symbol)
            externals += accessor(Printer(outside), symbol, name)
        elif not symbol.owner.marker:
            inside = Names(names, symbol.owner)
            edits.add_procedure(symbol.owner, accessor(Printer(inside), symbol, name))
            if names.unit and symbol.has(Attribute.PRIVATE) and symbol.owner.contains:
                # gfortran 16 lets no private procedure out of a shared library.
                edits.make_public(symbol.owner, name)
    return externals
