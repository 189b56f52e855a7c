"""The compiler, as a list of passes: from the user's statements to host.f90 and the kernels.

`passes/runner.py` runs the list. It checks the IR after each pass, and `ESHARP_DUMP=fuse,select`
makes it print what those passes give. The file of each pass opens with an example.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from esharp.analysis.facts import Facts, gather_facts
from esharp.elemental.held_back import sites_of
from esharp.elemental.versions import with_calls_inlined, with_calls_kept
from esharp.ir.entities import Program
from esharp.options import Dialect, Machine, Options, Rejection
from esharp.parse import Sources, analyse
from esharp.parse.deep_stack import with_deep_stack
from esharp.partition.chains.linking import link_chains
from esharp.partition.literals import repeated_sites
from esharp.partition.plans import Plans
from esharp.partition.selection import select
from esharp.partition.tiers import fuse, legalise, outline, prove, schedule
from esharp.passes.emit import PrintingFailed, emit
from esharp.passes.runner import Pass, run_passes
from esharp.preconditions.shared_actuals import overlap_of_arguments
from esharp.report import Translation

if TYPE_CHECKING:
    from esharp.residency.offload import Offers
    from esharp.residency.tracking import Residency
    from esharp.residency.traffic.sites import Traffic


# The GPU's passes are slow to load, and a build starts us for every file.
def _offload(facts: Facts, plans: Plans) -> Offers | None:
    if not facts.options.has_places:
        return None
    from esharp.parse.kernel_files import head_of
    from esharp.residency.offload import offload

    return offload(facts, plans, [head_of(each) for each in facts.options.used_kernels])


def _track_data(facts: Facts, plans: Plans, offers: Offers | None) -> Residency | None:
    if offers is None:
        return None
    from esharp.residency.tracking import track_data

    return track_data(facts, plans, offers.by_site, offers.of_user)


def _find_traffic(
    facts: Facts, plans: Plans, offers: Offers | None, residency: Residency | None
) -> Traffic | None:
    if not (facts.options.distribute and offers and residency):
        return None
    from esharp.residency.traffic.sites import find_traffic

    return find_traffic(facts, plans, offers, residency)


# Each has its name, its function, what it takes, and what it gives.
PASSES = (
    Pass("parse", analyse, "sources", "program"),
    Pass("analyse", gather_facts, "program dialect options machine", "facts"),
    Pass("aliases", overlap_of_arguments, "program", "overlap"),
    Pass("sites", sites_of, "facts", "sites"),
    Pass("repeats", repeated_sites, "sites", "repeated"),
    # For each site whose steps a later pass asks for:
    Pass("lower", with_calls_kept, "facts sites", "lowered", on_demand=True),
    Pass("inline", with_calls_inlined, "facts lowered", "inlined", on_demand=True),
    # For each candidate that `select` asks for, cheapest first. Any of them may refuse it.
    Pass("fuse", fuse, "facts sites lowered inlined", "candidates", on_demand=True),
    Pass("prove", prove, "facts lowered", "candidates", on_demand=True),
    Pass("schedule", schedule, "facts repeated lowered", "candidates", on_demand=True),
    Pass("outline", outline, "facts", "candidates", on_demand=True),
    Pass("legalise", legalise, "facts", "candidates", on_demand=True),
    # For the whole program again:
    Pass("select", select, "facts sites lowered candidates", "plans"),
    Pass("chain", link_chains, "facts plans", "chains"),
    Pass("offload", _offload, "facts plans", "offers"),
    Pass("residency", _track_data, "facts plans offers", "residency"),
    Pass("traffic", _find_traffic, "facts plans offers residency", "traffic"),
    Pass("emit", emit, "facts chains offers residency traffic overlap serial_text", "translation"),
)


def translate(sources: Sources, options: Options, machine: Machine) -> Translation:
    return _translated(options, machine, sources=sources, dialect=sources.dialect)


def translate_program(
    program: Program, dialect: Dialect, options: Options, machine: Machine
) -> Translation:
    """For a caller that has had to parse it already."""
    return _translated(options, machine, program=program, dialect=dialect)


def _translated(options: Options, machine: Machine, **inputs: object) -> Translation:
    @cache
    def serial_text() -> str:
        """serial.f90 is what the serial target makes of the program."""
        parsed = inputs | {"program": results["program"]}
        return _translated(
            replace(options, target="serial", distribute=False), machine, **parsed
        ).serial

    run = partial(run_passes, PASSES, options=options, serial_text=serial_text, **inputs)
    while True:
        try:
            results = with_deep_stack(partial(run, machine=machine))
        except PrintingFailed as failure:
            # Those sites get plain loops, and if those fail too, the user's statement.
            held = machine.rejected_sites
            more = {key: Rejection(why, key not in held) for key, why in failure.messages.items()}
            machine = replace(machine, rejected_sites={**held, **more})
        else:
            translation: Translation = results["translation"]
            return translation
