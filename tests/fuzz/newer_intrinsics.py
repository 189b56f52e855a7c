"""FINDLOC, BACK, complex parts, BOZ arguments, ieee_arithmetic, and the older specific names."""

from __future__ import annotations

import re

from fuzz.datatypes import DOUBLE, INTEGER, LOGICAL, REAL, Type
from fuzz.scope import Form, Scope
from fuzz.transformations import mask
from fuzz.tree import Node, Shape

_COMPLEX = Type("complex", 4)
# By the result's type: a template, its arguments' type, and whether it keeps whole numbers whole.
# Each takes arguments within 100, and gives a result within 10000.
_FUNCTIONS: dict[Type, list[tuple[str, Type, bool]]] = {
    INTEGER: [
        *((x, INTEGER, True) for x in ("iabs({0})", "isign({0}, {1})", "idim({0}, {1})")),
        *((x, INTEGER, True) for x in ("max0({0}, {1})", "lshift(iabs({0}), 2)", "rshift({0}, 3)")),
        *((x, INTEGER, True) for x in ('iand({0}, z"f3")', 'ieor(o"17", {0})', 'ior({0}, b"101")')),
        *((x, REAL, True) for x in ("ifix({0})", "max1({0}, {1})", "nint(aint({0}) + 0.5)")),
        *((x, DOUBLE, True) for x in ("idint({0})", "idnint({0})")),
    ],
    REAL: [
        *((x, INTEGER, True) for x in ("float({0})", "amax0({0}, {1})")),
        *((x, REAL, True) for x in ("(amin1({0}, {1}) + 0)", "amod({0}, 7.0)", "ieee_rint({0})")),
        *((x, REAL, False) for x in ("alog(abs({0}) + 1)", "sind({0})", "cosd({0})", "atand({0})")),
        *((x, REAL, False) for x in ("ieee_copy_sign({0}, {1})", "ieee_next_after({0}, 200.0)")),
        ("sngl({0})", DOUBLE, True),
        ("cabs({0})", _COMPLEX, False),
    ],
    DOUBLE: [
        ("dfloat({0})", INTEGER, True),
        ("dprod({0}, {1})", REAL, True),
        *((x, DOUBLE, True) for x in ("dabs({0})", "dnint({0})", "(dmax1({0}, {1}) + 0)")),
        *((x, DOUBLE, True) for x in ("ieee_scalb({0}, 3)", "ieee_rem({0}, 8.0_8)")),
        *((x, DOUBLE, False) for x in ("dsqrt(dabs({0}))", "dcos({0})", "dsind({0})")),
        ("atan2d({0}, abs({1}) + 1)", DOUBLE, False),
    ],
    LOGICAL: [
        *((x, REAL, True) for x in ("ieee_is_nan({0})", "ieee_unordered({0}, {1})")),
        *((x, DOUBLE, True) for x in ("ieee_is_finite({0})", "ieee_is_normal({0})")),
        ("ieee_is_negative({0})", REAL, False),
        ("(ieee_class({0}) == ieee_positive_normal)", DOUBLE, True),
    ],
}


def specific(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    suited = [each for each in _FUNCTIONS.get(type_, ()) if each[2] or not scope.draft.exact]
    if not suited:
        return None
    template, argument, _ = scope.pick(*suited)
    if "ieee_class" in template and not shape:
        return None  # gfortran misreads that as a scalar MASK
    operands = [scope.unfoldable(argument, shape, depth, 100)]
    operands += [scope.operand(argument, shape, 0, 100)] if "{1}" in template else []
    return Node(template, tuple(operands), type_, shape, 10_000 if type_.numeric else 0)


def complex_part(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if type_ not in (REAL, DOUBLE):
        return None
    whole = scope.draft.leaf(scope, Type("complex", type_.kind), shape)
    if not re.match(r"[apx]\d", whole.template):
        return None
    # In parentheses, since gfortran passes a part of an array wrongly to some procedures.
    template = f"({whole.template}%{scope.pick('re', 'im')} * 1)"
    return Node(template, whole.children, type_, shape, whole.bound, is_real_data=True)


def search(scope: Scope, type_: Type, shape: Shape, depth: int) -> Node | None:
    if type_ != INTEGER or len(shape) > 3:
        return None
    position, extent = (
        scope.random.randint(0, len(shape)),
        scope.some_extent(scope.room_beside(shape)),
    )
    source, dim = (*shape[:position], extent, *shape[position:]), f", dim={position + 1}"
    if shape in ((1,), (2,), (3,)) and scope.chance(0.7):
        source, dim = scope.some_shape(shape[0]), ""
    held = scope.type_of("integer", "real")
    operands = [scope.expression(held, source, depth, scope.pick(5, 100))]
    call = f"findloc({{0}}, {held.literal(scope.pick(0, 1, 3))}"
    call = scope.pick(call, call, "maxloc({0}", "minloc({0}") + dim
    is_misread = dim and len(source) > 2 and call.startswith("findloc")  # by gfortran, with a mask
    if scope.chance(0.3) and not is_misread:
        operands.append(mask(scope, source, 1))
        call += ", mask={1}"
    back = scope.pick(".true.", ".false.", "zero == 0")
    # From the back and with no DIM, gfortran misreads any array with gaps, or else the mask.
    if not dim and call.startswith("findloc"):
        call = call.replace("{0}", "({0})").replace("{1}", "({1})")
    elif not dim and "mask" in call:
        back = ".false."
    call += f", back={back}" if scope.chance(0.6) or not call.startswith("findloc") else ""
    return Node(f"{call})", tuple(operands), type_, shape, max(*source, 1))


NEWER_FORMS: dict[Form, float] = {specific: 22, complex_part: 5, search: 8}
