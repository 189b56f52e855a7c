"""From a seed to a deterministic program."""

from __future__ import annotations

from random import Random

from fuzz.datatypes import WEIGHTS
from fuzz.designators import leaf
from fuzz.elementals import ELEMENTAL_FORMS
from fuzz.liberties import take_liberties
from fuzz.procedures import call
from fuzz.program import LAWLESS_CALLS, MOST_STATEMENTS, Program
from fuzz.runs import run
from fuzz.scope import Draft, Scope
from fuzz.statements import STATEMENTS, Step
from fuzz.transformations import ARRAY_FORMS
from fuzz.tree import Node, block

_FORMS = {**ELEMENTAL_FORMS, **ARRAY_FORMS, call: 2}
_PLACEMENTS = {"plain": 6, "internal": 1.5, "pure": 1.5, "recursive": 1}
# Compile time follows the length of the text, so a program ends early when it has this much.
_ENOUGH_TEXT, _ENOUGH_LAWLESS_TEXT = 700, 250
FIRST_FUSION_SEED = 1_000_000  # from here on, statements come in runs
FIRST_LAWLESS_SEED = 2_000_000  # from here on, programs break the standard


def generate(seed: int) -> Program:
    random = Random(seed)
    draft = Draft(
        random,
        exact=seed % 3 == 0,
        placement=random.choices(list(_PLACEMENTS), list(_PLACEMENTS.values()))[0],
        palette=random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=2),
        leaf=leaf,
        forms=_FORMS,
        favours_fusion=seed >= FIRST_FUSION_SEED,
    )
    scope = Scope(draft, draft.variables)
    is_lawful = seed < FIRST_LAWLESS_SEED
    shape, makers = (scope.some_shape(), STATEMENTS) if is_lawful else take_liberties(scope)
    enough = _ENOUGH_TEXT if is_lawful else _ENOUGH_LAWLESS_TEXT
    statements: list[Node] = []
    while len(statements) < MOST_STATEMENTS and _length(draft, statements) < enough:
        if is_lawful and scope.chance(0.35):
            shape = scope.some_shape()
        step = Step(len(statements) + 1, shape)
        make = run if is_lawful and scope.for_fusion(0.9) else scope.weighted(makers)
        if statement := make(scope, step):
            statements.append(step.shown(scope, statement))
    definitions = tuple(draft.definitions.values())
    calls = (0,) if is_lawful else (0, *LAWLESS_CALLS)
    return Program(seed, draft.exact, draft.placement, definitions, block(statements), calls)


def _length(draft: Draft, statements: list[Node]) -> int:
    procedures = (each.procedure for each in draft.definitions.values() if each.procedure)
    return sum(len(node.text) for node in (*statements, *procedures))
