"""What gfortran's flags mean for a file's sites. A flag that is not listed leaves them serial."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from esharp.options import Dialect

# Kernels give the same answers with these as without, or `dialect_of` accounts for them.
_HARMLESS_FEATURES = """
    (?:no-)?(?:
        aggressive-function-elimination|align-.*|all-intrinsics|allow-.*|backtrace|cray-pointer
        |dollar-ok|dump-core|external-blas|frontend-.*|implicit-none
        |inline.*|range-check|recursive|stack-.*|tail-call-workaround.*|whole-file|second-underscore
        |working-directory|check-array-temporaries|openmp|preprocessed|protect-parens
        |pi[ce]|PI[CE]|plt|common|semantic-interposition|(?:function|data)-sections|ident
        |unroll-.*|peel-loops|tree-.*|loop-.*|graphite.*|prefetch-loop-arrays|ipa-.*|schedule-.*
        |expensive-optimizations|strict-(?:aliasing|overflow)|wrapv|aggressive-loop-optimizations
        |omit-frame-pointer|optimize-sibling-calls|(?:asynchronous-)?unwind-tables|exceptions
        |fast-math|math-errno|unsafe-math-optimizations|(?:associative|reciprocal|trapping)-math
        |finite-math-only|signed-zeros|cx-.*|lto.*|fat-lto-objects|use-linker-plugin|builtin
        |diagnostics-.*|show-column|var-tracking.*|record-gcc-switches|eliminate-unused-.*
        |cf-protection.*|vect-cost-model=.*|opt-info.*|merge-.*|zero-initialized-in-bss
    )
    |(?:free|fixed)-(?:form|line-length-(?:\\d+|none))|default-(?:real|double)-8|fp-contract=.*
    |automatic|underscoring|realloc-lhs|sign-zero|pad-source|no-backslash|no-bounds-check|no-f2c
    |no-sanitize.*|no-repack-arrays|no-openacc|no-rounding-math|no-signaling-nans|no-trapv
    |coarray=(?:none|single)|check=(?:array-temps|no-[a-z-]+)|fpe-summary=.*|fpe-trap=none
    |convert=.*|record-marker=.*|blas-matmul-limit=.*|intrinsic-modules-path.*|use-ld=.*
    |max-(?:errors|array-constructor|identifier-length|subrecord-length)=.*|message-length=.*
    |max-stack-var-size=(?:[4-9]\\d{4}|3[2-9]\\d{3}|\\d{6,})|(?:debug|file|macro)-prefix-map=.*
    |visibility=.*|random-seed=.*|no-init-.*
"""
_HARMLESS = re.compile(
    rf"""-f(?:{_HARMLESS_FEATURES})
    |-[cowvxIJLlDUBuzTesrHPC]|-O.*|-W.*|-X.*|-M[DFTQP]|-MMD|-std=.*|--?pedantic.*|-(?:no)?cpp|-undef
    |-g(?!split-dwarf).*|-m(?!32$|x32$|fpmath=387|long-double|abi=).*|-pipe|-pthread|-nostdinc
    |-i[a-z]+|--param.*|--sysroot.*|--verbose|-shared.*|-static.*|-rdynamic|-(?:no-)?pie|-specs.*
    |-no(?:stdlib|defaultlibs|startfiles)""",
    re.X,
)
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


def dialect_of(flags: Sequence[str], language: str) -> Dialect:
    """`flags` are the options' names, in order; `language` is that of -x."""
    form = last(flags, r"-f(free|fixed)-form")
    is_fixed = form == "fixed" if form else True if language.startswith("f77") else None
    preprocessor = last(flags, r"-(cpp|nocpp)")
    by_language = None if language == "none" else language.endswith("cpp-input")
    is_preprocessed = preprocessor == "cpp" if preprocessor else by_language
    columns = last(flags, r"-ffixed-line-length-(\w+)") or "72"
    has_real_8 = "-fdefault-real-8" in flags
    double = 16 if has_real_8 and "-fdefault-double-8" not in flags else 8
    return Dialect(
        is_fixed=is_fixed,
        is_preprocessed=is_preprocessed,
        fixed_columns=(int(columns) or None) if columns.isdigit() else None,
        real_kinds=(8 if has_real_8 else 4, double),
        has_openmp=is_on(flags, "openmp"),
        serial_flag=_serial_flag(flags),
    )


def hides_intrinsics(flags: Sequence[str]) -> bool:
    """Whether -std leaves the names of GNU's intrinsics, such as `flush`, to the user."""
    standard = last(flags, r"-std=(.*)") or "gnu"
    return standard.startswith("f") and "-fall-intrinsics" not in flags


def _serial_flag(flags: Sequence[str]) -> str:
    return next((each for each in flags if not _HARMLESS.fullmatch(each)), "")


def last(flags: Sequence[str], pattern: str) -> str | None:
    """The group of `pattern` in the last flag that matches it."""
    matches = filter(None, (re.fullmatch(pattern, each) for each in reversed(flags)))
    return next((each[1] for each in matches), None)


def is_on(flags: Sequence[str], feature: str) -> bool:
    return last(flags, rf"-f(no-|){feature}(?:=.*)?") == ""
