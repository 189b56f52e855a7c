"""Finds the loops and branches that GO TO makes of a list of statements.

The list is cut into blocks at its labels and after its jumps. Blocks that reach one another form a
cycle, and the rest are put in an order in which every jump goes forward:

       x = 1                     block  x = 1
    10 x = x / 2                 cycle
       if (x > y) go to 10         block  x = x / 2; if (x > y) go to 10
       y = x                     block  y = x

`bodies.py` then lowers a cycle to a Repeat, and each jump to a Leave. A cycle that can be entered
at two blocks has no such form.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import field, replace
from heapq import heappop, heappush

from esharp.ir import make
from esharp.ir.entities import Category
from esharp.ir.expressions import Expr
from esharp.ir.loops import Body, Label, Leave, Region, Step, When
from esharp.ir.statement_walk import all_statements, inner_bodies
from esharp.ir.statements import Action, Construct, Do, Forall, GoTo, If, Jump, Statement
from esharp.ir.walk import all_steps
from esharp.reasons import Reason, Refusal
from esharp.records import mutable, mutable_unique


@mutable_unique
class Block:
    position: int
    statements: list[Statement] = field(default_factory=list)
    labels: set[int] = field(default_factory=set)  # those that lead to it
    next: Block | None = None  # where its last statement falls through to
    successors: list[Block] = field(default_factory=list)


@mutable
class Cycle:
    head: Block
    pieces: list[Block | Cycle]  # the first is the head


def head_of(piece: Block | Cycle) -> Block:
    return piece if isinstance(piece, Block) else piece.head


def statements_of(piece: Block | Cycle) -> list[Statement]:
    if isinstance(piece, Block):
        return piece.statements
    return [statement for each in piece.pieces for statement in statements_of(each)]


def end_label(loop: Do | Forall) -> int | None:
    """That of its END DO. A terminal statement is in the body, and has its label there."""
    last: Statement = loop
    while isinstance(last, Do | Forall) and last.body and last.end == loop.end:
        last = last.body[-1]
    return loop.end.label if loop.end and last.source.start != loop.end.start else None


def _label_after(statement: Statement) -> int | None:
    """A jump to the END IF of a construct is one to what follows it."""
    if isinstance(statement, If):
        return statement.end.label if statement.end else None
    if isinstance(statement, Construct) and statement.keyword != "do" and statement.scopes:
        return statement.scopes[-1].end.label if statement.scopes[-1].end else None
    return None


def _jumps_in(statement: Statement) -> set[int]:
    inside = all_statements([statement]) if inner_bodies(statement) else [statement]
    return {x for each in inside if isinstance(each, GoTo) for x in each.labels or ()}


def blocks_of(body: Sequence[Statement], end: int | None, taken: Iterable[int]) -> list[Block]:
    """Empty if no jump in the body lands in it. The last block is its end, and has no statement.

    A one-line IF shares its label with its action, so the labels of outer lists are `taken`.
    """
    places = {end: len(body)}
    for position, statement in enumerate(body):
        places |= {statement.source.label: position, _label_after(statement): position + 1}
    own = {label for label in places.keys() - set(taken) if label is not None}
    jumps = [_jumps_in(each) & own for each in body] if own else []
    if not any(jumps):
        return []
    cuts = {0, len(body), *(places[label] for each in jumps for label in each)}
    cuts |= {position + 1 for position, each in enumerate(jumps) if each}
    blocks = {position: Block(position) for position in sorted(cuts)}
    block = blocks[0]
    for position, statement in enumerate(body):
        block.statements.append(statement)
        for label in sorted(jumps[position]):
            blocks[places[label]].labels.add(label)
            block.successors.append(blocks[places[label]])
        if following := blocks.get(position + 1):
            if not (isinstance(statement, Jump) or _never_falls_through(statement)):
                block.next = following
                block.successors.append(following)
            block = following
    return list(blocks.values())


def _never_falls_through(statement: Statement) -> bool:
    return isinstance(statement, Action) and not statement.falls_through


def in_order(blocks: Sequence[Block]) -> list[Block | Cycle]:
    """Those that the first reaches, with the end last, and otherwise as near as written."""
    entry = Block(-1, successors=[blocks[0]])
    return [*_ordered(entry, set(blocks[:-1]))[1:], blocks[-1]]


def _ordered(head: Block, members: set[Block]) -> list[Block | Cycle]:
    """The jumps to `head`, and those that leave `members`, do not count."""

    def successors(block: Block) -> list[Block]:
        return [each for each in block.successors if each in members and each is not head]

    groups = _groups(head, {each: successors(each) for each in (head, *members)})
    group_of = {block: number for number, group in enumerate(groups) for block in group}
    entries: list[list[Block]] = [[] for _ in groups]
    for block, number in group_of.items():
        for each in successors(block):
            entries[group_of[each]] += [each] if group_of[each] != number else []
    waiting = [len(each) for each in entries]
    ready = [(head.position, group_of[head])]
    pieces: list[Block | Cycle] = []
    while ready:
        number = heappop(ready)[1]
        first, *others = dict.fromkeys(entries[number] or [head])
        if others:
            where = others[0].statements[0].source.location
            raise Refusal(Reason.UNSUPPORTED, "GO TO enters a loop at two statements", where)
        is_cycle = len(groups[number]) > 1 or first in successors(first)
        pieces.append(Cycle(first, _ordered(first, set(groups[number]))) if is_cycle else first)
        for each in (x for block in groups[number] for x in successors(block)):
            if group_of[each] != number:
                waiting[group_of[each]] -= 1
                if not waiting[group_of[each]]:
                    heappush(ready, (each.position, group_of[each]))
    return pieces


def _groups(head: Block, successors: dict[Block, list[Block]]) -> list[list[Block]]:
    """The sets of blocks that reach one another, among those that `head` reaches."""
    finished: list[Block] = []
    predecessors: dict[Block, list[Block]] = {head: []}
    path = [(head, iter(successors[head]))]
    while path:
        block, remaining = path[-1]
        if (following := next(remaining, None)) is None:
            finished.append(path.pop()[0])
            continue
        if following not in predecessors:
            path.append((following, iter(successors[following])))
        predecessors.setdefault(following, []).append(block)
    groups: list[list[Block]] = []
    for block in reversed(finished):
        group = [block] if block in predecessors else []
        pending = predecessors.pop(block, [])
        for each in pending:  # grows as we go
            if each in predecessors:
                group.append(each)
                pending += predecessors.pop(each)
        groups += [group] if group else []
    return groups


def choices_of(jump: GoTo, value: Expr) -> list[tuple[Expr, int]]:
    """A computed GO TO or an arithmetic IF goes to the first label whose condition holds."""
    assert jump.labels is not None
    if jump.falls_through:
        numbered = enumerate(jump.labels, 1)
        return [(make.compare(value, "==", make.integer(n, value.type)), x) for n, x in numbered]
    if value.type.category not in (Category.INTEGER, Category.REAL):
        raise Refusal(Reason.NOT_UNDERSTOOD, "the arithmetic IF tests no integer or real")
    # A NaN goes to the last label, as it does under gfortran.
    below, at, above = jump.labels
    if below == at:
        tests = [("<=", below)] if at != above else []
    else:
        tests = [("<", below)] * (below != above) + [("==", at)] * (at != above)
    zero = make.number(0, value.type)
    return [*((make.compare(value, test, zero), x) for test, x in tests), (make.TRUE, above)]


def ending_at(label: Label, body: Body) -> Body:
    """The steps of a Region, with plain branches in its place where those will do."""
    leaves = (position for position, step in enumerate(body) if _leaves(step, label))
    if (first := next(leaves, None)) is None:
        return body
    before, step, rest = body[:first], body[first], body[first + 1 :]
    if isinstance(step, Leave):
        return before
    if isinstance(step, When) and not (rest and _goes_on(step.then) and _goes_on(step.otherwise)):
        then, otherwise = (
            ending_at(label, arm + rest if _goes_on(arm) else arm)
            for arm in (step.then, step.otherwise)
        )
        if otherwise and not then:
            step = replace(step, condition=make.negated(step.condition))
            then, otherwise = otherwise, ()
        return (*before, replace(step, then=then, otherwise=otherwise))
    return (*before, Region(label, body[first:]))


def _leaves(step: Step, label: Label) -> bool:
    return any(isinstance(each, Leave) and each.label is label for each in all_steps([step]))


def _goes_on(body: Body) -> bool:
    last = body[-1] if body else None
    if isinstance(last, When):
        return _goes_on(last.then) or _goes_on(last.otherwise)
    return not isinstance(last, Leave)
