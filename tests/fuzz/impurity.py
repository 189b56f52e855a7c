"""Statements whose calls have effects, so that their number and their order show in the output."""

from __future__ import annotations

from fuzz.datatypes import INTEGER
from fuzz.designators import target
from fuzz.fields import count_of_finals
from fuzz.procedures import add_procedure
from fuzz.scope import Scope
from fuzz.statements import Step, limit_of, store
from fuzz.tree import Node, code
from fuzz.variables import declared_bounds

# Ways for `r` to come from state that the call changes. Some look harmless at first sight.
_EFFECTS = (
    "{state} = mod({state} * 3 + x, 97)\nr = {state}",
    "r = {state}\nif (x > 50) {state} = x",
    "integer :: last = 0\nr = last\nlast = x",
    "integer :: last\ndata last /1/\nr = last\nif (mod(x, 3) == 0) last = x",
    "integer :: last\nsave last\nif ({state} == 0) last = 0\n{state} = 1\nr = last\nlast = x",
    "integer, pointer :: there\nthere => {state}\nr = there\nthere = x",
    "r = {state}\ncall keep_{state}(x)",
    "r = {state}\nassociate (alias => {state})\nalias = x\nend associate",
    "r = {state}\ndo {state} = 1, mod(x, 4)\nr = r + 1\nend do",
)


def _integer_statement(scope: Scope, step: Step, template: str) -> Node:
    """Assigns what `template` makes of an array of integers within 99."""
    argument = scope.expression(INTEGER, step.shape, scope.pick(0, 1), 99)
    call = Node(template, (argument,), INTEGER, step.shape, 200)
    destination = target(scope, INTEGER, step.shape, use="pass")
    return store(scope, step, destination, scope.fitted(call, limit_of(scope, destination)))


def with_effects(scope: Scope, step: Step) -> Node | None:
    if scope.needs_pure:
        return None
    name, state = scope.new_name("f"), scope.new_name("state")
    scope.define(state, module=f"integer, target :: {state}", before=f"{state} = 0")
    keep = f"subroutine keep_{state}(x)\ninteger, intent(in) :: x\n{state} = x\nend subroutine"
    add_procedure(scope, f"keep_{state}", keep)
    head = f"impure elemental function {name}(x) result(r)\ninteger, intent(in) :: x\ninteger :: r"
    body = scope.pick(*_EFFECTS).format(state=state)
    add_procedure(scope, name, f"{head}\n{body}\nend function")
    statement = _integer_statement(scope, step, f"{name}({{0}})")
    return code(f"{{0}}\n{step.show(scope, state, f'int({state}, 8)')}", statement)


def with_finalizer(scope: Scope, step: Step) -> Node | None:
    if scope.needs_pure:
        return None
    shown, name = count_of_finals(scope, step), scope.new_name("counted")
    definition = f"type :: {name}\ninteger :: k = 1\ncontains\nfinal :: final_{name}\nend type"
    scope.define(name, module=definition)

    def procedure(kind: str, job: str, *body: str) -> str:
        head = f"impure elemental {kind} {job}_{name}(x){' result(r)' * (kind == 'function')}"
        add_procedure(scope, f"{job}_{name}", "\n".join([head, *body, f"end {kind}"]))
        return f"{job}_{name}"

    typed, whole = f"type({name})", "integer, intent(in) :: x"
    procedure("subroutine", "final", f"{typed}, intent(inout) :: x", "finals = finals + 1")
    local = procedure(
        "function", "local", whole, "integer :: r", f"{typed} :: own", "r = x + own%k"
    )
    make = procedure("function", "make", whole, f"{typed} :: r", "r%k = x")
    read = procedure("function", "read", f"{typed}, intent(in) :: x", "integer :: r", "r = x%k")
    clear = procedure("subroutine", "clear", f"{typed}, intent(out) :: x", "x%k = 2 * x%k")
    array = scope.new_name("a")
    bounds = declared_bounds((1,) * len(step.shape), step.shape)
    scope.define(array, local=f"{typed} :: {array}{bounds}")
    ahead, template = scope.pick(
        ("", f"{local}({{0}})"),
        ("", f"{read}({make}({{0}}))"),
        (f"{array} = {name}(7)\n", f"{{0:6}} + {read}({array})"),
        (f"{array}%k = 7\n", f"{{0:6}} + {array}%k"),
        (f"call {clear}({array})\n", f"{{0:6}} + {array}%k"),
    )
    return code(f"{ahead}{{0}}\n{shown}", _integer_statement(scope, step, f"({template})"))


IMPURE_STATEMENTS = {with_effects: 6, with_finalizer: 6}
