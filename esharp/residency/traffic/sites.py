"""The pass that says where each site runs under --distribute, and what moves for it.

It takes the offers, and the hooks of the host's statements. For

    new(2:n-1) = old(1:n-2) + old(3:n)
    call plot(new)

it gives "spreads, with halos of old" and "rank 0 fetches new". It does not follow the flow of the
program: an array that any site spreads is taken to lie on the ranks throughout.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field
from functools import partial

from esharp.analysis.facts import Facts
from esharp.ir import make
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Designator, Triplet
from esharp.ir.loops import Body, Step, When
from esharp.ir.sites import Site
from esharp.ir.source import SourceStatement
from esharp.ir.walk import all_steps, bodies
from esharp.partition.plans import Plan, Plans
from esharp.reasons import Reason, Refusal, attempt
from esharp.records import frozen
from esharp.report import Spreading
from esharp.residency.bounds import is_unfenced
from esharp.residency.offers import Offer, ProductOffer
from esharp.residency.offload import Offers
from esharp.residency.places import ALL_OF_AN_AXIS
from esharp.residency.sites import Bracket
from esharp.residency.tracking import Residency
from esharp.residency.traffic.loops import LoopTraffic, traffic_of
from esharp.residency.traffic.moves import Move, Moved, movements, name_of
from esharp.residency.traffic.sizes import FEW, Sizes
from esharp.residency.uses import Action, Intent, Use

_ON_RANK_0 = "runs on rank 0"


@frozen
class Traffic:
    of_sites: dict[Site, Spreading] = field(default_factory=dict)
    # Those that are no site, and move much of an array.
    of_statements: dict[SourceStatement, Spreading] = field(default_factory=dict)


def find_traffic(facts: Facts, plans: Plans, offers: Offers, residency: Residency) -> Traffic:
    """A fault here must not cost the user the build."""
    found = attempt(partial(_traffic, facts, plans, offers, residency))
    return Traffic() if isinstance(found, Refusal) else found


def _traffic(facts: Facts, plans: Plans, offers: Offers, residency: Residency) -> Traffic:
    every = (x for each in offers.by_site.values() for x in each.values())
    touches = (touch for x in every if not isinstance(x, ProductOffer) for touch in x.touches)
    lowered = (x.host.lowered for x in plans if x.site in offers.by_site and x.host)
    storage = residency.storage
    sizes = Sizes(storage, all_steps(step for x in lowered if x for step in x.body), touches)
    loops: dict[Site, list[LoopTraffic]] = {}
    uses: dict[Site | SourceStatement, list[Use]] = {}
    for plan in (each for each in plans if each.site in offers.by_site):
        assert plan.host and plan.host.lowered
        own, body = offers.by_site[plan.site], plan.host.lowered.body
        steps = list(_usual_steps(residency.sites[plan.site].bracketed(body), own))
        loops[plan.site] = [traffic_of(x, own[x], sizes, storage) for x in steps if x in own]
        uses[plan.site] = [use for x in steps if isinstance(x, Bracket) for use in x.uses]

    data = _DataOnRanks(residency, sizes, facts.options.always_parallel)
    data.add(each for of_site in loops.values() for each in of_site)
    sites = {x.source: plan.site for plan in plans for x in plan.site.parts if not x.is_header}
    in_loops = {each for site in loops if site.is_loop for each in site.sources}
    for hook in (each for each in residency.hooks if each.source not in in_loops):
        uses.setdefault(hook.site or sites.get(hook.source, hook.source), []).extend(hook.uses)

    found = Traffic()
    for plan in plans:
        moved = data.moved_for(uses.get(plan.site, ()))
        if loops.get(plan.site):
            found.of_sites[plan.site] = _of_offered(loops[plan.site], moved, data)
        else:
            message = _ON_RANK_0 + _why_not_offered(plan, offers)
            found.of_sites[plan.site] = Spreading(False, message, movements(moved))
    for source, of_source in uses.items():
        if isinstance(source, SourceStatement) and (moves := movements(data.moved_for(of_source))):
            found.of_statements[source] = Spreading(False, _ON_RANK_0, moves)
    return found


def _usual_steps(body: Body, offered: Mapping[Step, Offer]) -> Iterator[Step]:
    """Of two versions of a loop, the second runs only where a test fails."""
    for step in body:
        yield step
        inner = () if step in offered else bodies(step)
        if isinstance(step, When) and any(each in offered for each in all_steps(step.then)):
            inner = (step.then,)
        for each in inner:
            yield from _usual_steps(each, offered)


def _why_not_offered(plan: Plan, offers: Offers) -> str:
    if plan.tier == "threads":
        return ", since only the simd tier spreads"
    if any(each.code == Reason.RANK_MEMORY.value for each in offers.refusals.get(plan.site, ())):
        return ", since its data cannot be sent"
    is_inline = plan.tier == "simd" and not plan.kernels
    return ", as it is written" if is_inline else ""


def _of_offered(loops: list[LoopTraffic], moved: list[Moved], data: _DataOnRanks) -> Spreading:
    leaving = [each for each in loops if data.leaves_rank_0(each)]
    for loop in loops:
        moved += data.moved_to_run(loop) if data.leaves_rank_0(loop) else data.moved_to_keep(loop)
    obstacle = next(filter(None, map(data.obstacle_to, loops)), "")
    spreads = not all(each.is_on_one_rank for each in leaving)
    if not leaving:
        message = f"{_ON_RANK_0}, since {obstacle or 'it is too small to repay a message'}"
    else:
        message = "spreads" if spreads else "runs on the one rank that has its part of the array"
        message += f", but a part {_ON_RANK_0}, since {obstacle}" if obstacle else ""
        message += "" if moved else ", and no array moves"
    return Spreading(spreads, message, movements(moved))


class _DataOnRanks:
    """The arrays that loops leave there, by their families."""

    def __init__(self, residency: Residency, sizes: Sizes, is_forced: bool) -> None:
        self._storage, self._sizes, self._is_forced = residency.storage, sizes, is_forced
        self._places: dict[Symbol, dict[Designator, None]] = {}
        self._stored: set[Symbol] = set()
        self._layers: dict[Symbol, set[int]] = {}

    def add(self, loops: Iterable[LoopTraffic]) -> None:
        for loop in sorted(loops, key=lambda each: each.is_light or bool(each.endless)):
            for place, is_store in loop.arrays.items() if self.leaves_rank_0(loop) else ():
                if head := self._storage.tracked_head(place):
                    self._places.setdefault(head, {})[place] = None
                    self._stored.update([head] if is_store else [])
                    self._layers.setdefault(head, set()).add(loop.layers.get(place, 1))

    def leaves_rank_0(self, loop: LoopTraffic) -> bool:
        is_worth_it = self._is_forced or not loop.is_light or any(map(self._is_newer, loop.arrays))
        return is_worth_it and not self.obstacle_to(loop)

    def obstacle_to(self, loop: LoopTraffic) -> str:
        endless = (name_of(each) for each in loop.endless if not self._is_newer(each))
        return loop.obstacle or next((f"nothing tells where {each} ends" for each in endless), "")

    def moved_to_run(self, loop: LoopTraffic) -> list[Moved]:
        """A dummy x(n, 2) is cut in other places than the flat array that it stands for."""
        recut = (
            (Move.RESHUFFLE, name_of(place))
            for place, layers in loop.layers.items()
            if layers > 1 and place.root.has(Attribute.DUMMY) and is_unfenced(place)
            if (head := self._storage.tracked_head(place)) and 1 in self._layers.get(head, ())
        )
        return [*loop.moved, *recut]

    def moved_to_keep(self, loop: LoopTraffic) -> list[Moved]:
        intents = (
            (x, Intent.WRITE if stores else Intent.READ) for x, stores in loop.arrays.items()
        )
        return [moved for each in intents for moved in self._moved(*each)]

    def moved_for(self, uses: Iterable[Use]) -> list[Moved]:
        return [
            x for use in uses for each in self._acquired(use) for x in self._moved(each, use.intent)
        ]

    def _acquired(self, use: Use) -> Iterator[Designator]:
        if use.only_if:  # the program goes past a bound
            return
        # Only the link can tell of a seal. A callee that may have a marker is taken to have it.
        is_foreign = use.action is Action.ACQUIRE_UNLESS_SEALED and use.operands[0] == make.ZERO
        if is_foreign or use.action in (Action.ACQUIRE_ALL, Action.ACQUIRE_SHARED):
            for place in (each for family in self._places.values() for each in family):
                if use.action is Action.ACQUIRE_ALL or "ES_SHARED" in self._storage.marks(place):
                    yield place
        elif use.place and self._sizes.elements_of(use.place) > FEW:
            is_copied = use.action is Action.ACQUIRE_IF_COPIED and _has_gaps(use.place)
            if is_copied or use.action in (Action.ACQUIRE, Action.ACQUIRE_AROUND):
                yield use.place

    def _moved(self, place: Designator, intent: Intent) -> Iterator[Moved]:
        if intent is not Intent.REPLACE and self._is_newer(place):
            yield Move.TO_RANK_0, name_of(place)
        if intent is not Intent.READ and self._storage.tracked_head(place) in self._places:
            yield Move.FROM_RANK_0, name_of(place)

    def _is_newer(self, place: Designator) -> bool:
        """Another file's sites may have stored to all that it can reach."""
        if self._storage.has_other_files and "ES_SHARED" in self._storage.marks(place):
            return True
        return self._storage.tracked_head(place) in self._stored


def _has_gaps(section: Designator) -> bool:
    """Whether gfortran must copy it for a dummy that has none."""
    subscripts = section.parts[-1].subscripts or ()
    ranges = [(n, each) for n, each in enumerate(subscripts) if isinstance(each, Triplet)]
    return any(x.stride or set(subscripts[:n]) - {ALL_OF_AN_AXIS} for n, x in ranges)
