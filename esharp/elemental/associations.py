"""Lowers ASSOCIATE and SELECT TYPE, in an inlined procedure or a DO CONCURRENT.

An associate name is bound to its selector as a dummy is to its argument, and needs no step of its
own. SELECT TYPE becomes the one branch that the object's dynamic type chooses.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from esharp.elemental.arrays import Array, whole_array
from esharp.elemental.builder import Builder
from esharp.elemental.calls import stored_value
from esharp.elemental.dispatch import by_dynamic_type
from esharp.elemental.references import element, section
from esharp.ir import make
from esharp.ir.entities import Category, DerivedType, Scope, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.queries import is_whole_array
from esharp.ir.statements import Construct, Statement
from esharp.reasons import Reason, Refusal


def run_with_names(
    b: Builder, construct: Construct, run: Callable[[Sequence[Statement]], None]
) -> None:
    values = {name: selected(b, selector) for name, selector in construct.selectors}
    scope: Scope | None = construct.scopes[0] if construct.scopes else None
    if construct.keyword == "selecttype":
        ((name, value),) = values.items()
        assert isinstance(value, Designator | Array)
        scope = by_dynamic_type(b, value, lambda each: _branch(construct, name, each))
    if scope is not None:
        with b.binding({_name_in(scope, name): value for name, value in values.items()}):
            run(scope.body)


def selected(b: Builder, selector: Expr) -> Expr | Array:
    if selector.type.category is Category.CHARACTER:
        raise Refusal(Reason.CHARACTER, "an associate name stands for a string")
    if not isinstance(selector, Designator):
        if not selector.rank:
            return b.let("selector", b.scalar(selector))
        return whole_array(stored_value(b, selector))
    # gfortran can be given a whole array under its own name, but only a kernel knows our sections.
    if not selector.rank or (is_whole_array(selector) and not b.in_kernel):
        return element(b, selector, pinned=True)
    array = section(b, selector, pinned=True)
    array = array if array.is_place else b.materialised(array)
    return array if is_whole_array(selector) else replace(array, lowers=(make.ONE,) * array.rank)


def _name_in(scope: Scope, name: str) -> Symbol:
    symbol = scope.names[name]
    if not isinstance(symbol, Symbol) or symbol.type.category is Category.UNKNOWN:
        raise Refusal(Reason.NOT_UNDERSTOOD, f"the associate name {name} is not understood")
    return symbol


def _branch(construct: Construct, name: str, dynamic: DerivedType) -> Scope | None:
    """TYPE IS comes first, then the CLASS IS of the nearest ancestor, and then CLASS DEFAULT."""
    branches = {
        (guard, None if guard == "classdefault" else _name_in(scope, name).type.derived): scope
        for guard, scope in zip(construct.guards, construct.scopes, strict=True)
    }
    wanted = [("typeis", dynamic), *(("classis", each) for each in dynamic.ancestry())]
    return next(filter(None, map(branches.get, [*wanted, ("classdefault", None)])), None)
