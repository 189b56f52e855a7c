"""What a procedure reads and writes, with all that it calls."""

import pytest
from support import file_of

from esharp.analysis.effects import CallGraph
from esharp.analysis.reads import regions_read
from esharp.ir.printer import show
from esharp.parse import analyse, read_sources

MODULE = """\
module m
  real :: g(9, 9), h(9)
  real, pointer :: p(:)
  integer :: n
  interface
    pure subroutine unseen(x, y)
      intent(in) x
      intent(inout) y
    end subroutine
  end interface
contains
  subroutine s(a, b, j, v)
    real :: a(:, :), b(:), local(9)
    integer, intent(in) :: j
    integer, value :: v
    character(9) :: line
    {}
  end subroutine
  subroutine column(a, j)
    real, intent(inout) :: a(:, :)
    integer, intent(in) :: j
    g(1, j) = 0
    a(:, j) = 0
  end subroutine
  subroutine sequence(x)
    real :: x(9)
    x(2) = 0
  end subroutine
  subroutine undefines(x)
    real, intent(out) :: x
  end subroutine
  recursive subroutine swapping(x, y, z)
    x = 0
    call swapping(y, z, x)
  end subroutine
  function counted()
    integer :: calls = 0
    calls = calls + 1
  end function
end module
"""


@pytest.mark.parametrize(
    ("body", "regions", "writes_more"),
    [
        ("local = h + b; v = 1; write (line, *) a", "", False),
        ("do i = 1, 9; a(i, j + 1) = 0; end do", "a(:, j + 1)", False),
        ("h(n) = 0; b(v) = 0; where (g > 0) g = 0", "b; g; h", False),
        ("do n = 1, 2; end do", "n", False),
        ("read (line, *, iostat=n) b(2), local", "b(2); n", False),
        ("call random_number(h(2:j)); call mvbits(n, 0, 1, v, 0)", "h(2:j)", False),
        ("associate (c => b(:j)); c(1) = 0; end associate", "b(:j)", False),
        ("call column(a(2:, :), j)", "a(2:, :); g(1, :)", False),
        ("call sequence(a(1, j)); call sequence(local)", "a", False),
        ("call undefines(b(3))", "b(3)", False),
        ("call swapping(b(1), b(2), h(3))", "b(1); b(2); h(3)", False),
        ("x = counted()", "calls", False),
        ("call inner; contains; subroutine inner; local = 0; b(1) = 0; end", "b(1)", False),
        ("p(1) = 0", "p(1)", True),
        ("call unseen(b(1), b(2))", "b(2)", True),
        ("call elsewhere(b)", "", True),
        ("sync team (x)", "", True),
    ],
)
def test_the_regions_that_a_procedure_writes(tmp_path, body, regions, writes_more):
    (module,) = analyse(read_sources([str(file_of(MODULE.format(body), tmp_path))])).units
    effects = CallGraph().effects(module.names["s"])
    assert "; ".join(sorted(map(show, effects.writes))) == regions
    assert effects.writes_more == writes_more


@pytest.mark.parametrize(
    ("body", "regions"),
    [
        ("do i = 2, size(a, 1); a(i, j) = h(2) * b(i - 1); end do", "b; h(2); j"),
        ("local = g(:, j + 1); b = local", "g(:, j + 1); j"),
        ("call column(a, n); call undefines(b(v))", "n; v"),
        ("associate (c => b(:j), d => h); d = c(1); end associate", "b; j"),
        ("x = counted()", "calls"),
        ("call elsewhere(h(2), b(3:))", "b(3:); h"),
        ("call inner; contains; subroutine inner; b(1) = local(1) + h(3); end", "h(3)"),
    ],
)
def test_the_regions_that_a_procedure_reads(tmp_path, body, regions):
    (module,) = analyse(read_sources([str(file_of(MODULE.format(body), tmp_path))])).units
    assert "; ".join(sorted(map(show, regions_read(module.names["s"], CallGraph())))) == regions
