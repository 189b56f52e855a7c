"""Says which work on strings a kernel can do: it copies and compares those of fixed length.

Each function returns if its expression passes, and otherwise raises a `Refusal`. A scalar that the
host names, such as a dummy `key` of assumed length, may have any length.
"""

from __future__ import annotations

from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Literal, Unary
from esharp.ir.queries import is_inquiry
from esharp.ir.strings import (
    STRING_ORDERS,
    characters_before,
    declared_length,
    fixed_length,
    is_string,
    length_inquiry,
)
from esharp.ir.walk import children
from esharp.partition.evaluation import Evaluation
from esharp.reasons import Reason, Refusal

_LONGEST_OWN = 4096  # each lane has a copy on the stack


def check_strings(expr: Expr, evaluation: Evaluation) -> None:
    """Of one node that the kernel evaluates, whatever its type."""
    if is_string(expr) and expr.type.kind != 1:
        raise Refusal(Reason.CHARACTER, f"its strings are of kind {expr.type.kind}")
    if isinstance(expr, Designator):
        if is_string(expr):
            _check_variable(expr, evaluation)
    elif isinstance(expr, Binary):
        if is_string(expr):
            raise Refusal(Reason.CHARACTER, "it joins strings")
    elif isinstance(expr, Intrinsic):
        takes_strings = not is_inquiry(expr) and any(map(is_string, children(expr)))
        if (takes_strings or is_string(expr)) and expr.name not in ("merge", *STRING_ORDERS):
            raise Refusal(Reason.CHARACTER, f"{expr.name} works on strings")
    elif is_string(expr) and not isinstance(expr, Literal | Unary):
        raise Refusal(Reason.CHARACTER, "it computes a string")


def check_own_string(variable: Symbol, *, is_declared: bool) -> None:
    """Of a variable that the kernel defines."""
    length = declared_length(variable) if is_declared and not variable.rank else None
    if length is None or length > _LONGEST_OWN:
        message = (
            "each element needs its own array of strings, or a string of no small fixed length"
        )
        raise Refusal(Reason.CHARACTER, message)


def _check_variable(place: Designator, evaluation: Evaluation) -> None:
    symbol = place.parts[-1].symbol
    if symbol.has(Attribute.ALIAS):  # gfortran's descriptor for an associate name may be wrong
        raise Refusal(Reason.CHARACTER, f"the string {symbol.name} is another name for a variable")
    if symbol is place.root and not evaluation.host_can_name(symbol):
        raise Refusal(Reason.CHARACTER, f"the site cannot name the string {symbol.name}")
    if characters_before(place) is None or (place.substring and fixed_length(place) is None):
        raise Refusal(Reason.CHARACTER, f"a substring of {symbol.name} has no constant bounds")
    if declared_length(symbol) is None:
        whole = Designator(place.type, 0, place.parts)
        if not evaluation.is_host_value(length_inquiry(whole)):
            raise Refusal(Reason.CHARACTER, f"{symbol.name} has no fixed length")
