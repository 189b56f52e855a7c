"""Describes a Fortran type as NumPy would hold it, or says why NumPy cannot."""

from __future__ import annotations

from typing import Any

from esharp.ir.entities import Attribute, Category, Type
from esharp.ir.layouts import Member, layout_of, why_no_layout
from esharp.ir.queries import INDIRECT
from esharp.reasons import Reason, Refusal

_LETTERS = {Category.INTEGER: "i", Category.REAL: "f", Category.COMPLEX: "c", Category.LOGICAL: "i"}


def numpy_format(of: Type) -> Any:
    """What `numpy.dtype` takes, but with lists for its tuples, as JSON has them."""
    if why := why_no_layout(of.derived):
        raise Refusal(Reason.UNSUPPORTED, why)
    if not of.derived and of.category not in _LETTERS:
        raise Refusal(Reason.UNSUPPORTED, f"it takes a value of {of.category.value} type")
    layout = layout_of(of)
    if of.derived and not layout.size:
        raise Refusal(Reason.UNSUPPORTED, f"type {of.derived.name} has no components")
    if of.derived:
        return {
            "names": [each.symbol.name for each in layout.members],
            "formats": list(map(_field, layout.members)),
            "offsets": [each.offset for each in layout.members],
            "itemsize": layout.size,
        }
    if of.category is Category.LOGICAL and layout.size == 1:
        return "?"
    return f"{'V' if of.kind > 8 else _LETTERS[of.category]}{layout.size}"


def _field(member: Member) -> Any:
    name, of = member.symbol.name, member.symbol.type
    if member.symbol.has(INDIRECT | Attribute.PROCEDURE):
        message = f"the component {name} refers to other storage, as no NumPy field can"
        raise Refusal(Reason.POINTER, message)
    is_string = of.category is Category.CHARACTER
    element = f"{'S' if of.kind == 1 else 'U'}{member.length}" if is_string else numpy_format(of)
    # The axes of a NumPy field are in C's order.
    return [element, list(member.shape[::-1])] if member.shape else element
