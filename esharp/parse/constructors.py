"""Types the expressions that build a complex number, an array or a structure from its parts."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from esharp.ir.entities import UNKNOWN, Category, DerivedType, Symbol, Type
from esharp.ir.expressions import ArrayConstructor, Expr, ImpliedDo, Intrinsic, StructureConstructor
from esharp.ir.queries import first_opaque
from esharp.parse import syntax
from esharp.parse.overloads import Actual, arrange
from esharp.parse.tokens import Unreadable
from esharp.parse.type_specs import read_bare_type

if TYPE_CHECKING:
    from esharp.parse.expressions import Span, Typer


def complex_constructor(typer: Typer, node: syntax.ComplexPair) -> Expr:
    parts = (typer.typed(node.real), typer.typed(node.imaginary))
    if first_opaque(parts):
        return typer.opaque(node.span, "", parts)
    kinds = [part.type.kind for part in parts if part.type.category is Category.REAL]
    result = Type(Category.COMPLEX, max(kinds, default=typer.env.world.meaning.real_kinds[0]))
    return Intrinsic(result, 0, "cmplx", parts, span=node.span)


def array_constructor(typer: Typer, node: syntax.Constructor) -> Expr:
    inside: list[Expr] = []
    values: list[Expr] = []
    items = _items(typer, node.items, values, inside)
    try:
        if node.type_spec:
            element = read_bare_type(node.type_spec, typer.env, typer.read)
        else:
            element = values[0].type if values else UNKNOWN
    except Unreadable:
        element = UNKNOWN
    if element == UNKNOWN or first_opaque(values + inside):
        why = "the type of an array constructor is not known"
        return replace(typer.opaque(node.span, why, values + inside), rank=1)
    if not node.type_spec:
        return ArrayConstructor(element, 1, items, span=node.span)
    _, *named = typer.mentions(node.type_spec.span)
    mentions = tuple(each for each in named if not each.is_assigned)
    return ArrayConstructor(element, 1, items, node.type_spec.text, mentions, span=node.span)


def _items(
    typer: Typer, nodes: list[syntax.Node | syntax.Loop], values: list[Expr], controls: list[Expr]
) -> tuple[Expr | ImpliedDo, ...]:
    """Type a constructor's items, and gather its `values` and the `controls` of its loops."""
    items: list[Expr | ImpliedDo] = []
    for node in nodes:
        if isinstance(node, syntax.Node):
            values.append(typer.typed(node))
            items.append(values[-1])
            continue
        start, stop, *step = (typer.typed(bound) for bound in node.bounds)
        controls += [start, stop, *step]
        index = Symbol(node.variable, typer.env.index_type(node.variable))
        if index.type.category is not Category.INTEGER:
            why = f"the index {index.name} is not known to be an integer"
            controls.append(typer.opaque(node.bounds[0].span, why))
        outer, typer.env = typer.env, typer.env.with_indices([index])
        inner = _items(typer, node.items, values, controls)
        typer.env = outer
        items.append(ImpliedDo(index, start, stop, step[0] if step else None, inner))
    return tuple(items)


def structure_constructor(
    typer: Typer, derived: DerivedType, actuals: list[Actual], name: str, span: Span
) -> Expr:
    inside = [value for _, value in actuals]
    structure = _constructed(derived, actuals) if derived.is_complete else None
    if structure is None:
        return typer.opaque(span, f"esharp does not model the constructor of {name}", inside)
    if first_opaque(inside):
        return typer.opaque(span, "", inside)
    return replace(structure, spelling=name, span=span)


def _constructed(derived: DerivedType, actuals: list[Actual]) -> StructureConstructor | None:
    """The values of inherited components go into a constructor of the parent."""
    own = [
        [each.name for each in level.components[level.is_extension :]]
        for level in reversed(derived.ancestry())
    ]
    names = [name for level in own for name in level]
    parents = [each.components[0].name for each in derived.ancestry() if each.is_extension]
    values = arrange(names + parents, actuals)
    # gfortran also takes a value of the parent's type in the place of its first component.
    first = actuals[0][1].type.derived if actuals and actuals[0][0] is None else None
    if values is None or first in derived.ancestry()[1:]:
        return None
    given = dict(zip(names + parents, values, strict=True))
    if any(given[name] for name in derived.pointers):
        return None

    def of_level(level: DerivedType) -> StructureConstructor:
        listed = [given[each.name] for each in level.components]
        if level.parent and listed[0] is None:
            listed[0] = of_level(level.parent)
        return StructureConstructor(Type(Category.DERIVED, 0, level), 0, tuple(listed), level.name)

    return of_level(derived)
