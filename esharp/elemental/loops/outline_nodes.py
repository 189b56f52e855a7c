"""The pieces of an outline, which `outlines.py` makes and `sections.py` turns into sets.

For `if (k > 1) w(k) = 0`, they are `Branched("u0 > 1", [Touched("u0", stored)], [])`.
"""

from __future__ import annotations

from dataclasses import field

from esharp.ir.expressions import Expr
from esharp.ir.loops import Label, Route, Step
from esharp.records import frozen, mutable_unique


@mutable_unique
class Unknown:
    name: str
    depth: int  # of the innermost loop in which it varies; 0 for the trip itself
    value: Expr | None  # if it is the same in all trips
    is_anchored: bool = False  # each trip has this value for it, or some of the same values
    is_size: bool = False  # it is in a subscript, or in the bounds of a loop
    is_certain: bool = False  # each trip evaluates it
    mentions: int = 0


@frozen
class Text:
    """A linear expression, or a condition on some."""

    isl: str  # in the syntax of the integer set library
    unknowns: frozenset[Unknown] = frozenset()


@mutable_unique
class Node:
    routes: set[Route | None] = field(default_factory=set, kw_only=True)  # None for a jump


@mutable_unique
class Touched(Node):
    subscripts: tuple[Text, ...]
    is_write: bool
    is_sure: bool = True  # it stores all of the element


@mutable_unique
class Filled(Node):
    """The steps before have stored to each element after `below`, up to and including `last`."""

    below: Text
    last: Text


@mutable_unique
class Branched(Node):
    condition: Text
    then: list[Node]
    otherwise: list[Node]


@mutable_unique
class Repeated(Node):
    counter: Unknown
    counted: tuple[Text, Text, int] | None  # its start, stop and step, if we can follow them
    body: list[Node]
    is_endless: bool
    step: Step


@mutable_unique
class Enclosed(Node):
    label: Label
    body: list[Node]


@mutable_unique
class Left(Node):
    label: Label
