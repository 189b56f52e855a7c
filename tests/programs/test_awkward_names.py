"""Objects and constants that gfortran rejects, or gets wrong, in the plainest generated code."""

import re
from pathlib import Path

import pytest
from support import agree, codes, text_of

PROGRAMS = sorted(Path(__file__).with_name("awkward").glob("*.f90"))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_builds_and_runs_on_the_tiers_that_its_comments_name(program, tmp_path):
    run = agree(program, tmp_path, always_parallel=True)
    lines = enumerate(text_of(program).split("\n"), 1)
    marks = {n: found[1] for n, x in lines if (found := re.search(r"! (simd|threads|serial)$", x))}
    assert marks
    assert {line: run.built.site(line).cpu for line in marks} == marks
    assert all(run.tier(line) == tier for line, tier in marks.items() if tier != "serial")


def test_a_table_of_substrings_has_their_length(tmp_path):
    source = """
    character(4), parameter :: names(2) = ['zero', 'four']
    character(3) :: w(2)
    w = [names(1)(1:2), names(2)(2:3)]
    print '(2a)', w
    end
    """
    assert agree(source, tmp_path, expected="ze ou \n", always_parallel=True).tier(4) == "simd"


def test_a_function_sees_its_object_as_it_was_before_the_assignment(tmp_path):
    source = """
    module gases
      type gas
        integer, allocatable :: rho(:)
      end type
    contains
      elemental integer function of_class(s, r)
        class(gas), intent(in) :: s
        integer, intent(in) :: r
        of_class = s%rho(1) + r
      end function
      elemental integer function of_type(s, r)
        type(gas), intent(in) :: s
        integer, intent(in) :: r
        of_type = s%rho(1) + r
      end function
      subroutine step(s, x)
        class(gas) :: s
        integer :: x(3)
        s%rho = of_class(s, x)
      end subroutine
    end module
    use gases
    type(gas) :: s
    s%rho = [1, 2, 3]
    call step(s, [1, 2, 3])
    print '(3i2)', s%rho
    s%rho = of_type(s, [1, 2, 3])
    print '(3i2)', s%rho
    end
    """
    run = agree(source, tmp_path, expected=" 2 3 4\n 3 4 5\n")
    assert "gfortran-differs" in codes(run.built.site("= of_class(s, x)"))
