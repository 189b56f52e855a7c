"""Reads a type declaration, and gives a variable or component what it declares."""

from __future__ import annotations

from dataclasses import replace

from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import INTEGER, Attribute, Dimension, Shape, Symbol
from esharp.ir.expressions import Literal
from esharp.parse.environment import TypeSpec
from esharp.parse.expressions import Typer
from esharp.parse.grammar import read_attribute
from esharp.parse.outline import type_spec_length
from esharp.parse.tokens import Tokens, Unreadable
from esharp.parse.type_specs import ONE, with_length
from esharp.records import frozen

FLAGS = {
    "parameter": Attribute.PARAMETER,
    "intent(in)": Attribute.INTENT_IN,
    "intent(out)": Attribute.INTENT_OUT,
    "intent(inout)": Attribute.INTENT_IN | Attribute.INTENT_OUT,
    "optional": Attribute.OPTIONAL,
    "value": Attribute.VALUE,
    "allocatable": Attribute.ALLOCATABLE,
    "pointer": Attribute.POINTER,
    "target": Attribute.TARGET,
    "save": Attribute.SAVE,
    "contiguous": Attribute.CONTIGUOUS,
    "volatile": Attribute.VOLATILE,
    "asynchronous": Attribute.TARGET,
}


class AssumedRank(Unreadable):
    pass


@frozen
class Declarator:
    """One name of a declaration, and what follows it."""

    name: str
    bounds: Tokens | None = None
    length: Tokens | None = None
    initial: Tokens | None = None
    is_coarray: bool = False
    has_data: bool = False  # the old form `a /1, 2/`


@frozen
class Declaration:
    type_spec: Tokens
    attributes: list[str]
    declarators: list[Declarator]


def read_declaration(tokens: Tokens, type_length: int | None = None) -> Declaration:
    length = type_spec_length(tokens) if type_length is None else type_length
    *before, listed = tokens.cut(length).without(",").split("::") or [tokens]
    attributes, bounds = [], None
    for attribute in before[0].split() if before else ():
        attributes.append(read_attribute(attribute))
        if attributes[-1] == "dimension":
            bounds, _ = attribute.cut(1).group()
    declarators = read_declarators(listed)
    if bounds:
        declarators = [replace(each, bounds=each.bounds or bounds) for each in declarators]
    if "codimension" in attributes:
        declarators = [replace(each, is_coarray=True) for each in declarators]
    return Declaration(tokens.cut(0, length), attributes, declarators)


def read_declarators(tokens: Tokens) -> list[Declarator]:
    declarators = []
    in_data = False
    for piece in tokens.split():
        if not in_data:
            declarators.append(_declarator(piece))
        if in_data or declarators[-1].has_data:
            in_data ^= len(piece.split("/")) % 2 == 0
    return declarators


def _declarator(tokens: Tokens) -> Declarator:
    name, rest = tokens.name(), tokens.cut(1)
    bounds = length = None
    if rest.word() == "(":
        bounds, rest = rest.group()
    is_coarray = rest.word() == "["
    if is_coarray:
        _, rest = rest.group()
    if rest.word() == "*":
        stop = 1 + rest.at(1).width
        length, rest = rest.cut(1, stop), rest.cut(stop)
    if rest.word() not in ("", "=", "=>", "/"):
        raise Unreadable("its declaration is not understood")
    initial = rest.cut(1) if rest.word() in ("=", "=>") else None
    return Declarator(name, bounds, length, initial, is_coarray, rest.word() == "/")


def give_type(symbol: Symbol, spec: TypeSpec, typer: Typer) -> None:
    symbol.type, symbol.length = spec.type, spec.length
    symbol.attributes &= ~(Attribute.POLYMORPHIC | Attribute.DEFERRED_LENGTH)
    symbol.attributes |= spec.attributes
    tokens = spec.length_tokens
    if tokens and integer_value(spec.length) is None:
        typer.env.world.postpone(lambda: setattr(symbol, "length", typer.read(tokens)))


def declare(
    symbol: Symbol,
    declarator: Declarator,
    spec: TypeSpec | None,
    attributes: list[str],
    typer: Typer,
) -> None:
    for attribute in attributes:
        symbol.attributes |= FLAGS.get(attribute, Attribute.NONE)
    if declarator.is_coarray:
        rank = len(declarator.bounds.split()) if declarator.bounds else symbol.rank
        symbol.dimensions = (Dimension(None, None),) * rank
        raise Unreadable("it is a coarray")
    if spec is not None:
        if declarator.length:
            spec = with_length(spec, declarator.length, typer.read)
        give_type(symbol, spec, typer)
    if bounds := declarator.bounds:
        _give_bounds(symbol, bounds, typer)
        given = [each for one in symbol.dimensions for each in (one.lower, one.upper) if each]
        if any(integer_value(bound) is None for bound in given):
            # A bound may name a dummy that is typed further on, or a function not yet read.
            typer.env.world.postpone(lambda: _read_bounds_again(symbol, bounds, typer))
    settle_shape(symbol)
    if declarator.initial:
        symbol.initial = typer.read(declarator.initial)
        if symbol.shape is Shape.ASSUMED_SIZE:
            _take_shape_from_value(symbol)
    is_initialised = declarator.initial or declarator.has_data
    if is_initialised and symbol.owner and not symbol.has(Attribute.PARAMETER):
        symbol.attributes |= Attribute.SAVE


def settle_shape(symbol: Symbol) -> None:
    """`a(:)` is deferred, not assumed, once `a` is known to be allocatable or a pointer."""
    if symbol.rank and symbol.has(Attribute.ALLOCATABLE | Attribute.POINTER):
        symbol.shape = Shape.DEFERRED
        symbol.dimensions = (Dimension(None, None),) * symbol.rank


def _give_bounds(symbol: Symbol, bounds: Tokens, typer: Typer) -> None:
    if bounds.word() == ".":
        raise AssumedRank("it has assumed rank")
    dimensions = []
    shape = Shape.EXPLICIT
    for dimension in bounds.split():
        *lower, upper = dimension.split(":") or [dimension]
        if not upper:
            shape = Shape.ASSUMED_SHAPE
        elif upper.word() == "*":
            shape = Shape.ASSUMED_SIZE
        dimensions.append(
            Dimension(
                typer.read(lower[0]) if lower and lower[0] else ONE,
                None if upper.word() in ("", "*") else typer.read(upper),
            )
        )
    symbol.dimensions, symbol.shape = tuple(dimensions), shape


def _read_bounds_again(symbol: Symbol, bounds: Tokens, typer: Typer) -> None:
    if not symbol.has(Attribute.PARAMETER) and bounds.word() != ".":
        _give_bounds(symbol, bounds, typer)


def _take_shape_from_value(symbol: Symbol) -> None:
    extents = constant_shape(symbol.initial) if symbol.initial else None
    lowers = [integer_value(dimension.lower) for dimension in symbol.dimensions]
    if extents is None or len(extents) != symbol.rank or None in lowers:
        raise Unreadable("its shape could not be worked out")
    symbol.shape = Shape.EXPLICIT
    symbol.dimensions = tuple(
        Dimension(dimension.lower, Literal(INTEGER, 0, (lower or 0) + extent - 1))
        for dimension, lower, extent in zip(symbol.dimensions, lowers, extents, strict=True)
    )
