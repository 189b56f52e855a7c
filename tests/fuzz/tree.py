"""Program text as a tree, and the ways to make a tree smaller while it stays valid.

Whatever keeps an operation legal, such as the `ior(..., 1)` around a divisor, is in the template
of its node. So any child may be swapped for another of its type and shape that is no larger.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from fuzz.datatypes import Type

Shape = tuple[int, ...]

# Precedences. `{0:7}` in a template puts parentheses around a child that binds less tightly than 7.
EQUIVALENCE, OR, AND, NOT, COMPARISON, CONCATENATION, SUM, PRODUCT, POWER, PRIMARY = range(10)

_BLOCK = "<block>"


@dataclass(frozen=True)
class Node:
    template: str
    children: tuple[Node, ...] = ()
    type: Type | None = None  # None for what is not a value: a statement or its target
    shape: Shape = ()
    bound: float = 0  # on the magnitude; for a complex number, on |re| + |im|
    precedence: int = PRIMARY
    binds_index: bool = False  # its children mean nothing outside it
    is_real_data: bool = False

    @cached_property
    def text(self) -> str:
        if self.template == _BLOCK:
            return "\n".join(child.text for child in self.children)
        return self.template.format(*self.children)

    def __format__(self, tightness: str) -> str:
        return f"({self.text})" if tightness and self.precedence < int(tightness) else self.text

    @property
    def reads_real_data(self) -> bool:
        return self.is_real_data or any(child.reads_real_data for child in self.children)


def code(template: str, *children: Node) -> Node:
    return Node(template, children)


def block(statements: Iterable[Node]) -> Node:
    """Statements of which any may be left out."""
    return Node(_BLOCK, tuple(statements))


def slots(count: int, start: int = 0, separator: str = ", ") -> str:
    return separator.join(f"{{{number}}}" for number in range(start, start + count))


def without_a_statement(node: Node) -> Iterator[Node]:
    if node.template == _BLOCK:
        for position in range(len(node.children)):
            yield replace(node, children=node.children[:position] + node.children[position + 1 :])
    if node.type is None:
        for position, child in enumerate(node.children):
            for smaller in without_a_statement(child):
                yield _with_child(node, position, smaller)


def with_a_simpler_expression(node: Node) -> Iterator[Node]:
    if node.type is not None and node.children:
        for inner in _descendants(node):
            if (inner.type, inner.shape) == (node.type, node.shape) and inner.bound <= node.bound:
                yield inner
        if not node.shape and not node.type.derived and (node.bound >= 2 or not node.type.numeric):
            yield Node(node.type.literal(1), type=node.type, bound=node.bound)
    for position, child in enumerate(node.children):
        for smaller in with_a_simpler_expression(child):
            yield _with_child(node, position, smaller)


def _descendants(node: Node) -> Iterator[Node]:
    if not node.binds_index:
        for child in node.children:
            yield child
            yield from _descendants(child)


def _with_child(node: Node, position: int, child: Node) -> Node:
    return replace(
        node, children=(*node.children[:position], child, *node.children[position + 1 :])
    )
