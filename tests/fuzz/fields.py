"""Arithmetic on objects that hold an allocatable array, as in `u = u - dt * (u * slope(u))`.

Each operator builds its result in one of the ways that real projects do.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from fuzz.datatypes import DOUBLE, INTEGER, REAL, Type
from fuzz.procedures import add_procedure, prefix_of
from fuzz.scope import Scope
from fuzz.statements import Step
from fuzz.tree import PRODUCT, SUM, Node, Shape, code
from fuzz.variables import declared_bounds, deferred_bounds, digest

_FIELD = Type("field")  # for the shrinker, which swaps values of one type
_LARGEST = 5  # of the first values, so that nothing that follows can round or overflow
_OPERATORS = {"+": "plus", "-": "minus", "*": "times"}
_WAYS_TO_BUILD = (
    "r%data = {value}",
    "r%data = {value}\nr%tag = a%tag + 1",
    "allocate (r%data, mold=a%data)\nr%data = {value}",
    "allocate (r%data, source=a%data)\nr%tag = a%tag\nr%data({all}) = {value}",
    "call r%copy(a)\nr%data = {value}",
)


@dataclass
class _Kind:
    """A type of field in the making."""

    scope: Scope
    name: str
    number: Type
    shape: Shape
    is_pure: bool
    is_bound: bool  # its operators are bindings, and not interfaces
    procedures: dict[str, tuple[str, str]] = field(default_factory=dict)  # generic, and PASS
    variables: list[str] = field(default_factory=list)

    def function(self, job: str, generic: str, dummies: str, other: str, value: str) -> str:
        """Of the field `a`, and perhaps of `b`, which has the type `other`."""
        name = f"{job}_{self.name}"
        if name not in self.procedures:
            self.procedures[name] = generic, ", pass(a)" if dummies.startswith("b") else ""
            way = self.scope.pick(*_WAYS_TO_BUILD)
            lines = [
                f"{prefix_of(False, self.is_pure)}function {name}({dummies}) result(r)",
                f"{self.passed}, intent(in) :: a",
                *([f"{other}, intent(in) :: b"] if other else []),
                f"type({self.name}) :: r",
                way.format(value=value, all=", ".join(":" * len(self.shape))),
                "end function",
            ]
            add_procedure(self.scope, name, "\n".join(lines))
        return name

    @property
    def passed(self) -> str:
        return f"{'class' if self.is_bound else 'type'}({self.name})"

    def variable(self) -> Node:
        scope = self.scope
        if len(self.variables) < 3 and (not self.variables or scope.chance(0.4)):
            self.variables.append(scope.new_name("w"))
        return Node(scope.pick(*self.variables), type=_FIELD, bound=_LARGEST)

    def expression(self, depth: int) -> Node:
        scope = self.scope
        if depth == 0:
            return self.variable()
        first = self.expression(depth - 1)
        form = scope.pick("fields", "fields", "scalar", "reversed", "shift")
        if form == "shift":
            shift = (
                f"cshift(a%data, {scope.pick(1, -1)}, {scope.random.randint(1, len(self.shape))})"
            )
            name = self.function("slope", "", "a", "", f"{shift} - a%data")
            return Node(f"{name}({{0}})", (first,), _FIELD, (), 2 * first.bound)
        if form != "fields":
            dummies, template = ("a, b", "{0:7} * s") if form == "scalar" else ("b, a", "s * {0:8}")
            self.function(form, "operator(*)", dummies, str(self.number), "b * a%data")
            factor = f"{'int' if self.number == INTEGER else 'real'}(zero + 2, {self.number.kind})"
            template = template.replace("s", factor)
            return Node(template, (first,), _FIELD, (), 2 * first.bound, PRODUCT)
        second = self.expression(scope.random.randrange(depth))
        operator = scope.pick(*("+-*" if first.bound * second.bound < 1000 else "+-"))
        value = f"a%data {operator} b%data"
        self.function(_OPERATORS[operator], f"operator({operator})", "a, b", self.passed, value)
        if operator == "*":
            bound = first.bound * second.bound
            return Node("{0:7} * {1:8}", (first, second), _FIELD, (), bound, PRODUCT)
        bound = first.bound + second.bound
        return Node(f"{{0:6}} {operator} {{1:7}}", (first, second), _FIELD, (), bound, SUM)

    def define(self, has_finalizer: bool) -> None:
        scope, name = self.scope, self.name
        bindings, interfaces = [f"procedure :: copy => copy_{name}"], []
        copy = [f"{prefix_of(False, self.is_pure)}subroutine copy_{name}(r, a)"]
        copy += [f"class({name}), intent(inout) :: r", f"class({name}), intent(in) :: a"]
        copy += ["r%data = a%data\nr%tag = a%tag + 10\nend subroutine"]
        add_procedure(scope, f"copy_{name}", "\n".join(copy))
        if scope.chance(0.4):
            bindings.append("generic :: assignment(=) => copy")
        if has_finalizer:
            bindings.append(f"final :: final_{name}")
            final = f"subroutine final_{name}(a)\ntype({name}), intent(inout) :: a"
            add_procedure(scope, f"final_{name}", f"{final}\nfinals = finals + 1\nend subroutine")
        for each, (generic, passing) in self.procedures.items():
            if generic and self.is_bound:
                bindings += [f"procedure{passing} :: {each}", f"generic :: {generic} => {each}"]
            elif generic:
                interfaces.append(f"interface {generic}\nmodule procedure {each}\nend interface")
        data = f"{self.number}, allocatable :: data{deferred_bounds(len(self.shape))}"
        text = [f"type :: {name}", "integer :: tag = 0", data, "contains", *bindings, "end type"]
        scope.define(name, module="\n".join([*text, *interfaces]))
        for each in self.variables:
            self._define_variable(each)

    def _define_variable(self, name: str) -> None:
        scope, count = self.scope, math.prod(self.shape)
        bounds = declared_bounds(tuple(scope.pick(1, 1, 0) for _ in self.shape), self.shape)
        data = f"{count}, {scope.random.randrange(9999)}, {_LARGEST}_8, 1.0_8"
        setup = f"allocate ({name}%data{bounds})\ncall fill_{self.number.tag}({name}%data, {data})"
        declaration = f"type({self.name}) :: {name}"
        if scope.chance(0.5):
            scope.define(name, local=declaration, setup=setup)
            return
        dummy = {
            "actual": name,
            "dummy": name,
            "local": declaration.replace(" ::", ", intent(inout) ::"),
        }
        after = f"deallocate ({name}%data)"
        scope.define(name, owner=declaration, before=setup, after=after, **dummy)


def count_of_finals(scope: Scope, step: Step) -> str:
    scope.define("finals", module="integer(8) :: finals", before="finals = 0")
    return step.show(scope, "finals", "finals")


def field_arithmetic(scope: Scope, step: Step) -> Node:
    is_pure, shape = not scope.leaves_pure_unsaid(), step.shape[:2]
    number, name = scope.pick(REAL, DOUBLE, INTEGER), scope.new_name("field")
    kind = _Kind(scope, name, number, shape, is_pure, is_bound=scope.chance(0.7))
    value = kind.expression(scope.pick(1, 2, 2, 3))
    result = kind.variable().text
    has_finalizer = not is_pure and scope.chance(0.35)
    kind.define(has_finalizer)
    data = f"{result}%data"
    shows = [
        step.show(scope, data, digest(number, data, math.prod(shape))),
        step.show(scope, "tag and bound", f"100_8 * {result}%tag + lbound({data}, 1)"),
        *([count_of_finals(scope, step)] if has_finalizer else []),
    ]
    return code("\n".join([f"{result} = {{0}}", *shows]), value)


FIELD_STATEMENTS = {field_arithmetic: 16}
