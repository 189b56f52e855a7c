"""Straightens the branches that hide a fold from view: those of CYCLE, and of a lazy `.and.`.

`ok = ok .and. a(i) > 0` reads `a(i)` only while `ok` holds, so it is lowered to a branch:

    when ok:    $t = a(i) > 0                   when ok
    else:       $t = .false.          ->          when .not. a(i) > 0
    ok = $t                                         ok = .false.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from esharp.elemental.jumps import ending_at
from esharp.ir import make
from esharp.ir.entities import Category
from esharp.ir.expressions import Designator, Expr, Literal, Unary
from esharp.ir.loops import Body, Declare, Region, Step, Store, When
from esharp.ir.walk import all_expressions, all_steps, targets_in, with_bodies


def with_plain_branches(body: Body) -> Body:
    own = {make.variable(x.symbol) for x in all_steps(body) if isinstance(x, Declare)}
    uses = Counter(x for x in all_expressions(body) if x in own)

    def straight(steps: Body) -> Body:
        inner = (with_bodies(step, straight) for step in steps)
        plain = [
            x for s in inner for x in (ending_at(s.label, s.body) if type(s) is Region else [s])
        ]
        later: list[Step] = []
        gone: set[Expr] = set()
        for step in reversed(plain):
            if isinstance(step, Declare) and make.variable(step.symbol) in gone:
                continue
            chosen = _chosen_by(step)
            if chosen and uses[chosen] == 3 and later and (joined := _joined(step, later[-1])):
                gone.add(chosen)
                later[-1] = joined
            else:
                later.append(step)
        return tuple(map(_as_flag, reversed(later)))

    return straight(body)


def _chosen_by(step: Step) -> Designator | None:
    """The logical that it sets to a value, or else to a constant."""
    match step:
        case When(then=[*_, Store() as value], otherwise=[Store(value=Literal()) as constant]):
            if value.target == constant.target and value.target.type.category is Category.LOGICAL:
                return value.target
    return None


def _joined(choice: Step, user: Step) -> Step | None:
    """With the step that reads the chosen logical moved into each arm."""
    assert isinstance(choice, When)
    value, constant = choice.then[-1], choice.otherwise[0]
    assert isinstance(value, Store) and isinstance(constant, Store)
    if isinstance(user, Store) and user.value == value.target:
        then: Step = replace(user, value=value.value)
        otherwise: Body = (replace(user, value=constant.value),)
    elif isinstance(user, When) and (test := tested_by(user))[0] == value.target:
        then = replace(user, condition=value.value if test[1] else make.negated(value.value))
        is_true = constant.value == Literal(constant.value.type, 0, True)
        arm = user.then if is_true == test[1] else user.otherwise
        if len(arm) > 1 or not all(isinstance(each, Store) for each in arm):
            return None
        otherwise = tuple(map(replace, arm))
    else:
        return None
    return replace(choice, then=(*choice.then[:-1], then), otherwise=otherwise)


def tested_by(step: When) -> tuple[Expr, bool]:
    """Its condition without any `.not.`, and the value that this has in the first arm."""
    test, holds = step.condition, True
    while isinstance(test, Unary) and test.operator in (".not.", "()"):
        holds ^= test.operator == ".not."
        test = test.operand
    return test, holds


def _as_flag(step: Step) -> Step:
    """Under a test of a logical, a store to it can only change it one way."""
    if not isinstance(step, When):
        return step
    flag, holds = tested_by(step)
    if not isinstance(flag, Designator) or flag not in targets_in(step.then[-1:]):
        return step
    other = Literal(flag.type, 0, not holds)
    if [(x.target, x.value) if isinstance(x, Store) else x for x in step.otherwise] != [
        (flag, other)
    ]:
        return step

    def last_store(body: Body) -> Body:
        if not body or flag in targets_in(body[:-1]):
            return body
        if not isinstance(last := body[-1], Store):
            return (*body[:-1], with_bodies(last, last_store)) if isinstance(last, When) else body
        if last.target != flag or last.value == other:
            return body
        changes = make.negated(last.value) if holds else last.value
        return (*body[:-1], When(changes, (replace(last, value=other),)))

    return replace(step, then=last_store(step.then), otherwise=())
