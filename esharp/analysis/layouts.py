"""Where gfortran puts the bytes of a type."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import Category, Symbol, Type
from esharp.ir.queries import INDIRECT
from esharp.reasons import Reason, Refusal

_LETTERS = {Category.INTEGER: "i", Category.REAL: "f", Category.COMPLEX: "c", Category.LOGICAL: "i"}


@dataclass(frozen=True)
class Layout:
    format: Any  # what `numpy.dtype` takes, but with lists for its tuples, as JSON has them
    size: int
    alignment: int


def layout_of(of: Type) -> Layout:
    if of.derived:
        return _structure(of)
    if of.category not in _LETTERS:
        raise Refusal(Reason.UNSUPPORTED, f"it takes a value of {of.category.value} type")
    part = 16 if of.kind > 8 else of.kind
    size = part * (2 if of.category is Category.COMPLEX else 1)
    if of.category is Category.LOGICAL and size == 1:
        return Layout("?", 1, 1)
    return Layout(f"{'V' if of.kind > 8 else _LETTERS[of.category]}{size}", size, part)


def offset_of(component: Symbol, holder: Type) -> int:
    members = layout_of(holder).format
    return int(members["offsets"][members["names"].index(component.name)])


def _structure(of: Type) -> Layout:
    assert of.derived is not None
    if not of.derived.is_complete or not of.derived.components:
        raise Refusal(Reason.UNSUPPORTED, f"the layout of type {of.derived.name} is not known")
    members = list(map(_member, of.derived.components))
    offsets, end = [], 0
    for each in members:
        offsets.append(end + -end % each.alignment)
        end = offsets[-1] + each.size
    alignment = max(each.alignment for each in members)
    size = end + -end % alignment
    fields = {
        "names": [each.name for each in of.derived.components],
        "formats": [each.format for each in members],
        "offsets": offsets,
        "itemsize": size,
    }
    return Layout(fields, size, alignment)


def _member(component: Symbol) -> Layout:
    if component.has(INDIRECT):
        message = f"the component {component.name} refers to other storage, as no NumPy field can"
        raise Refusal(Reason.POINTER, message)
    of, shape = component.type, constant_shape(make.variable(component))
    length = integer_value(component.length) if of.category is Category.CHARACTER else 1
    if shape is None or length is None:
        raise Refusal(Reason.UNSUPPORTED, f"the size of {component.name} is not known")
    if of.category is Category.CHARACTER:
        length = max(length, 0)
        one = Layout(f"{'S' if of.kind == 1 else 'U'}{length}", length * of.kind, of.kind)
    else:
        one = layout_of(of)
    if not shape:
        return one
    # The axes of a NumPy field are in C's order.
    return Layout([one.format, list(shape[::-1])], one.size * math.prod(shape), one.alignment)
