"""From a seed to a deterministic program."""

from __future__ import annotations

from random import Random

from fuzz.datatypes import WEIGHTS
from fuzz.designators import leaf
from fuzz.elementals import ELEMENTAL_FORMS
from fuzz.fields import FIELD_STATEMENTS
from fuzz.impurity import IMPURE_STATEMENTS
from fuzz.indirect import INDIRECT_FORMS
from fuzz.liberties import take_liberties
from fuzz.nests import generate_nest
from fuzz.newer_intrinsics import NEWER_FORMS
from fuzz.objects import OBJECT_FORMS, OBJECT_STATEMENTS
from fuzz.procedures import call
from fuzz.program import LAWLESS_CALLS, MOST_STATEMENTS, Program
from fuzz.runs import run
from fuzz.scope import Draft, Scope
from fuzz.statements import STATEMENTS, Step, concurrent, forall, function_call
from fuzz.transformations import ARRAY_FORMS
from fuzz.tree import Node, block

_FORMS = {**ELEMENTAL_FORMS, **ARRAY_FORMS, call: 2}
_MODERN_FORMS = {**_FORMS, call: 12, **OBJECT_FORMS, **INDIRECT_FORMS, **NEWER_FORMS}
_MODERN_STATEMENTS = {
    **STATEMENTS,
    **{function_call: 16, forall: 10, concurrent: 10},
    **OBJECT_STATEMENTS,
    **FIELD_STATEMENTS,
    **IMPURE_STATEMENTS,
}
_PLACEMENTS = {"plain": 6, "internal": 1.5, "pure": 1.5, "recursive": 1}
# Compile time follows the length of the text, so a program ends early when it has this much.
_ENOUGH_TEXT, _ENOUGH_LAWLESS_TEXT, _ENOUGH_MODERN_TEXT = 700, 250, 450
FIRST_FUSION_SEED = 1_000_000  # from here on, statements come in runs
FIRST_LAWLESS_SEED = 2_000_000  # from here on, programs break the standard
FIRST_MODERN_SEED = 3_000_000  # from here on, they follow it again, with objects and files
FIRST_NEST_SEED = 4_000_000  # from here on, each is one DO nest
LARGE = 10_000_000  # added to a seed of any kind, it makes the loops longer


def generate(seed: int) -> Program:
    kind, is_large = seed % LARGE, seed >= LARGE
    if kind >= FIRST_NEST_SEED:
        return generate_nest(seed, is_large)
    random = Random(seed)
    is_modern = kind >= FIRST_MODERN_SEED
    draft = Draft(
        random,
        exact=seed % 3 == 0,
        placement=random.choices(list(_PLACEMENTS), list(_PLACEMENTS.values()))[0],
        palette=random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=2),
        leaf=leaf,
        forms=_MODERN_FORMS if is_modern else _FORMS,
        favours_fusion=seed % 4 == 0 if is_modern else kind >= FIRST_FUSION_SEED,
        is_modern=is_modern,
        is_large=is_large,
    )
    scope = Scope(draft, draft.variables)
    is_lawful = is_modern or kind < FIRST_LAWLESS_SEED
    lawful = _MODERN_STATEMENTS if is_modern else STATEMENTS
    shape, makers = (scope.some_shape(), lawful) if is_lawful else take_liberties(scope)
    enough = _ENOUGH_TEXT if is_lawful else _ENOUGH_LAWLESS_TEXT
    enough = _ENOUGH_MODERN_TEXT if is_modern else enough
    statements: list[Node] = []
    while len(statements) < MOST_STATEMENTS and _length(draft, statements) < enough:
        if is_lawful and scope.chance(0.35):
            shape = scope.some_shape()
        step = Step(len(statements) + 1, shape)
        make = (
            run
            if is_lawful and scope.for_fusion(0.5 if is_modern else 0.9)
            else scope.weighted(makers)
        )
        if statement := make(scope, step):
            statements.append(step.shown(scope, statement))
    definitions = tuple(draft.definitions.values())
    # A modern program's objects and procedure pointers have other targets in each call.
    calls = (0,) if is_lawful and not is_modern else (0, *LAWLESS_CALLS)
    is_cut = is_modern and scope.chance(0.8)
    body = block(statements)
    return Program(
        seed, draft.exact, draft.placement, definitions, body, calls, is_lawful, is_modern, is_cut
    )


def _length(draft: Draft, statements: list[Node]) -> int:
    procedures = (each.procedure for each in draft.definitions.values() if each.procedure)
    return sum(len(node.text) for node in (*statements, *procedures))
