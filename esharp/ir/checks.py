"""What must hold of lowered steps. Each function gives a message for each breach."""

from __future__ import annotations

from collections.abc import Iterator

from esharp.ir.entities import Attribute, Symbol
from esharp.ir.loops import (
    Accumulate,
    Body,
    Label,
    Leave,
    Let,
    Loop,
    ParallelLoop,
    Region,
    Store,
)
from esharp.ir.walk import (
    accumulated_outside,
    all_steps,
    bodies,
    defined_by,
    own_expressions,
    symbols_in,
    targets_of,
)


def check(body: Body, given: frozenset[Symbol] = frozenset()) -> list[str]:
    """`given`: generated variables that no step defines, since the runtime provides them."""
    return [
        *variables_are_defined_before_use(body, given),
        *constants_are_not_assigned(body),
        *leaves_are_inside_their_regions(body),
        *stores_are_scalar(body),
        *parallelism_does_not_nest(body),
        *ordered_accumulations_stay_in_order(body),
    ]


def variables_are_defined_before_use(
    body: Body, outer: frozenset[Symbol] = frozenset()
) -> Iterator[str]:
    defined = set(outer)
    for step in body:
        used = symbols_in(*own_expressions(step))
        if isinstance(step, Accumulate):
            used.add(step.symbol)
        for symbol in used - defined:
            if symbol.has(Attribute.GENERATED):
                yield f"{symbol.name} is used outside its definition"
        for inner in bodies(step):
            yield from variables_are_defined_before_use(
                inner, frozenset(defined).union(defined_by(step))
            )
        if not bodies(step):
            defined.update(defined_by(step))


def constants_are_not_assigned(body: Body) -> Iterator[str]:
    steps = list(all_steps(body))
    constants = {
        symbol
        for step in steps
        if isinstance(step, Let | Loop | ParallelLoop)
        for symbol in defined_by(step)
    }
    for step in steps:
        for target in targets_of(step):
            if target.root in constants:
                yield f"{target.root.name} is a constant, and is assigned"


def leaves_are_inside_their_regions(body: Body, labels: tuple[Label, ...] = ()) -> Iterator[str]:
    for step in body:
        if isinstance(step, Leave) and step.label not in labels:
            yield f"{step.label.name} is left from outside"
        inner_labels = () if isinstance(step, ParallelLoop) else labels
        if isinstance(step, Region):
            inner_labels += (step.label,)
        for inner in bodies(step):
            yield from leaves_are_inside_their_regions(inner, inner_labels)


def stores_are_scalar(body: Body) -> Iterator[str]:
    for step in all_steps(body):
        if isinstance(step, Store) and (step.target.rank or step.value.rank):
            yield f"the store to {step.target.root.name} is not scalar"


def parallelism_does_not_nest(body: Body) -> Iterator[str]:
    for step in all_steps(body):
        if isinstance(step, ParallelLoop):
            if any(isinstance(inner, ParallelLoop) for inner in all_steps(step.body)):
                yield "a parallel loop holds another"
        elif isinstance(step, Loop) and step.has_lanes:
            inner_loops = (each for each in all_steps(step.body) if isinstance(each, Loop))
            if any(loop.has_lanes for loop in inner_loops):
                yield "a loop with lanes holds another"


def ordered_accumulations_stay_in_order(body: Body) -> Iterator[str]:
    ordered = {x.symbol for x in all_steps(body) if isinstance(x, Accumulate) and x.in_order}
    for step in all_steps(body) if ordered else ():
        may_regroup = isinstance(step, Loop) and (step.is_independent or step.has_lanes)
        if may_regroup or isinstance(step, ParallelLoop):
            for each in accumulated_outside(*bodies(step)):
                if each.symbol in ordered:
                    yield f"{each.symbol.name} must be accumulated in order, and is not"
