"""Reads DATA statements. What they initialise is saved, and we keep the values of plain ones.

After `data c /1.0, 2*0.5/`, the array `c` has the initial value `[1.0, 0.5, 0.5]`.
"""

from __future__ import annotations

from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import ArrayConstructor, Expr
from esharp.ir.queries import is_constant, is_simple_type
from esharp.parse.environment import Environment
from esharp.parse.expressions import Typer
from esharp.parse.operators import NUMERIC
from esharp.parse.outline import Phrase
from esharp.parse.tokens import Tokens

_MOST_VALUES = 1000


def note_data(env: Environment, phrase: Phrase) -> None:
    pieces = phrase.rest.split("/")
    pending = pieces[::2]
    while pending:
        for member in pending.pop().split():
            if member.word() == "(":
                inside = member.group()[0].split()
                control = [each.word(1) == "=" for each in inside]
                pending += inside[: control.index(True)] if True in control else inside
            elif member.at(0).kind == "name":
                symbol = env.variable(member.word())
                if isinstance(symbol, Symbol):
                    symbol.attributes = (symbol.attributes | Attribute.SAVE) & ~Attribute.IMPLICIT
    procedure = env.scope.procedure
    if procedure and procedure.result:  # few subroutines are inlined, and some hold vast tables
        for names, values in zip(pieces[::2], pieces[1::2], strict=False):
            _keep_values(names, _values(values, Typer(env, phrase.source)), env)


def _values(listed: Tokens, typer: Typer) -> list[Expr]:
    """None at all, unless each is a number or a truth value."""
    values: list[Expr] = []
    for piece in listed.split():
        *repeat, written = piece.split("*") or [piece]
        if any(each.kind == "boz" for each in piece.items):
            return []
        count = integer_value(typer.read(repeat[0])) if repeat else 1
        value = typer.read(written)
        is_plain = is_constant(value) and is_simple_type(value.type) and not value.rank
        if not is_plain or count is None or len(values) + count > _MOST_VALUES:
            return []
        values += [value] * count
    return values


def _keep_values(names: Tokens, values: list[Expr], env: Environment) -> None:
    """As far as the names are whole scalars and vectors."""
    for name in filter(None, names.split()):
        symbol = env.scope.names.get(name.word())
        if len(name) != 1 or not isinstance(symbol, Symbol) or symbol.rank > 1:
            return
        shape, of = constant_shape(make.variable(symbol)), symbol.type
        count = shape[0] if shape else 1
        own, values = values[:count], values[count:]
        if shape is None or len(own) < count or not all(_converts(each, symbol) for each in own):
            return
        spec = f"{of.category.value}({of.kind})"
        symbol.initial = ArrayConstructor(of, 1, tuple(own), spec) if symbol.rank else own[0]


def _converts(value: Expr, symbol: Symbol) -> bool:
    categories = value.type.category, symbol.type.category
    return value.type == symbol.type or all(each in NUMERIC for each in categories)
