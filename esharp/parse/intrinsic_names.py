"""The names of gfortran's intrinsics, apart from the generic functions that the IR knows."""

from __future__ import annotations

from typing import NamedTuple

from esharp.ir.entities import DOUBLE, INTEGER, REAL, Category, Type
from esharp.ir.intrinsics import SIGNATURES
from esharp.parse.outline import words

_COMPLEX = Type(Category.COMPLEX, 4)
_DOUBLE_COMPLEX = Type(Category.COMPLEX, 8)


class Specific(NamedTuple):
    generic: str
    argument: Type | None = None  # what it must be given, if it is particular
    kind: int | None = None  # as if KIND= were written
    conversion: str | None = None  # an intrinsic to apply to the result


def _prefixed(prefix: str, argument: Type, generics: str) -> dict[str, Specific]:
    return {prefix + generic: Specific(generic, argument) for generic in generics.split()}


SPECIFICS = {
    **_prefixed("i", INTEGER, "abs dim sign"),
    **_prefixed("a", REAL, "log log10 mod"),
    **_prefixed("c", _COMPLEX, "abs cos exp log sin sqrt"),
    **_prefixed("z", _DOUBLE_COMPLEX, "abs cos exp log sin sqrt"),
    **_prefixed("cd", _DOUBLE_COMPLEX, "abs cos exp log sin sqrt"),
    **_prefixed("d", DOUBLE, "abs acos asin atan atan2 cos cosh dim exp log log10 mod sign sin"),
    **_prefixed("d", DOUBLE, "sinh sqrt tan tanh acosh asinh atanh erf erfc gamma"),
    **{f"{name}0": Specific(name, INTEGER) for name in ("max", "min")},
    **{f"a{name}1": Specific(name, REAL) for name in ("max", "min")},
    **{f"d{name}1": Specific(name, DOUBLE) for name in ("max", "min")},
    **{f"a{name}0": Specific(name, INTEGER, conversion="real") for name in ("max", "min")},
    **{f"{name}1": Specific(name, REAL, conversion="int") for name in ("max", "min")},
    "dint": Specific("aint", DOUBLE),
    "dnint": Specific("anint", DOUBLE),
    "idnint": Specific("nint", DOUBLE),
    "idint": Specific("int"),
    "ifix": Specific("int"),
    "float": Specific("real", kind=4),
    "sngl": Specific("real", kind=4),
    "dble": Specific("real", kind=8),
    "dfloat": Specific("real", kind=8),
    "dreal": Specific("real", kind=8),
    "realpart": Specific("real"),
    "dcmplx": Specific("cmplx", kind=8),
    "dconjg": Specific("conjg", _DOUBLE_COMPLEX),
    "dimag": Specific("aimag", _DOUBLE_COMPLEX),
    "imag": Specific("aimag"),
    "imagpart": Specific("aimag"),
    "lgamma": Specific("log_gamma"),
    "algama": Specific("log_gamma", REAL),
    "dlgama": Specific("log_gamma", DOUBLE),
}

# A reference to one of these must not pass for an implicitly typed external function.
_UNMODELLED = words(
    """access acosd acospi and asind asinpi atan2d atan2pi atand atanpi besj0 besj1 besjn besy0
    besy1 besyn bessel_jn bessel_yn ccotan chdir chmod command_argument_count complex cosd coshape
    cospi cotan cotand ctime dacosd dasind datan2d datand dbesj0 dbesj1 dbesjn dbesy0 dbesy1 dbesyn
    dcosd dcotan dcotand dsind dtand dtime etime extends_type_of failed_images fdate fget fgetc
    findloc fnum fput fputc fstat ftell get_team getcwd getgid getpid getuid hostnm iargc ierrno
    image_index image_status int2 int8 irand is_contiguous is_iostat_end is_iostat_eor isatty kill
    lcobound link lnblnk loc long lshift lstat malloc mclock mclock8 null num_images or out_of_range
    ran rand rank reduce rename rshift same_type_as secnds second selected_char_kind
    selected_logical_kind short signal sind sinpi sizeof stat stopped_images symlnk system tand
    tanpi team_number this_image time time8 ttynam ucobound umask unlink xor zcotan"""
)
FUNCTIONS = _UNMODELLED.union(SIGNATURES, SPECIFICS)
SUBROUTINES = words(
    """abort alarm atomic_add atomic_and atomic_cas atomic_define atomic_fetch_add atomic_fetch_and
    atomic_fetch_or atomic_fetch_xor atomic_or atomic_ref atomic_xor backtrace chdir chmod
    co_broadcast co_max co_min co_reduce co_sum cpu_time ctime date_and_time dtime etime event_query
    execute_command_line exit fdate fget fgetc flush fput fputc free fseek fstat ftell gerror
    get_command get_command_argument get_environment_variable getarg getcwd getenv getlog gmtime
    hostnm idate itime kill link lstat ltime move_alloc mvbits perror random_init random_number
    random_seed rename second signal sleep srand stat symlnk system system_clock ttynam umask
    unlink"""
)
