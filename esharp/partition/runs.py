"""Finds how many neighbouring sites fuse, and gives the steps that stand for them all."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from esharp.analysis.effects import CallGraph
from esharp.analysis.liveness import is_live_after, is_whole
from esharp.elemental.lowering import Lowered
from esharp.elemental.neighbours import is_movable_scalar
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator, Expr, Intrinsic
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Finish,
    Let,
    Loop,
    ParallelLoop,
    Reallocate,
    Store,
    When,
)
from esharp.ir.sites import FusedSite, Site
from esharp.ir.statement_walk import expressions_in
from esharp.ir.statements import Assignment
from esharp.ir.walk import all_steps, descendants, own_expressions, symbols_in, with_children
from esharp.partition.affinity import Affinity
from esharp.partition.fusion import Fusion, Group
from esharp.partition.order import Order
from esharp.reasons import Reason
from esharp.records import frozen
from esharp.report import Note

_LASTING = ("present", "allocated", "associated")  # no statement of a run makes these false


@frozen
class Run:
    site: Site  # the first itself, if no other joins it
    lowered: Lowered
    unstored: tuple[Symbol, ...]  # arrays that live in registers
    unfused: tuple[Lowered, ...]  # each statement's own steps, with a store for a scalar's text

    def note(self) -> Note:
        first, *_, last = (each.source.location.line for each in self.site.profiled)
        lines = f"line {first}" if first == last else f"lines {first} to {last}"
        names = ", ".join(each.name for each in self.unstored)
        saving = f", and never store {names}" if names else ""
        what = "sites" if any(each.is_do for each in self.site.parts) else "array statements"
        return Reason.FUSED.note(f"the {what} of {lines} share loops{saving}")


def may_fuse(site: Site, lowered: Lowered, graph: CallGraph) -> bool:
    if lowered.gfortran_may_err:
        return False  # the user's statements run in place of a small run
    if not all(isinstance(x, Intrinsic) and x.name in _LASTING for x in lowered.conditions):
        return False
    if site.is_do:
        return _is_one_light_loop(lowered)
    if any(isinstance(step, Finish) for step in lowered.body):
        return is_movable_scalar(site.statement, graph)
    return not takes_temporary(lowered)


def _is_one_light_loop(lowered: Lowered) -> bool:
    """A nest with inner loops gains little, and would lose its tiles. A test cannot come late."""
    steps = list(all_steps(lowered.body))
    loops = [each for each in steps if type(each) is ParallelLoop and each in lowered.body]
    others = (each for each in steps if each not in loops)
    is_plain = all(type(each) in (Let, Declare, Store, Accumulate, When) for each in others)
    return len(loops) == 1 and is_plain and not lowered.cases and not lowered.conditions


def _reallocates_beside_a_loop(neighbours: Sequence[tuple[Site, Lowered]]) -> bool:
    """The tests of a DO loop measure whole arrays, and must do so before the first statement."""
    steps = all_steps(step for _, each in neighbours for step in each.body)
    return any(site.is_do for site, _ in neighbours) and any(
        isinstance(x, Reallocate) for x in steps
    )


def takes_temporary(lowered: Lowered) -> bool:
    """Then its loops are better left as they are, so that a window can roll in its place."""
    has_array = any(isinstance(step, Declare) and step.symbol.rank for step in lowered.body)
    return has_array and lowered.has_temporary


def longest_run(
    neighbours: Sequence[tuple[Site, Lowered]],
    lead_ins: Mapping[Site, tuple[Site, ...]],
    graph: CallGraph,
    has_outer_lanes: Callable[[ParallelLoop], bool],
) -> Run:
    """Each site that it takes shares a loop with the one before. Loops of one site fuse too."""
    (site, first), *others = neighbours
    order = Order(graph)
    affinity = Affinity((lowered.body for _, lowered in neighbours), has_outer_lanes)
    fusion = Fusion(order, affinity).then(_explained(order, site, first.body))
    assert fusion is not None
    parts, inlined, unfused = [site], first.inlined, [first]
    for count, (site, lowered) in enumerate(others, 2):
        scalars = lead_ins[site]
        if _reallocates_beside_a_loop(neighbours[:count]):
            break
        if _presences(lowered) != _presences(first) or _sizes_change([*parts, *scalars], lowered):
            break
        between = tuple(s for each in scalars for s in _explained(order, each, _as_written(each)))
        longer = fusion.then((*between, *_explained(order, site, lowered.body)), must_join=True)
        if longer is None:
            break
        fusion, parts, inlined = longer, [*parts, *scalars, site], inlined + lowered.inlined
        conditions = dict.fromkeys(first.conditions + lowered.conditions)
        first = replace(first, conditions=tuple(conditions))
        unfused += replace(lowered, body=between, equal_extents=()), lowered
    whole = _joined(parts)

    def is_dead(array: Symbol, group: Group) -> bool:
        # Were its sections to differ in length, one could read what an earlier run had stored.
        if group.doubts_extents and not all(map(is_whole, _references(whole, array))):
            return False
        return not is_live_after(array, whole.statements)

    body, unstored = fusion.finished(is_dead)
    notes = first.notes if len(parts) == 1 else ()
    meant = tuple(replace(x, body=tuple(map(order.meaning, x.body))) for x in unfused)
    fused = replace(first, body=body, notes=notes, inlined=inlined)
    return Run(whole, fused, tuple(unstored), meant)


def _presences(lowered: Lowered) -> list[Expr]:
    """An argument is often absent, and then the neighbours should not lose their kernels."""
    return [x for x in lowered.conditions if isinstance(x, Intrinsic) and x.name == "present"]


def _as_written(site: Site) -> Body:
    return (Finish(site.source, ()),)


def _joined(parts: Sequence[Site]) -> Site:
    first = parts[0]
    if len(parts) == 1:
        return first
    sources = tuple(source for each in parts for source in each.sources)
    return FusedSite(
        "fused",
        first.scope,
        first.statement,
        sources,
        neighbours=tuple(parts),
        is_pure=first.is_pure,
        may_be_hot=first.may_be_hot,
    )


def _explained(order: Order, site: Site, body: Body) -> Body:
    """Tells `order` what a scalar assignment does after its pieces have been evaluated."""
    statement = site.statement
    for step in body:
        if isinstance(step, Finish) and isinstance(statement, Assignment):
            found = dict(step.replacements)
            target, value = (_without(found, x) for x in (statement.target, statement.value))
            if isinstance(target, Designator):
                order.define(step, Store(target, value))
    return body


def _without(pieces: Mapping[tuple[int, int], Expr], expr: Expr) -> Expr:
    found = pieces.get(expr.span) if expr.span else None
    return found or with_children(expr, lambda each: _without(pieces, each))


def _sizes_change(before: Sequence[Site], lowered: Lowered) -> bool:
    """The size guard comes before all the statements, so it can use no scalar that they set."""
    targets = (each.statement.target for each in before if isinstance(each.statement, Assignment))
    changed = {each.root for each in targets if isinstance(each, Designator) and not each.rank}
    loops = (step for step in all_steps(lowered.body) if isinstance(step, ParallelLoop | Loop))
    return any(changed & symbols_in(*own_expressions(loop)) for loop in loops)


def _references(site: Site, array: Symbol) -> Iterator[Designator]:
    nodes = descendants(*expressions_in(site.statements))
    return (each for each in nodes if isinstance(each, Designator) and each.root is array)
