"""The traps and the sample programs are right, and their hot loops run in parallel."""

import re

import pytest
from gpu_support import agree_on_gpu
from support import ROOT, agree, text_of

from esharp.toolchain.compiler import find_compiler

TRAPS = sorted((ROOT / "tests/programs/loop_traps").glob("*.f90"))
CONCURRENT = sorted((ROOT / "tests/programs/faults/serial").glob("dc_*.f90"))
SMALLER = {
    "adi.f90": ("700 600 50", "150 131 3"),
    "columns.f90": ("ncol=8192, nlev=48, nstep=30", "ncol=301, nlev=21, nstep=2"),
    "csr.f90": ("48 400", "21 12"),
    "dense.f90": ("400 900 120", "70 130 21"),
    "hydro.f90": ("300 260 90", "70 61 3"),
    "legacy.f": ("  320  280  130", "   90   71    3"),
    "objects.f90": ("60000 300", "5003 3"),
    "pairs.f90": ("10 80 0.95", "7 1 0.95"),
}
# The GPU takes no array of which it cannot tell how much to copy.
ON_THE_CPU = {"csr.f90": [15]}


def marked_lines(text):
    lines = enumerate(text.split("\n"), 1)
    found = [number for number, line in lines if re.search("! (hot|parallel)$", line)]
    assert found
    return found


def tiers_of_marked_loops(run):
    return {run.tier(each) for each in marked_lines(run.built.text)}


def smaller(name, folder):
    text, (old, new) = text_of(ROOT / "programs/loops" / name), SMALLER[name]
    assert text.count(old) == 1
    (folder / name).write_text(text.replace(old, new))
    return folder / name


@pytest.mark.parametrize("always_parallel", [False, True])
@pytest.mark.parametrize("source", TRAPS, ids=lambda each: each.stem)
def test_a_trap_on_any_team(source, always_parallel, tmp_path):
    run = agree(source, tmp_path, threads=(1, 2, 5), always_parallel=always_parallel)
    assert tiers_of_marked_loops(run) <= {"simd", "threads"}


@pytest.mark.parametrize("source", TRAPS + CONCURRENT, ids=lambda each: each.stem)
def test_a_trap_on_the_gpu(source, tmp_path):
    if source.stem == "dc_locality" and int(find_compiler().macros["__GNUC__"]) < 15:
        pytest.skip("this gfortran has no locality specifiers")
    assert tiers_of_marked_loops(agree_on_gpu(source, tmp_path)) == {"cuda"}


@pytest.mark.parametrize("name", SMALLER)
def test_a_program_on_any_team(name, tmp_path):
    run = agree(smaller(name, tmp_path), tmp_path, threads=(1, 2, 5))
    assert tiers_of_marked_loops(run) == {"simd"}


@pytest.mark.parametrize("name", SMALLER)
def test_a_program_on_the_gpu(name, tmp_path):
    run = agree_on_gpu(smaller(name, tmp_path), tmp_path, fp="fast")
    stay = [each for each in marked_lines(run.built.text) if run.tier(each) != "cuda"]
    assert stay == ON_THE_CPU.get(name, [])
