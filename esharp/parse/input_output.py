"""Reads READ, WRITE, PRINT and the statements about files: their specifiers, and their items."""

from __future__ import annotations

from dataclasses import replace

from esharp.ir import make
from esharp.ir.entities import Category, Symbol
from esharp.ir.expressions import Expr, ImpliedDo, Opaque
from esharp.ir.statements import InputOutput, Statement
from esharp.parse import syntax
from esharp.parse.expressions import Typer
from esharp.parse.operands import Operands
from esharp.parse.outline import Phrase
from esharp.parse.tokens import Tokens, Unreadable


def read_input_output(phrase: Phrase, typer: Typer) -> Statement:
    reader, rest = _Reader(phrase, typer), phrase.rest
    if phrase.keyword != "print" and rest.word() == "(":
        control, listed = rest.group()
    else:
        length = len(rest.split()[0]) if rest else 0
        control, listed = rest.cut(0, length), rest.cut(length)
    for position, specifier in enumerate(control.split()):
        reader.specifier(position, specifier)
    loops = reader.list_of_items(listed.without(","))
    statement = reader.operands.of(InputOutput, phrase)
    statement = replace(statement, unit=reader.unit, is_asynchronous=reader.is_asynchronous)
    return replace(statement, repeated=tuple(reader.repeated), loops=loops)


class _Reader:
    def __init__(self, phrase: Phrase, typer: Typer) -> None:
        self._phrase, self._typer = phrase, typer
        self._is_output = phrase.keyword in ("print", "write")
        self._counters: set[str] = set()
        self.operands = Operands(typer)
        self.unit: Expr | None = None
        self.repeated: list[Expr] = []
        self.is_asynchronous = False

    def specifier(self, position: int, tokens: Tokens) -> None:
        operands, statement = self.operands, self._phrase.keyword
        keyword = tokens.word() if tokens.word(1) == "=" else "format" if position else "unit"
        self.is_asynchronous |= keyword == "asynchronous"
        is_answer = statement == "inquire" and keyword not in ("unit", "file")
        operands.add_specifier(tokens, is_output=is_answer)
        unit = operands.inputs[-1] if keyword == "unit" and operands.inputs else None
        has_control_list = self._phrase.rest.word() == "("  # or else this is a format
        if has_control_list and unit and unit.span and unit.span[1] == tokens.span[1]:  # not `*`
            self.unit = unit
            may_be_string = isinstance(unit, Opaque) or unit.type.category is Category.CHARACTER
            if statement == "write" and may_be_string:
                operands.outputs.append(operands.as_variable(operands.inputs.pop()))

    def list_of_items(self, tokens: Tokens) -> tuple[ImpliedDo, ...]:
        """Gives the implied DOs of an output list."""
        try:
            nodes = syntax.parse_items(tokens, self._phrase.source.location)
        except Unreadable as error:
            self.operands.outputs.append(self._typer.unread(tokens, str(error)))
            return ()
        items = self._items(nodes, is_repeated=False)
        return tuple(each for each in items if isinstance(each, ImpliedDo) and self._is_output)

    def _items(
        self, nodes: list[syntax.Node | syntax.Loop], *, is_repeated: bool
    ) -> tuple[Expr | ImpliedDo, ...]:
        items = (
            self._loop(each) if isinstance(each, syntax.Loop) else self._item(each, is_repeated)
            for each in nodes
        )
        return tuple(filter(None, items))

    def _item(self, node: syntax.Node, is_repeated: bool) -> Expr:
        item, operands = self._typer.typed(node), self.operands
        if self._phrase.keyword == "read":
            operands.outputs.append(operands.as_variable(item))
        elif not self._is_output:
            operands.inputs.append(item)
        elif is_repeated or self._names_a_counter(node):
            self.repeated.append(item)
        else:
            operands.expressions.append(item)
        return item

    def _names_a_counter(self, node: syntax.Node) -> bool:
        """An item after a loop sees the value at which the loop left its counter."""
        start, end = node.span
        tokens = self._phrase.rest.items if self._counters else ()
        return any(start <= each.start < end and each.word in self._counters for each in tokens)

    def _loop(self, loop: syntax.Loop) -> ImpliedDo | None:
        self._counters.add(loop.variable)
        counter = self._typer.env.variable(loop.variable)
        start, stop, *step = bounds = list(map(self._typer.typed, loop.bounds))
        self.operands.inputs += bounds
        items = self._items(loop.items, is_repeated=True)
        if not isinstance(counter, Symbol):
            why = f"the counter {loop.variable} is not known"
            self.operands.outputs.append(self._typer.opaque(self._phrase.rest.span, why))
            return None
        self.operands.outputs.append(make.variable(counter))
        return ImpliedDo(counter, start, stop, step[0] if step else None, items)
