"""The flags that each kind of file is compiled with."""

from __future__ import annotations

from esharp.options import FloatingPoint, Options
from esharp.report import Overlap
from esharp.toolchain.compiler import Compiler

LONG_LINES = "-ffree-line-length-none"
FORTRAN_DIALECT = ("-w", LONG_LINES)
PLAIN_MESSAGES = ("-fno-diagnostics-show-caret", "-fdiagnostics-color=never", "-fmax-errors=5")

# Alone, -fopenmp implies -frecursive, which puts large local arrays on the stack.
OPENMP_HOST = ("-fopenmp", "-fmax-stack-var-size=65536")
# These undo -fno-automatic, and leave large local arrays static.
AUTOMATIC_LOCALS = ("-fautomatic", "-fmax-stack-var-size=65536")
# The threads tier runs on our own team: see runtime/team/threads_tier.c.
OUR_TEAM = "--wrap=GOMP_teams_reg"
# See runtime/pages.c. With -u, a malloc in an archive of the user's is still linked.
OUR_MALLOC = "-Wl,--wrap=malloc,-u,malloc"
# In an executable that is built with --distribute, runtime/ranks/ stands in for these.
WRAPPED_BY_RANKS = ("main", "free", "realloc")

# Without points-to analysis, gfortran makes no use of the rule that dummies lie apart, and tests
# for overlap before a vector loop. In a DO CONCURRENT it never tests.
FOR_OVERLAP = {
    Overlap.NONE: (),
    Overlap.POSSIBLE: ("-fno-tree-pta",),
    Overlap.IN_CONCURRENT_LOOPS: ("-fno-tree-pta", "-fno-tree-loop-vectorize"),
}

RUNTIME = ("-O2", "-fPIC", "-fno-semantic-interposition")


def fortran_optimisation(compiler: Compiler, fp: FloatingPoint) -> tuple[str, ...]:
    if fp == "strict":
        return ("-O2", "-ffp-contract=off", "-fno-tree-vectorize")
    return ("-O3", *compiler.cpu_flags)


def own_fortran_flags(compiler: Compiler, options: Options) -> tuple[str, ...]:
    """For the host, in every build where esharp chooses the flags and not the user."""
    return (*fortran_optimisation(compiler, options.fp), *PLAIN_MESSAGES, "-g1")


def kernel_flags(compiler: Compiler, fp: FloatingPoint) -> tuple[str, ...]:
    # gcc's vectoriser fuses a complex product even under -ffp-contract=off.
    rounding = (
        ("-ffp-contract=off", "-fno-tree-vectorize") if fp == "strict" else ("-ffp-contract=fast",)
    )
    semantics = ("-fno-math-errno", "-fno-strict-aliasing", "-fwrapv", *rounding)
    return ("-O2", *compiler.cpu_flags, *semantics, "-Wno-psabi")
