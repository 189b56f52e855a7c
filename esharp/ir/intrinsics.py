"""The intrinsic functions that the IR knows: the family of each, and the order of its arguments."""

from __future__ import annotations

from enum import Enum, auto

from esharp.ir.expressions import Expr, Intrinsic
from esharp.records import frozen


class Family(Enum):
    ELEMENTAL = auto()
    INQUIRY = auto()  # does not read the value of its first argument
    REDUCTION = auto()
    TRANSFORMATION = auto()
    SCALAR = auto()  # scalars in, a scalar out


@frozen
class Signature:
    family: Family
    keywords: tuple[str, ...]  # without KIND=; `min` and `max` take any number more
    takes_kind: bool = False


def _table(family: Family, rows: dict[str, str]) -> dict[str, Signature]:
    table = {}
    for names, keywords in rows.items():
        listed = tuple(word for word in keywords.split() if word != "kind")
        for name in names.split():
            table[name] = Signature(family, listed, "kind" in keywords.split())
    return table


# The operator of each. They differ only in the exceptions that they raise.
IEEE_COMPARISONS = {
    f"ieee_{manner}_{name}": operator
    for manner in ("quiet", "signaling")
    for name, operator in dict(eq="==", ne="/=", lt="<", le="<=", gt=">", ge=">=").items()  # noqa: C408
}
# The constants of ieee_class_type, in gfortran's order.
IEEE_CLASSES = (
    *(f"ieee_{each}" for each in ("other_value", "signaling_nan", "quiet_nan")),
    *(f"ieee_negative_{each}" for each in ("inf", "normal", "denormal", "zero")),
    *(f"ieee_positive_{each}" for each in ("zero", "denormal", "normal", "inf")),
)

# Each row gives the keywords as the standard orders them, KIND= included.
_ROWS: dict[Family, dict[str, str]] = {
    Family.ELEMENTAL: {
        "abs": "a",
        "aint anint ceiling floor int nint real": "a kind",
        "aimag conjg": "z",
        "cmplx": "x y kind",
        "logical": "l kind",
        "acos asin atan cos cosh exp log log10 sin sinh sqrt tan tanh": "x",
        "acosh asinh atanh erf erfc erfc_scaled gamma log_gamma": "x",
        "bessel_j0 bessel_j1 bessel_y0 bessel_y1": "x",
        "exponent fraction rrspacing spacing isnan": "x",
        "acosd asind atand cosd sind tand cotan cotand": "x",
        "acospi asinpi atanpi cospi sinpi tanpi": "x",
        "atan2 atan2d atan2pi": "y x",
        "bessel_jn bessel_yn": "n x",
        "out_of_range": "x mold round",
        "is_iostat_end is_iostat_eor": "i",
        "dim dprod hypot": "x y",
        "mod modulo": "a p",
        "sign": "a b",
        "max min": "a1 a2",
        "merge": "tsource fsource mask",
        "nearest": "x s",
        "scale set_exponent": "x i",
        "not leadz trailz popcnt poppar": "i",
        "iand ieor ior bge bgt ble blt": "i j",
        "btest ibclr ibset": "i pos",
        "ibits": "i pos len",
        "ishft shifta shiftl shiftr": "i shift",
        "ishftc": "i shift size",
        "dshiftl dshiftr": "i j shift",
        "maskl maskr": "i kind",
        "merge_bits": "i j mask",
        "achar char": "i kind",
        "iachar ichar": "c kind",
        "adjustl adjustr": "string",
        "len_trim": "string kind",
        "index": "string substring back kind",
        "scan verify": "string set back kind",
        "lge lgt lle llt": "string_a string_b",
        "ieee_is_finite ieee_is_nan ieee_is_negative ieee_is_normal ieee_signbit": "x",
        "ieee_logb ieee_rint": "x",
        "ieee_copy_sign ieee_next_after ieee_rem ieee_unordered": "x y",
        "ieee_max_num ieee_min_num ieee_max_num_mag ieee_min_num_mag": "x y",
        "ieee_scalb": "x i",
        "ieee_fma": "a b c",
        " ".join(IEEE_COMPARISONS): "a b",
        # The class is an integer literal. `ieee_class` says whether x is of that class.
        "ieee_value ieee_class": "x class",
    },
    Family.INQUIRY: {
        "lbound ubound size": "array dim kind",
        "shape": "source kind",
        "allocated": "array",
        "associated": "pointer target",
        "present": "a",
        "same_type_as": "a b",
        "extends_type_of": "a mold",
        "len": "string kind",
        "bit_size": "i",
        "storage_size": "a kind",
        "new_line": "a",
        "digits epsilon huge kind maxexponent minexponent precision radix range tiny": "x",
    },
    Family.REDUCTION: {
        "sum product maxval minval iall iany iparity": "array dim mask",
        "maxloc minloc": "array dim mask kind back",
        "findloc": "array value dim mask kind back",
        "count": "mask dim kind",
        "all any parity": "mask dim",
        "norm2": "x dim",
        "dot_product": "vector_a vector_b",
    },
    Family.TRANSFORMATION: {
        "cshift": "array shift dim",
        "eoshift": "array shift boundary dim",
        "spread": "source dim ncopies",
        "transpose": "matrix",
        "reshape": "source shape pad order",
        "pack": "array mask vector",
        "unpack": "vector mask field",
        "matmul": "matrix_a matrix_b",
        "transfer": "source mold size",
    },
    Family.SCALAR: {
        "trim": "string",
        "repeat": "string ncopies",
        "selected_int_kind": "r",
        "selected_real_kind": "p r radix",
    },
}

SIGNATURES = {
    name: signature
    for family, rows in _ROWS.items()
    for name, signature in _table(family, rows).items()
}

# These come from the module ieee_arithmetic, and gfortran folds none of them.
IEEE_FUNCTIONS = frozenset(name for name in SIGNATURES if name.startswith("ieee_"))
TYPE_TESTS = ("same_type_as", "extends_type_of")
# ASSOCIATED of a procedure pointer. It is no inquiry, since a kernel may have stored that pointer.
HAS_TARGET = "has_target"
# These give subscripts.
LOCATIONS = ("maxloc", "minloc", "findloc")
# The inverse functions in degrees, each with the one in radians that gfortran scales.
IN_DEGREES = {f"{name}d": name for name in ("acos", "asin", "atan", "atan2")}

# The intrinsics that are functions of C's maths library, with their names there.
LIBM = {
    **{name: name for name in ("acos", "asin", "atan", "atan2", "cos", "sin", "tan", "hypot")},
    **{name: name for name in ("acosh", "asinh", "atanh", "cosh", "sinh", "tanh")},
    **{name: name for name in ("exp", "log", "log10", "erf", "erfc")},
    **{f"bessel_{name}": name for name in ("j0", "j1", "y0", "y1")},
    "gamma": "tgamma",
    "log_gamma": "lgamma",
}

# The keywords of a call as the user writes it, with KIND= in its place.
WRITTEN_KEYWORDS = {
    name: tuple(keywords.split())
    for rows in _ROWS.values()
    for names, keywords in rows.items()
    for name in names.split()
}


def argument_of(call: Intrinsic, keyword: str) -> Expr | None:
    """None if it is absent, or if this intrinsic has no such argument."""
    return dict(zip(SIGNATURES[call.name].keywords, call.arguments, strict=False)).get(keyword)
