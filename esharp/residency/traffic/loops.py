"""Says whether one offered loop or matrix product spreads, and what moves if it does."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import field

from esharp.ir.expressions import Designator, Expr
from esharp.ir.loops import OrderedLoop, Step
from esharp.ir.queries import variable_in
from esharp.records import frozen
from esharp.residency.footprints import Touch
from esharp.residency.offers import LoopOffer, Offer, ProductOffer
from esharp.residency.rank_offers import RankOffer
from esharp.residency.storage import Storage
from esharp.residency.traffic.cuts import Cut
from esharp.residency.traffic.moves import Move, Moved, listed, name_of
from esharp.residency.traffic.sizes import FEW, SHORT, Sizes

_FEW_COLUMNS = 2  # as in runtime/matmul/matmul.c
_LEAST_TO_SPREAD = 3e4  # cycles, as in runtime/ranks/job.c


@frozen
class LoopTraffic:
    arrays: dict[Designator, bool]  # the large ones that it touches, and whether it stores there
    obstacle: str = ""  # why it stays on rank 0
    moved: list[Moved] = field(default_factory=list)
    is_on_one_rank: bool = False
    is_light: bool = False  # it would leave rank 0 only to follow its data
    layers: dict[Designator, int] = field(default_factory=dict)  # each is cut by itself
    # Assumed-size arrays that it may store past the end of. The ranks must have them already.
    endless: list[Designator] = field(default_factory=list)


def traffic_of(step: Step, offer: Offer, sizes: Sizes, storage: Storage) -> LoopTraffic:
    if isinstance(offer, ProductOffer):
        found = _of_product(offer, sizes)
    else:
        found = _of_loop(step, offer, sizes)
    passing = (each for each in found.arrays if "ES_FLEETING" in storage.marks(each))
    found.moved.extend((Move.CANNOT_STAY, name_of(each)) for each in passing)
    return found


def _of_product(offer: ProductOffer, sizes: Sizes) -> LoopTraffic:
    """Each rank takes some columns of the result."""
    step = offer.step
    arrays = {x: x == step.result for x in offer.storage if sizes.elements_of(x) > FEW}
    if min(map(sizes.amount, step.extents[:2])) <= _FEW_COLUMNS:
        return LoopTraffic(arrays, "the product has too few rows or columns to share")
    is_transposed = variable_in(step.right) is not step.right
    wholes = map(variable_in, (step.left, step.right) if is_transposed else (step.left,))
    moved = [(Move.WHOLE, name_of(x)) for x in wholes if isinstance(x, Designator) and x in arrays]
    return LoopTraffic(arrays, moved=moved, is_light=_is_light(step.extents, sizes))


def _of_loop(step: Step, offer: LoopOffer | RankOffer, sizes: Sizes) -> LoopTraffic:
    extents = offer.extents if isinstance(offer, RankOffer) else offer.kernel.loop.extents
    cut = Cut(extents, offer.touches, sizes)
    arrays: dict[Designator, bool] = {}
    moved: list[Moved] = []
    clashing: dict[str, None] = {}
    for touch in offer.touches:
        is_carried = touch.is_in_turn and touch.is_store
        for place, is_store in _reached(touch, offer):
            if place is not touch.operand or cut.is_large(touch):
                arrays[place] = is_store or arrays.get(place, False)
            if is_store and not is_carried and cut.clashes(touch):
                clashing[name_of(place)] = None
            if place is not touch.operand and not cut.is_shared_out(touch):
                moved.append((Move.WHOLE, name_of(place)))
        is_carried |= isinstance(step, OrderedLoop) and step.keeps_order_of(touch.operand)
        if not is_carried and (move := cut.move_of(touch)):
            moved.append((move, name_of(touch.operand)))
    if isinstance(offer, RankOffer) and offer.has_lead:
        return LoopTraffic(arrays, "each trip starts with work that must keep its order")
    if clashing:
        return LoopTraffic(arrays, f"ranks would store to the same range of {listed([*clashing])}")
    if isinstance(step, OrderedLoop):
        if math.prod(map(sizes.amount, extents)) <= SHORT:
            return LoopTraffic(arrays, "it has too few trips to share")
        names = sorted("%".join(each.name for each in route) for route in step.split.routes)
        moved += ((Move.IN_TURN, each) for each in names)
    is_light = _is_light([*extents, offer.cycles], sizes)
    layers = {x.operand: cut.layers_of(x) for x in offer.touches if x.axes and x.operand in arrays}
    unsure = (each for each in offer.touches if each.is_store and not each.is_certain)
    endless = [each.operand for each in unsure if any(x.limit is None for x in each.axes)]
    return LoopTraffic(arrays, "", moved, cut.is_on_one_rank, is_light, layers, endless)


def _reached(touch: Touch, offer: LoopOffer | RankOffer) -> Iterator[tuple[Designator, bool]]:
    """The operand and what its components lead to, each with whether it is stored to."""
    yield touch.operand, touch.is_store
    links = list(offer.links.get(touch.operand, {}).values())
    for link in links:  # grows as we go
        links += link.links.values()
        if not link.count:
            yield link.path, link.is_stored


def _is_light(factors: Sequence[Expr], sizes: Sizes) -> bool:
    return math.prod(sizes.known(each) or math.inf for each in factors) < _LEAST_TO_SPREAD
