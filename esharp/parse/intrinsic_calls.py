"""The arguments, type and rank of a reference to an intrinsic function, as gfortran has them."""

from __future__ import annotations

from collections.abc import Sequence

from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import DOUBLE, LOGICAL, Category, Type
from esharp.ir.expressions import Binary, Call, Designator, Expr, Intrinsic
from esharp.ir.intrinsics import (
    IEEE_COMPARISONS,
    IEEE_FUNCTIONS,
    LOCATIONS,
    SIGNATURES,
    TYPE_TESTS,
    WRITTEN_KEYWORDS,
    Family,
)
from esharp.ir.walk import descendants
from esharp.options import Meaning
from esharp.parse.intrinsic_names import SPECIFICS, Specific
from esharp.parse.operators import common_type
from esharp.parse.outline import words
from esharp.parse.overloads import Actual, arrange
from esharp.parse.tokens import Unreadable

_GIVE_INTEGER = words(
    """ceiling floor int nint exponent leadz trailz popcnt poppar maskl maskr iachar ichar len_trim
    index scan verify lbound ubound size shape len storage_size digits kind maxexponent minexponent
    precision radix range maxloc minloc findloc count selected_int_kind selected_real_kind"""
)
_GIVE_LOGICAL = words(
    """logical isnan bge bgt ble blt btest lge lgt lle llt allocated associated present out_of_range
    is_iostat_end is_iostat_eor ieee_is_finite ieee_is_nan ieee_is_negative ieee_is_normal
    ieee_signbit ieee_unordered ieee_class"""
).union(IEEE_COMPARISONS, TYPE_TESTS)
_PROMOTE = words("max min mod modulo dim dot_product matmul ieee_rem")
_NEED_ONE_TYPE = words("atan2 atan2d hypot sign iand ieor ior dshiftl dshiftr merge")
_UNSURE_WHEN_PROMOTED = words("dprod dreal sngl")
_OPTIONAL = words("dim mask kind back size pad order boundary target vector round")
_OF_LOGICALS = {"and": ".and.", "or": ".or.", "xor": ".neqv."}


def intrinsic_call(
    name: str, actuals: Sequence[Actual], span: tuple[int, int], meaning: Meaning
) -> Expr:
    """`actuals` holds nothing opaque."""
    specific, real_kinds = SPECIFICS.get(name) or Specific(name), meaning.real_kinds
    generic = specific.generic
    if name in ("atan", "atand", "atanpi") and len(actuals) == 2:
        generic = name.replace("atan", "atan2")
    if generic not in SIGNATURES:
        raise Unreadable(f"esharp does not know the intrinsic {name}")
    if generic in ("bessel_jn", "bessel_yn") and len(actuals) == 3:
        raise Unreadable(f"esharp does not know the form of {name} that takes a range of orders")
    given = _by_keyword(generic, actuals)
    if name in _OF_LOGICALS and given["i"].type.category is Category.LOGICAL:
        calls = (each for each in descendants(*given.values()) if isinstance(each, Call))
        if not all(each.procedure.is_pure for each in calls):  # an operator might skip one
            raise Unreadable(f"an argument of {name} calls a function that is not pure")
        return Binary(given["i"].type, 0, _OF_LOGICALS[name], *given.values(), span=span)
    if name in TYPE_TESTS and not all(isinstance(x, Designator) for x in given.values()):
        raise Unreadable(f"an argument of {name} is not a variable")
    if name == "out_of_range":  # its mold need have no value
        given["mold"] = make.number(0, given["mold"].type)
    if name == "ieee_value" and not given["x"].rank:
        given["x"] = make.number(0, given["x"].type)
    if real_kinds != (4, 8) and name in _UNSURE_WHEN_PROMOTED:
        raise Unreadable(f"esharp does not know the kind of {name} under these default kinds")
    kind = specific.kind
    if kind and generic != "int":
        kind = real_kinds[kind == DOUBLE.kind]
    if name == "complex":
        reals = (each.type for each in given.values() if each.type.category is Category.REAL)
        kind = max((each.kind for each in reals), default=None)
    if "kind" in given:
        kind = integer_value(given.pop("kind"))
        if kind is None:
            raise Unreadable(f"the kind of {name} could not be worked out")
    keywords = list(given) if generic in ("max", "min") else SIGNATURES[generic].keywords
    arguments = tuple(given.get(keyword) for keyword in keywords)
    result = _result_type(generic, list(given.values()), kind, meaning)
    call = Intrinsic(result, _result_rank(generic, given), generic, arguments, span=span)
    if conversion := specific.conversion or specific.narrowing:
        inner = Intrinsic(call.type, call.rank, generic, arguments)
        converted = intrinsic_call(conversion, [(None, inner)], span, meaning)
        return call if converted.type == call.type else converted
    return call


def _by_keyword(name: str, actuals: Sequence[Actual]) -> dict[str, Expr]:
    """The arguments that are present, in the standard's order."""
    keywords = list(WRITTEN_KEYWORDS[name])
    if name in ("max", "min"):
        keywords = [f"a{number + 1}" for number in range(max(len(actuals), 2))]
    elif "dim" in keywords and "mask" in keywords[1:]:  # MASK may stand in the place of DIM
        for keyword, value in actuals[keywords.index("dim") :][:1]:
            if keyword is None and value.type.category is Category.LOGICAL:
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
    if name in _GIVE_LOGICAL and name in IEEE_FUNCTIONS:
        return LOGICAL  # no flag changes a compiled module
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
    if name in ("transfer", "bessel_jn", "bessel_yn"):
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
        return ranks[0] - 1 if "dim" in given else int(name in LOCATIONS)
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
