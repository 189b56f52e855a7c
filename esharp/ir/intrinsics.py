"""The intrinsic functions that the IR knows: the family of each, and the order of its arguments."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto


class Family(Enum):
    ELEMENTAL = auto()
    INQUIRY = auto()  # does not read the value of its first argument
    REDUCTION = auto()
    TRANSFORMATION = auto()
    SCALAR = auto()  # scalars in, a scalar out


@dataclass(frozen=True)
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
        "atan2": "y x",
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
    },
    Family.INQUIRY: {
        "lbound ubound size": "array dim kind",
        "shape": "source kind",
        "allocated": "array",
        "associated": "pointer target",
        "present": "a",
        "len": "string kind",
        "bit_size": "i",
        "storage_size": "a kind",
        "new_line": "a",
        "digits epsilon huge kind maxexponent minexponent precision radix range tiny": "x",
    },
    Family.REDUCTION: {
        "sum product maxval minval iall iany iparity": "array dim mask",
        "maxloc minloc": "array dim mask kind back",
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
