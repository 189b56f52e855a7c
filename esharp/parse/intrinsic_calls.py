"""The arguments, type and rank of a reference to an intrinsic function, as gfortran has them."""

from __future__ import annotations

from collections.abc import Sequence

from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import DOUBLE, Category, Type
from esharp.ir.expressions import Expr, Intrinsic
from esharp.ir.intrinsics import SIGNATURES, WRITTEN_KEYWORDS, Family
from esharp.options import Meaning
from esharp.parse.intrinsic_names import SPECIFICS, Specific
from esharp.parse.operators import common_type
from esharp.parse.outline import words
from esharp.parse.overloads import Actual, arrange
from esharp.parse.tokens import Unreadable

_GIVE_INTEGER = words(
    """ceiling floor int nint exponent leadz trailz popcnt poppar maskl maskr iachar ichar len_trim
    index scan verify lbound ubound size shape len storage_size digits kind maxexponent minexponent
    precision radix range maxloc minloc count selected_int_kind selected_real_kind"""
)
_GIVE_LOGICAL = words(
    "logical isnan bge bgt ble blt btest lge lgt lle llt allocated associated present"
)
_PROMOTE = words("max min mod modulo dim dot_product matmul")
_NEED_ONE_TYPE = words("atan2 hypot sign iand ieor ior dshiftl dshiftr merge")
_UNSURE_WHEN_PROMOTED = words("dprod dreal sngl")
_OPTIONAL = words("dim mask kind back size pad order boundary target vector")


def intrinsic_call(
    name: str, actuals: Sequence[Actual], span: tuple[int, int], meaning: Meaning
) -> Expr:
    """`actuals` holds nothing opaque."""
    specific, real_kinds = SPECIFICS.get(name) or Specific(name), meaning.real_kinds
    generic = "atan2" if name == "atan" and len(actuals) == 2 else specific.generic
    if generic not in SIGNATURES:
        raise Unreadable(f"esharp does not know the intrinsic {name}")
    own = specific.argument
    if own and own.category is Category.INTEGER:
        own = Type(Category.INTEGER, meaning.integer_kind)
    if own and any(value.type != own for _, value in actuals):
        raise Unreadable(f"{name} is given an argument of another type than its own")
    given = _by_keyword(generic, actuals)
    if real_kinds != (4, 8) and name in _UNSURE_WHEN_PROMOTED:
        raise Unreadable(f"esharp does not know the kind of {name} under these default kinds")
    kind = specific.kind and real_kinds[specific.kind == DOUBLE.kind]
    if "kind" in given:
        kind = integer_value(given.pop("kind"))
        if kind is None:
            raise Unreadable(f"the kind of {name} could not be worked out")
    keywords = list(given) if generic in ("max", "min") else SIGNATURES[generic].keywords
    arguments = tuple(given.get(keyword) for keyword in keywords)
    result = _result_type(generic, list(given.values()), kind, meaning)
    call = Intrinsic(result, _result_rank(generic, given), generic, arguments, span=span)
    if specific.conversion:
        inner = Intrinsic(call.type, call.rank, generic, arguments)
        return intrinsic_call(specific.conversion, [(None, inner)], span, meaning)
    return call


def _by_keyword(name: str, actuals: Sequence[Actual]) -> dict[str, Expr]:
    """The arguments that are present, in the standard's order."""
    keywords = list(WRITTEN_KEYWORDS[name])
    if name in ("max", "min"):
        keywords = [f"a{number + 1}" for number in range(max(len(actuals), 2))]
    elif keywords[1:3] == ["dim", "mask"] and len(actuals) > 1:
        keyword, second = actuals[1]
        if keyword is None and second.type.category is Category.LOGICAL:
            keywords.remove("dim")
    arranged = arrange(keywords, actuals) or []
    given = {key: value for key, value in zip(keywords, arranged, strict=False) if value}
    required = [keywords[0], *(key for key in keywords if key not in _OPTIONAL)]
    if name in ("cmplx", "selected_real_kind"):
        required = keywords[:1] if name == "cmplx" else []
    elif name in ("merge", "pack", "unpack", "spread"):
        required = keywords[:2] if name == "pack" else keywords
    if not given or any(key not in given for key in required):
        raise Unreadable(f"the arguments of {name} are not understood")
    return given


def _result_type(name: str, arguments: list[Expr], kind: int | None, meaning: Meaning) -> Type:
    first, real_kind = arguments[0].type, meaning.real_kinds[0]
    if name in _GIVE_INTEGER:
        return Type(Category.INTEGER, kind or meaning.integer_kind)
    if name in _GIVE_LOGICAL:
        return Type(Category.LOGICAL, kind or meaning.integer_kind)
    if name in ("char", "achar"):
        return Type(Category.CHARACTER, kind or 1)
    if name == "cmplx":
        return Type(Category.COMPLEX, kind or real_kind)
    if name in ("real", "aimag", "abs") and first.category is Category.COMPLEX:
        return Type(Category.REAL, kind or first.kind)
    if name == "real":
        return Type(Category.REAL, kind or real_kind)
    if name == "dprod":
        return DOUBLE
    if name == "transfer":
        return arguments[1].type
    if name in _NEED_ONE_TYPE and arguments[1].type != first:
        raise Unreadable(f"the arguments of {name} differ in kind")
    if name in _PROMOTE:
        for other in arguments[1:]:
            promoted = common_type(first, other.type)
            if promoted is None:
                raise Unreadable(f"the arguments of {name} differ in type")
            first = promoted
    return Type(first.category, kind) if kind else first


def _result_rank(name: str, given: dict[str, Expr]) -> int:
    ranks = [argument.rank for argument in given.values()]
    family = SIGNATURES[name].family
    if family is Family.ELEMENTAL:
        return max(ranks)
    if family is Family.REDUCTION:
        return ranks[0] - 1 if "dim" in given else int(name in ("maxloc", "minloc"))
    if family is not Family.TRANSFORMATION:
        return int(name == "shape" or (name in ("lbound", "ubound") and "dim" not in given))
    if name == "reshape":
        extents = constant_shape(given["shape"])
        if not extents:
            raise Unreadable("the rank of reshape could not be worked out")
        return extents[0]
    if name == "transfer":
        return int("size" in given or ranks[1] > 0)
    if name == "matmul":
        return sum(ranks) - 2
    if name == "unpack":
        return ranks[1]
    return {"spread": ranks[0] + 1, "pack": 1}.get(name, ranks[0])
