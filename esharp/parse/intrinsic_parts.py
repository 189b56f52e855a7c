"""The parts that a variable of an intrinsic type has: `z%re`, `z%im`, `x%kind` and `s%len`.

The first two are variables, so they stand in a designator as components do.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from esharp.ir.entities import Attribute, Category, Symbol, Type
from esharp.ir.expressions import Designator, Part

# The intrinsic function that gives the value of each.
PART_FUNCTIONS = {"re": "real", "im": "aimag", "kind": "kind", "len": "len"}


def complex_part(holder: Designator, name: str) -> Designator | None:
    """None if the part is no variable."""
    if name not in ("re", "im") or holder.root.has(Attribute.PARAMETER):
        return None
    part = _symbol(name, holder.type.kind)
    return replace(holder, type=part.type, parts=(*holder.parts, Part(part)))


@cache
def _symbol(name: str, kind: int) -> Symbol:
    """Symbols compare by identity, so there is only one of each."""
    return Symbol(name, Type(Category.REAL, kind))
