"""The names of gfortran's intrinsics, apart from the generic functions that the IR knows."""

from __future__ import annotations

from typing import NamedTuple

from esharp.ir.intrinsics import IEEE_FUNCTIONS, SIGNATURES
from esharp.parse.outline import words


class Specific(NamedTuple):
    """An older name. gfortran has checked that its arguments have the types that it asks for."""

    generic: str
    kind: int | None = None  # as if KIND= were written
    conversion: str | None = None  # an intrinsic to apply to the result
    narrowing: str | None = None  # the same, but it matters only for arguments of another kind


def _prefixed(prefixes: str, generics: str) -> dict[str, Specific]:
    return {
        x + generic: Specific(generic) for x in prefixes.split() for generic in generics.split()
    }


_EXTREMES = ("max", "min")
# Each is an older way to write its generic.
OLDER_NAMES = {
    **_prefixed("i", "abs dim sign"),
    **_prefixed("a", "log log10 mod"),
    **_prefixed("c z cd", "abs cos exp log sin sqrt"),
    **_prefixed("d", "abs acos asin atan atan2 cos cosh dim exp log log10 mod sign sin"),
    **_prefixed("d", "sinh sqrt tan tanh acosh asinh atanh erf erfc gamma conjg"),
    **{f"{name}0": Specific(name, narrowing="int") for name in _EXTREMES},
    **{f"a{name}1": Specific(name, narrowing="real") for name in _EXTREMES},
    **{f"d{name}1": Specific(name, narrowing="dble") for name in _EXTREMES},
    **{f"a{name}0": Specific(name, conversion="real") for name in _EXTREMES},
    **{f"{name}1": Specific(name, conversion="int") for name in _EXTREMES},
    "dint": Specific("aint"),
    "dnint": Specific("anint"),
    "idnint": Specific("nint"),
    "idint": Specific("int"),
    "ifix": Specific("int"),
    "float": Specific("real", kind=4),
    "sngl": Specific("real", kind=4),
    "dble": Specific("real", kind=8),
    "dfloat": Specific("real", kind=8),
    "dreal": Specific("real", kind=8),
    "realpart": Specific("real"),
    "dcmplx": Specific("cmplx", kind=8),
    **dict.fromkeys(("dimag", "imag", "imagpart"), Specific("aimag")),
    **dict.fromkeys(("lgamma", "algama", "dlgama"), Specific("log_gamma")),
}
_BESSELS = ("j0", "j1", "jn", "y0", "y1", "yn")
# With GNU's other names, some of which take arguments that their generics do not.
SPECIFICS = {
    **OLDER_NAMES,
    **_prefixed("c z d", "cotan"),
    **_prefixed("d", "acosd asind atand atan2d cosd sind tand cotand"),
    **{f"{x}bes{name}": Specific(f"bessel_{name}") for x in ("", "d") for name in _BESSELS},
    "int2": Specific("int", kind=2),
    "int8": Specific("int", kind=8),
    "complex": Specific("cmplx"),
    "and": Specific("iand"),
    "or": Specific("ior"),
    "xor": Specific("ieor"),
    "lshift": Specific("shiftl"),
    "rshift": Specific("shifta"),
    "lnblnk": Specific("len_trim"),
}

# gfortran 12 lacks these, so a program may have an external function of the same name.
RECENT = words("acospi asinpi atanpi atan2pi cospi sinpi tanpi out_of_range")

# A reference to one of these must not pass for an implicitly typed external function.
_UNMODELLED = words(
    """access chdir chmod command_argument_count coshape ctime dtime etime failed_images fdate fget
    fgetc fnum fput fputc fstat ftell get_team getcwd getgid getpid getuid hostnm iargc ierrno
    image_index image_status irand is_contiguous isatty kill lcobound link loc long lstat malloc
    mclock mclock8 null num_images ran rand rank reduce rename secnds second selected_char_kind
    selected_logical_kind short signal sizeof stat stopped_images symlnk system team_number
    this_image time time8 ttynam ucobound umask unlink"""
)
FUNCTIONS = _UNMODELLED.union(SIGNATURES, SPECIFICS) - IEEE_FUNCTIONS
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


def is_intrinsic(name: str) -> bool:
    return name in FUNCTIONS or name in SUBROUTINES or name in RECENT


def generic_name(name: str) -> str:
    """Of a function that the IR knows. For any other it is empty."""
    return SPECIFICS[name].generic if name in SPECIFICS else name if name in SIGNATURES else ""
