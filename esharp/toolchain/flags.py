"""The flags that each kind of file is compiled with."""

from __future__ import annotations

from esharp.options import FloatingPoint
from esharp.report import Overlap
from esharp.toolchain.compiler import Compiler

FORTRAN_DIALECT = ("-w", "-ffree-line-length-none")
PLAIN_MESSAGES = ("-fno-diagnostics-show-caret", "-fdiagnostics-color=never", "-fmax-errors=5")

# Alone, -fopenmp implies -frecursive, which puts large local arrays on the stack.
OPENMP_HOST = ("-fopenmp", "-fmax-stack-var-size=65536")
# The threads tier runs on our own team: see runtime/threads_tier.c.
OUR_TEAM = "--wrap=GOMP_teams_reg"
# See runtime/pages.c. With -u, a malloc in an archive of the user's is still linked.
OUR_MALLOC = "-Wl,--wrap=malloc,-u,malloc"

# A site adds branches that a small one never takes, and they must not keep its procedure from being
# inlined. This is four times the limit of -O3.
FAST_HOST = ("--param=max-inline-insns-auto=120",)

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


def kernel_flags(compiler: Compiler, fp: FloatingPoint) -> tuple[str, ...]:
    # gcc's vectoriser fuses a complex product even under -ffp-contract=off.
    rounding = (
        ("-ffp-contract=off", "-fno-tree-vectorize") if fp == "strict" else ("-ffp-contract=fast",)
    )
    semantics = ("-fno-math-errno", "-fno-strict-aliasing", "-fwrapv", *rounding)
    return ("-O2", *compiler.cpu_flags, *semantics, "-Wno-psabi")
