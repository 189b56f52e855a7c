"""Finds the lists that a loop appends to. Such a list is filled up to its length, with no gaps:

do j = 1, n
  if (is_near(j)) then
    m = m + 1
    near(m) = j
"""

from __future__ import annotations

from collections import Counter

from esharp.analysis.overlap import route_of
from esharp.elemental.loops.uses import subscripts_of
from esharp.ir import make
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.indices import index, same
from esharp.ir.loops import Body, Let, Loop, Repeat, Route, Step, Store
from esharp.ir.queries import scalar_symbol
from esharp.ir.walk import all_steps, bodies, changed_by


def appended_to(loop: Loop | Repeat) -> list[tuple[Route, Symbol]]:
    """Each with its length, which is a variable of the trip's own that changes in no other way."""
    steps = list(all_steps([loop]))
    appends: Counter[tuple[Route, Symbol]] = Counter()
    for block in (each for step in steps for each in bodies(step)):
        for position, step in enumerate(block):
            if length := _incremented(step):
                appends.update((x, length) for x in _stored_at(length, block[position + 1 :]))
    changes = Counter(x.root for step in steps for x in changed_by(step)) if appends else Counter()
    return [each for each, number in appends.items() if number == changes[each[1]]]


def _incremented(step: Step) -> Symbol | None:
    if not isinstance(step, Store) or step.target.type.category is not Category.INTEGER:
        return None
    symbol = scalar_symbol(step.target)
    is_own = symbol is not None and symbol.has(Attribute.GENERATED)
    return symbol if is_own and same(step.value, index(step.target) + 1) else None


def _stored_at(length: Symbol, following: Body) -> dict[Route, None]:
    """The arrays whose element of that number is stored before anything can come between."""
    found: dict[Route, None] = {}
    for step in following:
        if not isinstance(step, Let | Store) or changed_by(step)[0].root is length:
            break
        if isinstance(step, Store) and len(at := subscripts_of(step.target)) == 1:
            if same(at[0], make.variable(length)):
                found[route_of(step.target)] = None
    return found
