"""Programs that say in a comment where each of their array statements must run.

`! parallel` and `! simd` ask for the SIMD tier, and `! threads` and `! serial` for those tiers.
"""

import re
from pathlib import Path

import pytest
from support import agree, build, repeatable

from esharp.toolchain.compiler import find_compiler

HERE = Path(__file__).parent
# These need a compiler that has Fortran 2018's intrinsics, or its locality specifiers.
RECENT = {"recent.f90": 15, "dc_locality.f90": 15}


def each_in(folder):
    return pytest.mark.parametrize(
        "program", sorted(HERE.glob(f"{folder}/*")), ids=lambda p: p.stem
    )


def skip_unless_recent(program):
    if int(find_compiler().macros["__GNUC__"]) < RECENT.get(program.name, 0):
        pytest.skip("this gfortran lacks what it uses")


def assert_marks_hold(run):
    lines = enumerate(run.built.text.split("\n"), 1)
    found = ((n, re.search(r"! (parallel|simd|threads|serial)$", line)) for n, line in lines)
    marks = {n: mark[1].replace("parallel", "simd") for n, mark in found if mark}
    wrong = [site for site in run.built.sites if site.cpu != marks.get(site.line, site.cpu)]
    assert marks and not wrong, "\n".join(map(run.built.describe, wrong))
    assert {n: run.built.site(n) and (run.tier(n) or "serial") for n in marks} == marks


@each_in("faults/serial")
def test_everyday_code_is_parallel_by_default(program, tmp_path):
    skip_unless_recent(program)
    assert_marks_hold(agree(program, tmp_path, fp="fast"))


@each_in("intrinsics")
def test_intrinsics_give_the_bits_of_gfortran(program, tmp_path):
    skip_unless_recent(program)
    assert_marks_hold(agree(program, tmp_path, always_parallel=True))


@each_in("objects")
def test_objects_give_the_bits_of_gfortran(program, tmp_path):
    assert_marks_hold(agree(program, tmp_path, always_parallel=True))


def test_findloc_counts_past_32_bits(tmp_path):
    # gfortran would need 8 GB for the array, which esharp never stores.
    source = """
    integer, allocatable :: v(:)
    integer :: copies
    allocate (v(65536), source=0)
    v(7) = 1
    do copies = 32767, 32769, 2
      print '(2i6)', findloc(spread(v, 2, copies), 1, back=.true.)
    end do
    end
    """
    run = repeatable(build(source, tmp_path, always_parallel=True), threads=[2])
    assert run.output == "     7 32767\n     7 32769\n"
    assert run.tier("findloc") == "simd"


def test_a_location_that_the_host_computes_is_given_back_by_keyword(tmp_path):
    text = """
        integer :: k(3), j(4)
        j = [2, 1, 1, 0]
        k = [(minloc(j, dim=1, mask=[(j(m) > i - 2, m = 1, 4)], back=.true.), i = 1, 3)] + 1
        print *, k
        end
    """
    run = agree(text, tmp_path, best_tier="threads", always_parallel=True)
    assert run.tier("minloc") == "threads"
