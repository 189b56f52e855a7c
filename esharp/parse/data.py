"""Reads DATA statements. What they initialise is saved, and we keep the values of plain ones.

After `data c /1.0, 2*0.5/`, the array `c` has the initial value `[1.0, 0.5, 0.5]`. Several
statements may each give some elements. A variable has no known value if we cannot read them all.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import islice, zip_longest

from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import INTEGER, Attribute, Symbol
from esharp.ir.expressions import ArrayConstructor, Expr, Intrinsic
from esharp.ir.queries import is_constant, is_simple_type
from esharp.parse.environment import Environment
from esharp.parse.expressions import Typer
from esharp.parse.operators import NUMERIC
from esharp.parse.outline import Phrase
from esharp.parse.tokens import Tokens, Unreadable

Counters = Mapping[str, int]  # of implied DOs

_MOST_VALUES = 1000


def note_data(env: Environment, phrase: Phrase, *, declares: bool = True) -> None:
    """One among the executable statements `declares` nothing for those ahead of it."""
    pieces = phrase.rest.split("/")
    pending, named = pieces[::2], list[Symbol]()
    while pending:
        for member in pending.pop().split():
            if member.word() == "(":
                inside = member.group()[0].split()
                control = [each.word(1) == "=" for each in inside]
                pending += inside[: control.index(True)] if True in control else inside
            elif member.at(0).kind == "name":
                symbol = env.variable(member.word())
                if isinstance(symbol, Symbol):
                    symbol.attributes |= Attribute.SAVE
                    if declares:
                        symbol.attributes &= ~Attribute.IMPLICIT
                    named.append(symbol)
    if env.scope.procedure is None:  # only the body of a procedure is inlined
        return
    try:
        if not all(map(_is_small, named)):
            raise Unreadable("some tables are vast")
        typer = Typer(env, phrase.source)
        for names, values in zip(pieces[::2], pieces[1::2], strict=False):
            places = (x for each in names.split() if each for x in _places(each, typer, {}))
            given = _values(values, typer)
            for place, value in zip_longest(islice(places, len(given) + 1), given):
                if place is None or value is None or not _converts(value, place[0]):
                    raise Unreadable("the values do not match the variables")
                _note_value(env, place[0], place[1], value)
    except Unreadable:
        env.world.data_values |= dict.fromkeys(named)
    for symbol in named:
        symbol.initial = _initial(symbol, env.world.data_values.get(symbol))


def _is_small(symbol: Symbol) -> bool:
    shape = constant_shape(make.variable(symbol))
    return shape is not None and math.prod(shape) <= _MOST_VALUES and is_simple_type(symbol.type)


def _values(listed: Tokens, typer: Typer) -> list[Expr]:
    values: list[Expr] = []
    for piece in listed.split():
        *repeat, written = piece.split("*") or [piece]
        if any(each.kind == "boz" for each in piece.items):
            raise Unreadable("a value is given in bits")
        count = integer_value(typer.read(repeat[0])) if repeat else 1
        value = typer.read(written)
        is_plain = is_constant(value) and is_simple_type(value.type) and not value.rank
        if not is_plain or count is None or len(values) + count > _MOST_VALUES:
            raise Unreadable("a value is no number or truth value")
        values += [value] * count
    return values


def _places(item: Tokens, typer: Typer, counters: Counters) -> Iterator[tuple[Symbol, int]]:
    """Each is a variable, and the number of elements before the one that is meant."""
    if item.word() == "(":
        inside = item.group()[0].split()
        control = next((n for n, each in enumerate(inside) if each.word(1) == "="), None)
        if control is None:
            raise Unreadable("the implied DO has no counter")
        bounds = (inside[control].cut(2), *inside[control + 1 :])
        first, last, step, *_ = (*(_integer(each, typer, counters) for each in bounds), 1, 0)
        if not step or len(bounds) < 2 or abs(last - first) > _MOST_VALUES:
            raise Unreadable("the implied DO is not understood")
        for value in range(first, last + (1 if step > 0 else -1), step):
            for each in inside[:control]:
                yield from _places(each, typer, {**counters, inside[control].word(): value})
        return
    symbol = typer.env.scope.names.get(item.word())
    shape = constant_shape(make.variable(symbol)) if isinstance(symbol, Symbol) else None
    if not isinstance(symbol, Symbol) or shape is None:
        raise Unreadable("it is no variable of the procedure")
    if len(item) == 1:
        yield from ((symbol, each) for each in range(math.prod(shape)))
        return
    if item.word(1) != "(":
        raise Unreadable("it is a component")
    listed, rest = item.cut(1).group()
    subscripts = [_integer(each, typer, counters) for each in listed.split()]
    lowers = [integer_value(each.lower) or 0 for each in symbol.dimensions]
    steps = [x - lower for x, lower in zip(subscripts, lowers, strict=False)]
    is_inside = all(0 <= x < size for x, size in zip(steps, shape, strict=False))
    if rest or len(subscripts) != len(shape) or not is_inside:
        raise Unreadable("it is no element")
    yield symbol, sum(x * math.prod(shape[:axis]) for axis, x in enumerate(steps))


def _integer(written: Tokens, typer: Typer, counters: Counters) -> int:
    if len(written) == 1 and written.word() in counters:
        return counters[written.word()]
    is_plain = not any(each.word in counters or each.word == ":" for each in written.items)
    if not is_plain or (value := integer_value(typer.read(written))) is None:
        raise Unreadable("a subscript is neither a constant nor a counter")
    return value


def _note_value(env: Environment, symbol: Symbol, position: int, value: Expr) -> None:
    known = env.world.data_values.setdefault(symbol, {})
    if known is not None and known.setdefault(position, value) != value:
        env.world.data_values[symbol] = None  # which of the two wins is gfortran's affair


def _initial(symbol: Symbol, values: dict[int, Expr] | None) -> Expr | None:
    """What DATA leaves out is zero."""
    shape, of = constant_shape(make.variable(symbol)), symbol.type
    if not values or not shape:
        return values[0] if values else None
    items = tuple(values.get(each, make.number(0, of)) for each in range(math.prod(shape)))
    listed = ArrayConstructor(of, 1, items, f"{of.category.value}({of.kind})")
    if len(shape) == 1:
        return listed
    extents = ArrayConstructor(INTEGER, 1, tuple(make.integer(each, INTEGER) for each in shape))
    return Intrinsic(of, len(shape), "reshape", (listed, extents, None, None))


def _converts(value: Expr, symbol: Symbol) -> bool:
    categories = value.type.category, symbol.type.category
    return value.type == symbol.type or all(each in NUMERIC for each in categories)
