"""The ways in which an array moves between ranks, and how each is put to the user."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum

from esharp.ir.entities import Attribute
from esharp.ir.expressions import Designator
from esharp.report import Movement

_MOST_NAMED = 8


class Move(Enum):
    """The values are stable, and docs/commands.md lists them."""

    HALO = "halo"
    SHIFT = "shift"
    PART = "part"
    RESHUFFLE = "reshuffle"
    WHOLE = "whole"
    FALSE_BOUND = "false-bound"
    IN_TURN = "in-turn"
    CANNOT_STAY = "cannot-stay"
    TO_ONE_RANK = "to-one-rank"
    TO_RANK_0 = "to-rank-0"
    FROM_RANK_0 = "from-rank-0"


_MESSAGES = {
    Move.HALO: "neighbouring ranks exchange the edges of {}",
    Move.SHIFT: "each rank gets a strip of {}, as wide as the shift",
    Move.PART: "each rank needs the same section of {}",
    Move.RESHUFFLE: "most of {} changes ranks, since the arrays do not line up",
    Move.WHOLE: "each rank needs all of {}",
    Move.FALSE_BOUND: "each rank needs all of {}, since a subscript may pass a declared bound",
    Move.IN_TURN: "each rank in turn updates {}, and hands the result to the next",
    Move.CANNOT_STAY: "{} cannot stay on the ranks, and must travel at every run",
    Move.TO_ONE_RANK: "that rank gets what it needs of {} from the others",
    Move.TO_RANK_0: "rank 0 fetches {}",
    Move.FROM_RANK_0: "rank 0 may change {}, so the next site to spread gets that from there",
}
# An array is named only under the first of these that it has.
_COVERING = (Move.FALSE_BOUND, Move.WHOLE, Move.RESHUFFLE, Move.SHIFT, Move.HALO)

Moved = tuple[Move, str]


def name_of(place: Designator) -> str:
    if place.root.has(Attribute.GENERATED):
        return "a temporary array"
    return "%".join(part.symbol.name for part in place.parts)


def movements(moved: Iterable[Moved]) -> tuple[Movement, ...]:
    pairs = dict.fromkeys(moved)

    def is_covered(move: Move, name: str) -> bool:
        larger = _COVERING[: _COVERING.index(move)] if move in _COVERING else ()
        return any((each, name) in pairs for each in larger)

    found = []
    for move in Move:
        if names := [name for each, name in pairs if each is move and not is_covered(move, name)]:
            found.append(Movement(move.value, tuple(names), _MESSAGES[move].format(listed(names))))
    return tuple(found)


def listed(names: list[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
