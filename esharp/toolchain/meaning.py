"""Works out what gfortran's flags mean for a file's sites.

Most flags only tune the code, and gfortran itself lists those. The others that are harmless, or
that esharp follows, are listed here. Any other flag leaves the sites serial.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from esharp.options import Dialect, FloatingPoint, Meaning

# Kernels give the same answers with these as without, or `dialect_of` accounts for them.
_HARMLESS_FEATURES = """
    (?:no-)?(?:
        aggressive-function-elimination|align-.*|all-intrinsics|allow-.*|backtrace|cray-pointer
        |dollar-ok|dump-core|external-blas|frontend-.*|implicit-none
        |inline.*|range-check|recursive|stack-.*|tail-call-workaround.*|whole-file|second-underscore
        |working-directory|check-array-temporaries|openmp(?:-simd)?|preprocessed|protect-parens
        |pi[ce]|PI[CE]|plt|common|semantic-interposition|(?:function|data)-sections|ident
        |tree-.*|loop-.*|ipa-.*|strict-overflow|unsafe-loop-optimizations|unit-at-a-time
        |lto.*|fat-lto-objects|use-linker-plugin|builtin|keep-(?:inline|static)-.*
        |profile-(?:use.*|correction|values|dir=.*|prefix-.*)|auto-profile.*
        |diagnostics-.*|show-column|record-gcc-switches|eliminate-unused-.*|verbose-asm
        |cf-protection.*|vect-cost-model.*|opt-info.*|merge-.*|zero-initialized-in-bss
        |automatic|backslash|underscoring|init-.*
    )
    |cx-(?:limited-range|fortran-rules|method=(?:limited-range|fortran))
    |(?:free|fixed)-(?:form|line-length-(?:\\d+|none))|default-(?:real|double|integer)-8
    |realloc-lhs|sign-zero|pad-source|no-bounds-check|no-f2c
    |no-sanitize.*|no-repack-arrays|no-openacc
    |coarray=(?:none|single)|check=(?:array-temps|no-[a-z-]+)|fpe-summary=.*|fpe-trap=none
    |convert=.*|record-marker=.*|blas-matmul-limit=.*|intrinsic-modules-path.*|use-ld=.*
    |max-(?:errors|array-constructor|identifier-length|subrecord-length)=.*|message-length=.*
    |max-stack-var-size=(?:0|[4-9]\\d{4}|3[2-9]\\d{3}|\\d{6,})|(?:debug|file|macro)-prefix-map=.*
    |visibility=.*|random-seed=.*
"""
_HARMLESS = re.compile(
    rf"""-f(?:{_HARMLESS_FEATURES})
    |-[cowvxIJLlDUBuzTesrHPC]|-O.*|-W.*|-X.*|-M[DFTQP]|-MMD|-std=.*|--?pedantic.*|-(?:no)?cpp|-undef
    |-g(?!split-dwarf).*|-m(?!32$|x32$|fpmath=387|long-double|abi=).*|-pipe|-pthread|-nostdinc
    |-i[a-z]+|--param.*|--sysroot.*|--verbose|-shared.*|-static.*|-rdynamic|-(?:no-)?pie|-specs.*
    |-no(?:stdlib|defaultlibs|startfiles)""",
    re.X,
)
# gfortran lists these as optimisations, but they change a layout, a result, or what traps.
_CHANGES_MEANING = re.compile(
    r"""-f(?:pack-struct.*|short-(?:enums|wchar)|(?:pcc|no-reg)-struct-return|trapv|rounding-math
    |signaling-nans|non-call-exceptions|single-precision-constant|no-fp-int-builtin-inexact
    |(?:no-)?cx-.*|trivial-auto-var-init=(?!uninitialized).*|live-patching.*)""",
    re.X,
)
_BENDS_REALS = re.compile(
    r"""-Ofast|-f(?:fast-math|unsafe-math-optimizations|(?:associative|reciprocal)-math
    |finite-math-only|no-signed-zeros|no-trapping-math)""",
    re.X,
)
_ALL_ZERO = {"integer": "0", "real": "zero", "logical": "false", "character": "0"}
_NAMES_A_CPU = re.compile(r"-m(?:arch|cpu)=\S+")
# The instructions of x86-64 that a compiler uses unasked.
_INSTRUCTION_SET = re.compile(
    r"""-m(?:no-)?(?:s?sse[\d.a]*|avx(?!256-).*|fma4?|f16c|xop|bmi2?|tbm|abm|lzcnt|popcnt|movbe
    |gfni|evex512|apxf)""",
    re.X,
)


def cpu_flags(flags: Sequence[str]) -> list[str]:
    """Those that choose the CPU. Kernels then use only what the user's own code may use."""
    chosen = [x for x in flags if _NAMES_A_CPU.fullmatch(x) or _INSTRUCTION_SET.fullmatch(x)]
    if not chosen or any(map(_NAMES_A_CPU.fullmatch, chosen)):
        return chosen
    # To forbid some instructions names no CPU, so the rest of this one's are still at hand.
    only_forbids = all(each.startswith("-mno-") for each in chosen)
    start = os.environ.get("ESHARP_MARCH") or ("native" if only_forbids else "")
    return [f"-march={start}", *chosen] if start else chosen


