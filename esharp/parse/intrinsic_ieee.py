"""Recognises the functions of the module ieee_arithmetic, by whatever name a USE gives them.

They become intrinsics of the IR. The module's types are not modelled, so a class is understood only
where its constant is written out: in `ieee_value(x, ieee_quiet_nan)` and in
`ieee_class(x) == ieee_positive_inf`.
"""

from __future__ import annotations

from collections.abc import Sequence

from esharp.ir import make
from esharp.ir.entities import INTEGER, Scope, UnknownName
from esharp.ir.expressions import Expr
from esharp.ir.intrinsics import IEEE_CLASSES, IEEE_FUNCTIONS
from esharp.parse import syntax
from esharp.parse.overloads import Actual


class IeeeName(UnknownName):
    """Its `name` is the module's own."""


def is_only_in_arithmetic(name: str) -> bool:
    """Whether ieee_exceptions and ieee_features surely lack it."""
    is_class = name.replace("subnormal", "denormal") in IEEE_CLASSES
    return is_class or name in IEEE_FUNCTIONS or name == "ieee_selected_real_kind"


def ieee_function(scope: Scope, name: str) -> str | None:
    """The intrinsic that a reference to `name` calls, if it is the module's."""
    own = _own_name(scope, name)
    if own == "ieee_selected_real_kind":
        return "selected_real_kind"
    return own if own in IEEE_FUNCTIONS and own != "ieee_class" else None


def with_class_typed(
    scope: Scope, arguments: Sequence[syntax.Argument], actuals: list[Actual]
) -> list[Actual]:
    """For `ieee_value`. `actuals` are the typed `arguments`."""
    pairs = zip(arguments, actuals, strict=True)
    return [(key, _class_of(scope, node.value) or value) for node, (key, value) in pairs]


def class_test(scope: Scope, sides: Sequence[syntax.Node]) -> tuple[syntax.Node, Expr] | None:
    """The `x` and the class, if the sides of a comparison are `ieee_class(x)` and a constant."""
    for call, other in (sides, sides[::-1]):
        match call:
            case syntax.Reference(steps=[syntax.Step(name=name, lists=[[argument]])]):
                is_class = _own_name(scope, name) == "ieee_class"
                if is_class and isinstance(argument.value, syntax.Node):
                    constant = _class_of(scope, other)
                    return (argument.value, constant) if constant else None
    return None


def _class_of(scope: Scope, node: object) -> Expr | None:
    match node:
        case syntax.Reference(steps=[syntax.Step(name=name, lists=[])]):
            own = _own_name(scope, name).replace("subnormal", "denormal")
            return make.integer(IEEE_CLASSES.index(own), INTEGER) if own in IEEE_CLASSES else None
    return None


def _own_name(scope: Scope, name: str) -> str:
    entity = scope.lookup(name)
    if not isinstance(entity, IeeeName):
        return ""
    # The module of an older gfortran has fewer names, and then a host's would be seen.
    while scope.parent is not None:
        scope = scope.parent
        if scope.names.get(name, entity) is not entity:
            return ""
    return entity.name
