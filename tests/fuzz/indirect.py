"""Calls by way of a procedure pointer or a dummy procedure, and of statement functions."""

from __future__ import annotations

from dataclasses import replace

from fuzz.datatypes import Type
from fuzz.elementals import ELEMENTAL_FORMS
from fuzz.procedures import inner_scope
from fuzz.scope import Form, Scope
from fuzz.signatures import BOUND, Signature, some_number, value
from fuzz.tree import Node, Shape


def _is_number(type_: Type) -> bool:
    return type_.numeric and type_.kind in (2, 4, 8)


def through_pointer(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    """Its target changes from one call of `work` to the next."""
    if scope.call_depth or not _is_number(type_) or len(shape) > 2:
        return None
    if not shape and not scope.indices:
        return None  # no site would hold the call
    is_pure = not scope.leaves_pure_unsaid()
    signature = Signature(scope.pick(type_, some_number(scope)), type_, shape, False, is_pure)
    targets = [scope.new_name("f") for _ in range(2)]
    for each in targets:
        signature.define(scope, each)
    model, name = scope.new_name("like"), scope.new_name("p")
    interface = [signature.header(model), *signature.declarations, "end function"]
    scope.define(model, module="\n".join(["abstract interface", *interface, "end interface"]))
    chosen = dict(enumerate(scope.random.sample([*targets, targets[0]], 3)))
    home, place = scope.pick("dummy", "module", "component"), name
    if home == "dummy":
        actuals = {f"actual {call}": each for call, each in chosen.items()}
        declaration = f"procedure({model}) :: {name}"
        scope.define(name, actual=targets[0], dummy=name, local=declaration, **actuals)
    else:
        declaration = f"procedure({model}), pointer :: {name}"
        if home == "component":
            component, place = f"procedure({model}), pointer, nopass :: rule", f"{name}%rule"
            declaration = f"type box_{name}\n{component}\nend type\ntype(box_{name}) :: {name}"
        pointings = {f"before {call}": f"{place} => {each}" for call, each in chosen.items()}
        scope.define(name, module=declaration, **pointings)
    return Node(f"{place}({{0}})", (signature.actual(scope, shape, depth),), type_, shape, BOUND)


def statement_function(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if scope.call_depth or shape or not _is_number(type_):
        return None
    name, dummy, argument = scope.new_name("sf"), scope.new_name("u"), some_number(scope)
    inner = replace(inner_scope(scope, True, internal=True), values=(value(dummy, argument),))
    draft = scope.draft
    forms, draft.forms = draft.forms, ELEMENTAL_FORMS  # it may hold no array expression
    body = inner.unfoldable(type_, (), scope.pick(1, 2), BOUND)
    draft.forms = forms
    declarations = f"{type_} :: {name}\n{argument} :: {dummy}"
    definition = {"statement functions": f"{name}({dummy}) = {body.text}"}
    scope.define(name, local=declarations, **definition)
    actual = scope.unfoldable(argument, (), scope.pick(0, depth), BOUND)
    return Node(f"{name}({{0}})", (actual,), type_, (), BOUND)


INDIRECT_FORMS: dict[Form, float] = {through_pointer: 7, statement_function: 12}
