"""How operators group. fparser is the oracle, but for defined operators and extensions."""

import random
from typing import Any

import pytest
from fparser.two import Fortran2003
from fparser.two.parser import ParserFactory
from fparser.two.utils import BinaryOpBase, UnaryOpBase

from esharp.ir.source import Location
from esharp.parse.syntax import Infix, Node, Prefix, parse_expression
from esharp.parse.tokens import tokenise

# The standard's grammar, weakest first: a prefix, the operators, and the most operands in a row.
LEVELS = [
    ([], [".eqv.", ".neqv."], 3),
    ([], [".or."], 3),
    ([], [".and."], 3),
    ([".not."], ["==", "/=", "<", "<=", ">", ">="], 2),
    ([], ["//"], 3),
    (["+", "-"], ["+", "-"], 3),
    ([], ["*", "/"], 3),
    ([], ["**"], 3),
]


def random_expression(chance: random.Random, level: int = 0, may_nest: bool = True) -> str:
    if level == len(LEVELS):
        if may_nest and chance.random() < 0.1:
            return f"({random_expression(chance, 0, may_nest=False)})"
        return chance.choice("abcxyz")
    prefixes, operators, most = LEVELS[level]
    words = [chance.choice(prefixes)] if prefixes and chance.random() < 0.2 else []
    words.append(random_expression(chance, level + 1, may_nest))
    for _ in range(most - 1):
        if chance.random() < 0.14:
            words += [chance.choice(operators), random_expression(chance, level + 1, may_nest)]
    return " ".join(words)


def grouped_by_us(text: str) -> str:
    def show(node: Node) -> str:
        if isinstance(node, Infix):
            return f"[{show(node.left)} {node.operator} {show(node.right)}]"
        if isinstance(node, Prefix):
            return f"[{node.operator} {show(node.operand)}]"
        return text[node.span[0] : node.span[1]]

    return show(parse_expression(tokenise(text), Location("test.f90", 1)))


def grouped_by_fparser(node: Any) -> str:
    if isinstance(node, BinaryOpBase | UnaryOpBase):
        return f"[{' '.join(map(grouped_by_fparser, node.items))}]"
    if isinstance(node, Fortran2003.Parenthesis):
        return f"[() {grouped_by_fparser(node.items[1])}]"
    return str(node).lower()


@pytest.mark.parametrize("seed", range(4))
def test_random_expressions_group_as_in_fparser(seed: int) -> None:
    ParserFactory().create(std="f2008")
    chance = random.Random(seed)
    for _ in range(200):
        text = random_expression(chance)
        assert grouped_by_us(text) == grouped_by_fparser(Fortran2003.Expr(text)), text


@pytest.mark.parametrize(
    ("text", "grouped"),
    [
        ("a*-b*c", "[[a * [- b]] * c]"),
        ("a*-b**c", "[a * [- [b ** c]]]"),
        ("a**-2*b", "[[a ** [- 2]] * b]"),
        ("a+-b*c", "[a + [- [b * c]]]"),
        (".inv.a**2", "[[.inv. a] ** 2]"),
        ("a.cross.b.and.c", "[a .cross. [b .and. c]]"),
        ("a.eqv.b.cross.c.dot.d", "[[[a .eqv. b] .cross. c] .dot. d]"),
        ("a.XOR.b", "[a .neqv. b]"),
        ("1.eq.2", "[1 == 2]"),
        ("1..lt..5e1", "[1. < .5e1]"),
        ("1.e5.gt.x", "[1.e5 > x]"),
        ("1d-3-2._dp", "[1d-3 - 2._dp]"),
        ("(/a/b/)/c", "[(/a/b/) / c]"),
    ],
)
def test_extensions_and_tight_spellings(text: str, grouped: str) -> None:
    assert grouped_by_us(text) == grouped
