"""Gathers the operands of an Action, sorted by what the statement does with each."""

from __future__ import annotations

from typing import TypeVar

from esharp.ir.expressions import Designator, Expr, Opaque
from esharp.ir.statements import Action
from esharp.parse.expressions import Typer
from esharp.parse.outline import Phrase, words
from esharp.parse.tokens import Tokens

Node = TypeVar("Node", bound=Action)

_SET_BY_STATEMENT = words("stat errmsg iostat iomsg size newunit id")


def label_in(tokens: Tokens) -> int:
    """The label that comes first. No statement has the label 0, which stands for none."""
    return int(tokens.word()) if tokens.word().isdecimal() else 0


class Operands:
    def __init__(self, typer: Typer) -> None:
        self._typer = typer
        self.expressions: list[Expr] = []
        self.inputs: list[Expr] = []
        self.outputs: list[Designator | Opaque] = []
        self.handles: list[Designator] = []
        self.labels: list[int] = []

    def of(self, kind: type[Node], phrase: Phrase) -> Node:
        return kind(
            phrase.source,
            phrase.keyword,
            tuple(self.expressions),
            tuple(self.inputs),
            tuple(self.outputs),
            tuple(self.handles),
            tuple(self.labels),
        )

    def variable(self, tokens: Tokens) -> Designator | Opaque:
        return self.as_variable(self._typer.read(tokens))

    def as_variable(self, expr: Expr) -> Designator | Opaque:
        """A function may stand for a variable, if its result is a pointer."""
        if isinstance(expr, Designator | Opaque):
            return expr
        assert expr.span is not None
        return self._typer.opaque(expr.span, "it is not a variable", [expr])

    def add_handle(self, tokens: Tokens) -> None:
        handle = self.variable(tokens)
        if isinstance(handle, Designator):
            self.handles.append(handle)
        else:
            self.outputs.append(handle)

    def add_specifier(self, tokens: Tokens, *, is_output: bool = False) -> None:
        """`keyword=value`, or only a value."""
        keyword, value = (tokens.word(), tokens.cut(2)) if tokens.word(1) == "=" else ("", tokens)
        if keyword in ("err", "end", "eor"):
            self.labels.append(label_in(value))
        elif is_output or keyword in _SET_BY_STATEMENT:
            self.outputs.append(self.variable(value))
        elif value.word() not in ("", "*"):
            self.inputs.append(self._typer.read(value))
