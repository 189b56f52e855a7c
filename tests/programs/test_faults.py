"""Small programs that each need one rule of the compiler, through both of its commands.

Under --always-parallel, a line that ends in `! simd` or `! serial` must run on that tier.
"""

import re
from pathlib import Path

import pytest
from dropin_support import Builder
from support import agree, assert_ran, assert_same, gfortran_output, marked_tiers

FOLDER = Path(__file__).parent / "faults" / "wrong"
THREADS = (1, 2, 5)
# gfortran 16 evaluates both sides of MERGE, and crashes.
STATED = {"merge_unallocated": "200000.0\n"}

each_program = pytest.mark.parametrize("program", sorted(FOLDER.glob("*")), ids=lambda p: p.stem)
each_mode = pytest.mark.parametrize("always_parallel", [False, True])


def expected(program):
    return STATED.get(program.stem) or gfortran_output(program, ("-O2",))


def assert_only_inquiries_are_serial(program, sites):
    lines = program.read_text().split("\n")
    serial = [lines[site.line - 1] for site in sites if site.cpu == "serial" and site.kind != "do"]
    assert sites and all(re.search("ieee_down|command_argument|source=", x) for x in serial), serial


@each_mode
@each_program
def test_esharp_compile(program, always_parallel, tmp_path):
    options = {"fp": "fast", "always_parallel": always_parallel}
    run = agree(program, tmp_path, threads=THREADS, expected=expected(program), **options)
    assert_only_inquiries_are_serial(program, run.built.sites)
    if always_parallel:
        assert_ran(run, marked_tiers(program))


@each_mode
@each_program
def test_esharp_gfortran(program, always_parallel, tmp_path):
    builder = Builder(tmp_path)
    options = "--target cpu" + " --always-parallel" * always_parallel
    builder.ours("-w", "-O2", str(program), ESHARP_OPTIONS=options)
    for threads in THREADS:
        assert_same(builder.succeed("./a.out", ESHARP_NUM_THREADS=str(threads)), expected(program))
    assert_only_inquiries_are_serial(program, builder.report.sites)
    if always_parallel:
        marked = {f"{program.name}:{line}": tier for line, tier in marked_tiers(program).items()}
        assert builder.run()[1].items() >= marked.items()
