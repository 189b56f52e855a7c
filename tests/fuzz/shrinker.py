"""Makes a failing program smaller. Each round builds its candidates as one batch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from fuzz.builds import gfortran_outcomes
from fuzz.failures import Failure, compare
from fuzz.program import Program
from fuzz.tree import Node, block, with_a_simpler_expression, without_a_statement

_CANDIDATES_A_ROUND = 8


def shrink(failure: Failure, rounds: int = 12) -> Failure:
    tried: set[str] = set()
    for _ in range(rounds):
        candidates = []
        for candidate in _smaller(failure.program):
            if (text := candidate.module(0)) not in tried:
                tried.add(text)
                candidates.append(candidate)
            if len(candidates) == _CANDIDATES_A_ROUND:
                break
        if not candidates:
            break
        alike = [each for each in _failures(failure, candidates) if each.kind == failure.kind]
        failure = min([failure, *alike], key=lambda each: each.program.size)
    return failure


def _failures(failure: Failure, candidates: Sequence[Program]) -> list[Failure]:
    runs = zip(candidates, gfortran_outcomes(candidates), strict=True)
    return compare(failure.build, [(each, run) for each, run in runs if not run.fault])


def _smaller(program: Program) -> Iterator[Program]:
    """Each statement and call alone, and then the other changes, those that remove most first."""
    statements = program.statements.children
    if len(statements) > 1:
        yield from (replace(program, statements=block([each])) for each in statements)
    if len(program.calls) > 1:
        yield from (replace(program, calls=(each,)) for each in program.calls)
    changes = [
        *_changed(program, without_a_statement),
        *_changed(program, with_a_simpler_expression),
    ]
    smaller = (each for each in changes if each.statements.children and each.size < program.size)
    yield from sorted(smaller, key=lambda each: each.size)


def _changed(program: Program, change: Callable[[Node], Iterator[Node]]) -> Iterator[Program]:
    for statements in change(program.statements):
        yield replace(program, statements=statements)
    for definition in program.used:
        for procedure in change(definition.procedure) if definition.procedure else ():
            changed = replace(definition, procedure=procedure)
            definitions = tuple(changed if each is definition else each for each in program.used)
            yield replace(program, definitions=definitions)
