"""The traps, apps and loops on one OpenCL device and on two.

A driver takes long over each kernel, so only a sample runs unless ESHARP_ALL_ON_OPENCL is set.
Then Oclgrind checks the traps too, which may take it minutes.
"""

import os

import pytest
from gpu_support import assert_promises_kept
from opencl_support import agree_on_opencl, under_oclgrind
from support import ROOT, assert_ran, assert_same, codes, marked_tiers
from test_example_programs import APPS, HOT_IN_APPS, smaller
from test_language_table import BATCHES, EXAMPLES, program
from test_loop_traps import ON_THE_CPU, SMALLER, TRAPS, marked_lines
from test_loop_traps import smaller as smaller_loops
from test_traps import FOLDER, expected

RUNS_ALL = bool(os.environ.get("ESHARP_ALL_ON_OPENCL"))
SAMPLE = ("shifts", "pairs.f90")
INTRINSICS = [
    x for x in sorted(ROOT.glob("tests/programs/intrinsics/*.f90")) if x.stem != "strings"
]


def chosen(cases):
    names = {getattr(each, "stem", each): each for each in cases}
    return [pytest.param(x, id=name) for name, x in names.items() if RUNS_ALL or name in SAMPLE]


@pytest.mark.parametrize("trap", chosen(sorted(FOLDER.glob("*.f95"))))
def test_a_trap(trap, tmp_path):
    options = {"fp": "fast", "always_parallel": True, "loops": "off"}
    run = agree_on_opencl(trap, tmp_path, expected=expected(trap), **options)
    if trap.stem != "characters":
        lines = (line for line, tier in marked_tiers(trap).items() if tier == "simd")
        assert_ran(run, {x: "opencl" for x in lines if "character" not in codes(run.built.site(x))})
    if RUNS_ALL and trap.stem != "characters":
        assert_same(under_oclgrind(run.built).output, run.output)


@pytest.mark.parametrize("trap", chosen(TRAPS))
def test_a_loop_trap(trap, tmp_path):
    run = agree_on_opencl(trap, tmp_path)
    assert_ran(run, dict.fromkeys(marked_lines(run.built.text), "opencl"))


@pytest.mark.parametrize("name", chosen(APPS))
def test_an_app(name, tmp_path):
    run = agree_on_opencl(smaller(name), tmp_path, fp="fast")
    assert_promises_kept(run, "opencl")
    assert_ran(run, dict.fromkeys(HOT_IN_APPS[name], "opencl"))


@pytest.mark.parametrize("name", chosen(SMALLER))
def test_a_program_of_loops(name, tmp_path):
    run = agree_on_opencl(smaller_loops(name, tmp_path), tmp_path, fp="fast")
    assert_promises_kept(run, "opencl")
    stay = [each for each in marked_lines(run.built.text) if run.tier(each) != "opencl"]
    assert stay == ON_THE_CPU.get(name, [])


@pytest.mark.parametrize("batch", chosen(map(str, range(BATCHES))))
def test_each_construct_and_intrinsic(batch, tmp_path):
    source, _ = program(EXAMPLES[int(batch) :: BATCHES])
    assert_promises_kept(
        agree_on_opencl(source, tmp_path, fp="fast", always_parallel=True), "opencl"
    )


@pytest.mark.parametrize("source", chosen(INTRINSICS))
def test_intrinsics_give_the_bits_of_gfortran(source, tmp_path):
    assert_promises_kept(agree_on_opencl(source, tmp_path, always_parallel=True), "opencl")
