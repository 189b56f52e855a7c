"""Decides which sites time their kernels against the user's own code, as the program runs.

No estimate can tell which is faster for

    g = pack(v, v > limit)

since that depends on how many elements pass. The runtime tries both and keeps the faster, if
`analysis/same_bits.py` shows that nothing else can tell them apart.
"""

from __future__ import annotations

from enum import IntFlag

from esharp.analysis.facts import Facts
from esharp.analysis.same_bits import sameness_of
from esharp.elemental.lowering import Lowered
from esharp.ir.expressions import Expr
from esharp.ir.loops import Accumulate, ParallelLoop
from esharp.ir.queries import is_floating
from esharp.ir.sites import Site
from esharp.ir.walk import all_steps
from esharp.partition.cost import is_uneven
from esharp.reasons import Reason
from esharp.records import frozen


class Trait(IntFlag):
    """As in runtime/team/versions.c."""

    FOLLOWS_DATA = 1  # so the estimate of its work says little of its time
    ROUNDS = 2
    HIDES_FLAGS = 4


@frozen
class Contest:
    work: Expr  # in cycles of scalar code; runs of about the same work are compared
    traits: Trait


def contest_for(facts: Facts, site: Site, lowered: Lowered, work: Expr) -> Contest | None:
    """With a GPU, the user's code would first have to fetch its data."""
    differs = any(note.code == Reason.GFORTRAN_DIFFERS.value for note in lowered.notes)
    if facts.options.devices or lowered.gfortran_may_err or differs:
        return None
    if (same := sameness_of(facts, site)) is None:
        return None
    steps = list(all_steps(lowered.body))
    if any(isinstance(each, Accumulate) and is_floating(each.symbol.type) for each in steps):
        return None  # `if (x(i) > most) most = x(i)` is regrouped, and may end on the other zero
    loops = (each for each in steps if isinstance(each, ParallelLoop))
    traits = Trait.FOLLOWS_DATA * (same.may_stop_early or any(map(is_uneven, loops)))
    return Contest(
        work, Trait(traits | Trait.ROUNDS * same.rounds | Trait.HIDES_FLAGS * same.hides_flags)
    )
