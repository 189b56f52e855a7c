"""The quick look that spares a file the front end must never pass over a site."""

import pytest
from support import ROOT, explain, file_of

from esharp.elemental.sites import find_sites
from esharp.parse import analyse, read_sources
from esharp.parse.candidates import arrays_of, candidates, may_export_variables

PROGRAMS = sorted(ROOT.glob("tests/programs/**/*.f9?")) + sorted(ROOT.glob("programs/apps/*.f9?"))
MODULE = """\
module m
  type t
    real, allocatable :: v(:)
  end type
  real, dimension(9) :: table
  common /block/ old(9)
  interface ramp
    module procedure ramp_of
  end interface
contains
  pure function ramp_of(n) result(r)
    integer, intent(in) :: n
    real :: r(n)
  end function
end module
use m, renamed => table, slope => ramp
type(t) :: x, many(3)
character(9) :: text
"""


def lines_of(path):
    """Those that are candidates, and those with a site that is understood."""
    sources = read_sources([str(path)])
    arrays, _ = arrays_of(sources.units, ())
    sites = find_sites(analyse(sources), always_parallel=True)
    unread = [x for x, why in sites.refusals.items() if why.reason.value == "not-understood"]
    understood = (x for x in sites.roots if x not in unread)
    found = candidates(sources.units, arrays)
    return {each.location.line for each in found}, {x.source.location.line for x in understood}


def test_every_site_of_the_test_programs_is_a_candidate():
    assert PROGRAMS
    for path in PROGRAMS:
        possible, sites = lines_of(path)
        assert sites <= possible, path


@pytest.mark.parametrize(
    ("statement", "is_site"),
    [
        ("s = sum(slope(n))", True),
        ("s = maxval(renamed)", True),
        ("old = 0", True),
        ("many(1)%v(::2) = 0", True),
        ("s = sum(spread(s, 1, n))", True),
        ("if (n > 0) forall (i = 1:n) old(i) = 0", True),
        ("allocate (x%v(count(old > 0)))", True),
        ("if (allocated(x%v)) deallocate (x%v)", False),
        ("allocate (many(2)%v(0:size(old)))", False),
        ("old(i) = x%v(size(x%v)) + len(text(2:n))", False),
    ],
)
def test_a_statement_is_a_candidate_if_it_is_a_site(tmp_path, statement, is_site):
    possible, sites = lines_of(file_of(f"{MODULE}{statement}\nend\n", tmp_path))
    assert (bool(possible), bool(sites)) == (is_site, is_site)


@pytest.mark.parametrize(
    ("declarations", "expected"),
    [
        ("implicit none; private; real :: g", True),
        ("implicit none; real, private :: g", True),
        ("private :: g", True),
        ("implicit none; private; real, parameter :: g = 1", False),
        ("implicit none; real :: g", False),
    ],
)
def test_a_private_variable_that_pure_code_reads_is_noticed(tmp_path, declarations, expected):
    text = f"module m; {declarations}; contains; pure real function f(); f = g; end; end"
    assert may_export_variables(read_sources([str(file_of(text, tmp_path))]).units) == expected


def test_a_type_bound_call_is_a_site_only_if_it_computes_an_array():
    source = """\
module m
  type t
  contains
    procedure, nopass :: take, each => clear
    generic :: any => each
  end type
contains
  subroutine take(a)
    real :: a(:)
  end subroutine
  elemental subroutine clear(x)
    real, intent(out) :: x
    x = 0
  end subroutine
end module
use m
type(t) :: object
real :: a(9)
call object%take(a(2:))
call object%take(a + 1)
call object%any(a)
end
"""
    assert [site.line for site in explain(source).sites] == [20, 21]