def floating_point_of(flags: Sequence[str]) -> FloatingPoint:
    """gfortran applies the last -O before any -f, wherever it stands."""
    if last(flags, r"-ffp-contract=(.*)") == "off":
        return "strict"
    asked = last(flags, r"-f(no-|)(?:fast-math|associative-math|unsafe-math-optimizations)")
    regroups = last(flags, r"-O(.*)") == "fast" if asked is None else not asked
    return "loose" if regroups else "fast"


def dialect_of(flags: Sequence[str], language: str, compiler: str) -> Dialect:
    """`flags` are the options' names, in order; `language` is that of -x."""
    form = last(flags, r"-f(free|fixed)-form")
    is_fixed = form == "fixed" if form else True if language.startswith("f77") else None
    preprocessor = last(flags, r"-(cpp|nocpp)")
    by_language = None if language == "none" else language.endswith("cpp-input")
    is_preprocessed = preprocessor == "cpp" if preprocessor else by_language
    columns = last(flags, r"-ffixed-line-length-(\w+)") or "72"
    return Dialect(
        is_fixed=is_fixed,
        is_preprocessed=is_preprocessed,
        fixed_columns=(int(columns) or None) if columns.isdigit() else None,
        meaning=meaning_of(flags),
        openmp="all" if is_on(flags, "openmp") else "simd" if is_on(flags, "openmp-simd") else "",
        serial_flag=_serial_flag(flags, compiler),
        vectorises=_vectorises(flags),
        keeps_ieee=not any(map(_BENDS_REALS.fullmatch, flags)),
    )


def _vectorises(flags: Sequence[str]) -> bool:
    """With no flag for the CPU its vectors are the narrowest, and a kernel's are not."""
    asked = last(flags, r"-f(no-|)tree-vectorize")
    is_wanted = last(flags, r"-O(.*)") in ("3", "fast") if asked is None else not asked
    return is_wanted and bool(cpu_flags(flags))


def meaning_of(flags: Sequence[str]) -> Meaning:
    has_real_8 = "-fdefault-real-8" in flags
    double = 16 if has_real_8 and "-fdefault-double-8" not in flags else 8
    most_on_stack = last(flags, r"-fmax-stack-var-size=(\d+)")
    return Meaning(
        real_kinds=(8 if has_real_8 else 4, double),
        integer_kind=8 if "-fdefault-integer-8" in flags else 4,
        has_escapes=is_on(flags, "backslash"),
        saves_locals=last(flags, r"-f(no-|)automatic") == "no-" or most_on_stack == "0",
        has_small_frames=0 < int(most_on_stack or 0) < 65536,
        presets=_presets(flags),
    )


def _presets(flags: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """A later flag overrules an earlier one, type by type."""
    values: dict[str, str] = {}
    for flag in flags:
        if flag == "-finit-local-zero":
            values |= _ALL_ZERO
        elif given := re.fullmatch(r"-finit-(\w+)=(.*)", flag):
            values[given[1]] = given[2].lower()
    if values and is_on(flags, "init-derived"):
        values["type"] = ""
    return tuple(sorted(values.items()))


def hides_intrinsics(flags: Sequence[str]) -> bool:
    """Whether -std leaves the names of GNU's intrinsics, such as `flush`, to the user."""
    standard = last(flags, r"-std=(.*)") or "gnu"
    return standard.startswith("f") and "-fall-intrinsics" not in flags


def _serial_flag(flags: Sequence[str], compiler: str) -> str:
    others = [each for each in flags if not _HARMLESS.fullmatch(each)]
    tuning = _optimisations(compiler) if others else ()
    doubtful = (x for x in others if _CHANGES_MEANING.fullmatch(x) or _stem(x) not in tuning)
    return next(doubtful, "")


def _optimisations(compiler: str) -> set[str]:
    from esharp.toolchain.cache import cached_folder, digest
    from esharp.toolchain.compiler import run_command

    def ask(folder: Path) -> None:
        (folder / "help").write_bytes(run_command([compiler, "--help=optimizers"], None))

    file = os.stat(compiler)
    key = digest(compiler, file.st_size, file.st_mtime_ns)
    text = (cached_folder("optimisations", key, ask, keep=8) / "help").read_text("latin-1")
    return set(map(_stem, re.findall(r"^  (-f[\w-]+)", text, re.M)))


def _stem(flag: str) -> str:
    """The same for a flag, for its opposite, and for it with any value."""
    return re.sub(r"^-fno-", "-f", flag.partition("=")[0])


def last(flags: Sequence[str], pattern: str) -> str | None:
    """The group of `pattern` in the last flag that matches it."""
    matches = filter(None, (re.fullmatch(pattern, each) for each in reversed(flags)))
    return next((each[1] for each in matches), None)


def is_on(flags: Sequence[str], feature: str) -> bool:
    return last(flags, rf"-f(no-|){feature}(?:=.*)?") == ""
