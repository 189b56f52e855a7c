"""Lowers a few statements, set in a procedure that declares the names they use."""

import tempfile
from pathlib import Path
from textwrap import dedent

from support import file_of

from esharp.analysis.effects import CallGraph
from esharp.elemental.lowering import Lowered, lower
from esharp.elemental.sites import find_sites
from esharp.ir.checks import check
from esharp.ir.printer import dump
from esharp.ir.sites import Site
from esharp.options import Options
from esharp.parse import analyse, read_sources
from esharp.reasons import Refusal

_MODULE = """\
module snippet
implicit none
type tile
  real :: cells(64)
end type tile
type point
  real :: x, y
end type point
real :: table(100)
contains
subroutine host(u, v, n, p, q, grown)
  real :: u(:), v(:)
  integer :: n
  real, pointer :: p(:), q(:)
  real, allocatable :: grown(:)
  real :: s, three(3), a(100), b(100), c(100), g(10, 20), h(20, 10), square(10, 10)
  real :: tall(1000, 10)
  integer :: i, j, k(100)
  logical :: m(100)
  type(tile) :: tiles(100)
  type(point) :: points(100)
{statements}
end subroutine host
{procedures}
end module snippet
"""


def source(statements: str, procedures: str = "") -> str:
    return _MODULE.format(statements=dedent(statements), procedures=dedent(procedures))


def _found(statements: str, procedures: str) -> tuple[list[Site], dict[Site, Refusal]]:
    with tempfile.TemporaryDirectory() as folder:
        path = file_of(source(statements, procedures), Path(folder))
        program = analyse(read_sources([str(path)]))
    found = find_sites(program, Options(loops="off"))
    return [each for each in found.roots if each.scope.name == "host"], found.refusals


def sites(statements: str, procedures: str = "") -> list[Site]:
    """Those among the statements, and none of the procedures'."""
    return _found(statements, procedures)[0]


def lowered(
    statements: str, procedures: str = "", *, inlines: bool = True, is_strict: bool = False
) -> Lowered:
    (site,), refusals = _found(statements, procedures)
    if site in refusals:
        raise refusals[site]
    result = lower(site, CallGraph(), inlines=inlines, is_strict=is_strict)
    assert check(result.body) == []
    return result


def steps(statements: str, procedures: str = "", **options: bool) -> str:
    return dump(lowered(statements, procedures, **options).body)


def assert_lowers(statements: str, expected: str, procedures: str = "", **options: bool) -> None:
    assert steps(statements, procedures, **options) == dedent(expected).strip()
