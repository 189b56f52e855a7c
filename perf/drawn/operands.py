"""The variables of one drawn statement, and the sections of them that it names.

Every operand is a variable of its own. Its extents are `n1`, `n2` and `n3`, which only the run
tells, so that one build serves every size.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

INTEGERS = ("integer(1)", "integer(2)", "integer(4)", "integer(4)", "integer(8)")
REALS = ("real(4)", "real(8)", "real(8)")
COMPLEXES = ("complex(4)", "complex(8)")
LOGICALS = ("logical(1)", "logical(4)", "logical(4)")
STRINGS = tuple(f"character({length})" for length in (1, 3, 8, 20, 80))
# The types of the components, which are called x, y and z.
STRUCTURES = {
    "type(pair)": ("real(8)", "real(8)"),
    "type(trio)": ("integer(4)", "integer(4)", "integer(4)"),
    "type(mixed)": ("real(4)", "real(8)", "integer(2)"),
    "type(named)": ("character(12)", "integer(8)", "complex(8)"),
}
ORDERED = (*INTEGERS, *REALS, *REALS)
NUMBERS = (*ORDERED, *COMPLEXES)
ANY_TYPE = (*NUMBERS, *LOGICALS[:2], *STRINGS[::2], *STRUCTURES)

Shape = Sequence[str]


@dataclass(frozen=True)
class Variable:
    name: str
    type: str
    extents: tuple[str, ...] = ()
    contents: str = "values"  # or "cut" or "order": see support.c
    is_result: bool = False
    may_grow: bool = False


@dataclass
class Operands:
    """Its methods add a variable, and give the text that names it."""

    chance: random.Random
    variables: list[Variable] = field(default_factory=list)
    ranks: Sequence[int] = (1, 1, 2, 2, 3)
    rank: int = 0

    def __post_init__(self) -> None:
        self.form = self.chance.choice(["allocatable", "allocatable", "assumed", "explicit"])
        self._has_sections = self.chance.random() < 0.4

    def pick(self, *choices: str) -> str:
        return self.chance.choice(choices)

    def shape(self, *ranks: int) -> list[str]:
        self.rank = self.chance.choice(ranks or self.ranks)
        return ["n1", "n2", "n3"][: self.rank]

    def whole(self, of: str, shape: Shape = (), contents: str = "values", **marks: bool) -> str:
        name = "abcdefghpqrsuvw"[len(self.variables)]
        self.variables.append(Variable(name, of, tuple(shape), contents, **marks))
        return name

    def array(self, of: str, shape: Shape, *, is_result: bool = False) -> str:
        """A whole array, or some section of a larger one."""
        if not shape or not self._has_sections or self.chance.random() < 0.4:
            return self.whole(of, shape, is_result=is_result)
        extents, subscripts = list(shape), [":"] * len(shape)
        axis = self.chance.randrange(len(shape))
        way = self.pick("inside", "inside", "stride", "backward", "slab", "component", "indexed")
        holders = [(x, parts.index(of)) for x, parts in STRUCTURES.items() if of in parts]
        if way == "component" and holders:
            holder, number = self.chance.choice(holders)
            return f"{self.whole(holder, shape, is_result=is_result)}%{'xyz'[number]}"
        if way == "indexed":
            subscripts[axis] = self.whole("integer(4)", [shape[axis]], "order")
        elif way == "stride":
            step = self.pick("2", "3")
            extents[axis], subscripts[axis] = f"{step} * {shape[axis]}", f"::{step}"
        elif way == "backward":
            subscripts[axis] = f"{shape[axis]}:1:-1"
        elif way == "slab":
            extents.insert(axis, "3")
            subscripts.insert(axis, "2")
        else:
            extents = [f"{each} + 2" for each in shape]
            subscripts = [f"2:{each} + 1" for each in shape]
        return f"{self.whole(of, extents, is_result=is_result)}({', '.join(subscripts)})"

    def result(self, of: str, shape: Shape = ()) -> str:
        return self.array(of, shape, is_result=True)

    def mask(self, shape: Shape) -> str:
        """It is true for the share of its elements that the run chooses."""
        if self.chance.random() < 0.4:
            return self.array(self.pick(*LOGICALS), shape)
        of = self.pick("integer(4)", *REALS)
        return f"{self.array(of, shape)} < {self.whole(of, contents='cut')}"


def kind_of(of: str) -> int:
    """For a string, its length."""
    return int(of.partition("(")[2][:-1])
