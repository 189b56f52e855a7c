"""A Pratt parser of expressions. Its trees are untyped: `f(x)` may be an element or a call."""

from __future__ import annotations

from esharp.ir.source import Location, SourceError
from esharp.parse import limits
from esharp.parse.tokens import Token, Tokens, Unreadable
from esharp.records import mutable


@mutable
class Node:
    span: tuple[int, int]


@mutable
class Constant(Node):
    token: Token


@mutable
class Colons:
    lower: Node | None
    upper: Node | None
    stride: Node | None


@mutable
class Argument:
    keyword: str | None
    value: Node | Colons


@mutable
class Step:
    """One name of a reference, and the parenthesised lists after it."""

    name: str
    lists: list[list[Argument]]


@mutable
class Reference(Node):
    steps: list[Step]


@mutable
class Prefix(Node):
    operator: str  # "()" for parentheses
    operand: Node


@mutable
class Infix(Node):
    operator: str
    left: Node
    right: Node


@mutable
class ComplexPair(Node):
    real: Node
    imaginary: Node


@mutable
class Loop:
    items: list[Node | Loop]
    variable: str
    bounds: list[Node]  # start, stop and perhaps step


@mutable
class Constructor(Node):
    type_spec: Tokens | None
    items: list[Node | Loop]


_DEFINED_BINARY, _NOT, _PRODUCT, _POWER, _DEFINED_UNARY = 1, 5, 9, 10, 11
_PRECEDENCE = {
    ".eqv.": 2,
    ".neqv.": 2,
    ".or.": 3,
    ".and.": 4,
    **dict.fromkeys(["==", "/=", "<", "<=", ">", ">="], 6),
    "//": 7,
    "+": 8,
    "-": 8,
    "*": _PRODUCT,
    "/": _PRODUCT,
    "**": _POWER,
}
_CONSTANTS = frozenset(["integer", "real", "logical", "string", "boz"])


def check_depth(depth: int, location: Location) -> None:
    if depth > limits.EXPRESSION_DEPTH:
        raise SourceError(
            f"{location}: the expression is deeper than the limit of "
            f"{limits.EXPRESSION_DEPTH} operations"
        )


def parse_expression(tokens: Tokens, location: Location) -> Node:
    parser = _Parser(tokens, location)
    node = parser.expression()
    parser.expect("")
    return node


def parse_items(tokens: Tokens, location: Location) -> list[Node | Loop]:
    """An input or output list."""
    parser = _Parser(tokens, location)
    items = parser.items() if tokens else []
    parser.expect("")
    return items


class _Parser:
    def __init__(self, tokens: Tokens, location: Location) -> None:
        self._tokens = tokens
        self._location = location
        self._at = 0
        self._depth = 0

    def _peek(self, ahead: int = 0) -> Token:
        return self._tokens.at(self._at + ahead)

    def _accept(self, word: str) -> bool:
        found = self._tokens.word(self._at) == word
        self._at += found
        return found

    def expect(self, word: str) -> None:
        if not self._accept(word):
            raise Unreadable(f"'{self._peek().word}' is not understood here")

    def _span_from(self, start: int) -> tuple[int, int]:
        return start, self._peek(-1).end

    def expression(self, weakest: int = _DEFINED_BINARY) -> Node:
        self._depth += 1
        check_depth(self._depth, self._location)
        left = self._operand(weakest)
        while True:
            token = self._peek()
            precedence = _PRECEDENCE.get(token.word, _DEFINED_BINARY * (token.kind == "dotted"))
            if precedence < weakest:
                self._depth -= 1
                return left
            self._at += 1
            right = self.expression(_POWER if precedence == _POWER else precedence + 1)
            left = Infix((left.span[0], right.span[1]), token.word, left, right)

    def _operand(self, weakest: int) -> Node:
        token = self._peek()
        if token.kind == "name":
            return self._reference()
        self._at += 1
        if token.kind in _CONSTANTS:
            return Constant((token.start, token.end), token)
        if token.word == "(":
            return self._parenthesised(token)
        if token.word in ("(/", "["):
            return self._constructor(token)
        if token.word in ("+", "-"):
            # After `*` or `**`, gfortran gives a sign only the next power: a*-b*c is (a*(-b))*c.
            operand = self.expression(max(weakest, _PRODUCT))
        elif token.kind == "dotted":
            operand = self.expression(_NOT if token.word == ".not." else _DEFINED_UNARY)
        else:
            raise Unreadable(f"'{token.word}' is not understood here")
        return Prefix(self._span_from(token.start), token.word, operand)

    def _parenthesised(self, opener: Token) -> Node:
        inner = self.expression()
        imaginary = self.expression() if self._accept(",") else None
        self.expect(")")
        if imaginary is None:
            return Prefix(self._span_from(opener.start), "()", inner)
        return ComplexPair(self._span_from(opener.start), inner, imaginary)

    def _reference(self) -> Reference:
        start = self._peek().start
        steps: list[Step] = []
        while not steps or self._accept("%"):
            steps.append(Step(self._tokens.name(self._at), []))
            self._at += 1
            while self._accept("("):
                steps[-1].lists.append(self._arguments())
        return Reference(self._span_from(start), steps)

    def _arguments(self) -> list[Argument]:
        arguments: list[Argument] = []
        while not self._accept(")"):
            if arguments:
                self.expect(",")
            keyword = None
            if self._peek(1).word == "=":
                keyword = self._tokens.name(self._at)
                self._at += 2
            arguments.append(Argument(keyword, self._subscript()))
        return arguments

    def _subscript(self) -> Node | Colons:
        lower = self._bound()
        if self._accept("::"):
            return Colons(lower, None, self.expression())
        if self._accept(":"):
            upper = self._bound()
            return Colons(lower, upper, self.expression() if self._accept(":") else None)
        if lower is None:
            raise Unreadable("an argument is missing")
        return lower

    def _bound(self) -> Node | None:
        return None if self._peek().word in (":", "::", ",", ")") else self.expression()

    def _constructor(self, opener: Token) -> Constructor:
        closer = "]" if opener.word == "[" else "/)"
        type_spec = None
        length = 0
        while self._peek(length).word not in ("::", ",", closer, ""):
            length += self._peek(length).width
        if self._peek(length).word == "::":
            type_spec = self._tokens.cut(self._at, self._at + length)
            self._at += length + 1
        items = [] if self._peek().word == closer else self.items()
        self.expect(closer)
        return Constructor(self._span_from(opener.start), type_spec, items)

    def items(self) -> list[Node | Loop]:
        items = [self._item()]
        while self._peek(2).word != "=" and self._accept(","):
            items.append(self._item())
        return items

    def _item(self) -> Node | Loop:
        if not self._at_implied_do():
            return self.expression()
        self.expect("(")
        items = self.items()
        self.expect(",")
        variable = self._tokens.name(self._at)
        self._at += 2
        bounds = [self.expression()]
        while self._accept(","):
            bounds.append(self.expression())
        self.expect(")")
        if len(bounds) not in (2, 3):
            raise Unreadable("the bounds of an implied DO are not understood")
        return Loop(items, variable, bounds)

    def _at_implied_do(self) -> bool:
        opener = self._peek()
        ahead = 1
        while opener.word == "(" and ahead < opener.width:
            if self._peek(ahead).word == "=":
                return True
            ahead += self._peek(ahead).width
        return False
