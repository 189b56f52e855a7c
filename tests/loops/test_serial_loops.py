"""What a DO loop that stays as it was written tells the user, and what it leaves parallel."""

from __future__ import annotations

import json
from pathlib import Path

import pytest
from support import agree, build, codes, execute, explain, gfortran_output, translated

from esharp import Options, explain_as_html
from esharp.cli import show
from esharp.elemental import lowering

PLAINLY_SERIAL = """
module m
  integer :: calls
contains
  subroutine logged(x)
    write (6, *) x
  end subroutine
  integer function next()
    calls = calls + 1
    next = calls
  end function
  subroutine s(a, b, n)
    real :: a(n), b(n, n)
    do i = 1, n ! io
      print *, a(i)
    end do
    do i = 1, n ! io
      if (a(i) > 0) call logged(a(i))
    end do
    do i = 1, n ! impure
      call random_number(x)
    end do
    do i = 1, next() ! impure
      a(i) = 0
    end do
    do i = 1, n ! no-source
      call elsewhere(a(i))
    end do
    do while (a(1) > 0) ! uncounted
      a(1) = a(1) - 1
    end do
    do ! uncounted
      exit
    end do
    do x = 0, 1, 0.5 ! uncounted
      a(1) = x
    end do
    do istep = 1, n ! dependence
      a(1) = a(2) + a(1)
    end do
    !esharp serial
    ! Its inner loop stays too.
    do j = 1, n ! requested
      do i = 1, n ! requested
        b(i, j) = 1
      end do
    end do
    do j = 1, n ! requested
      !GCC$ NOVECTOR
      do i = 1, n ! requested
        b(i, j) = 1
      end do
    end do
  end subroutine
end module
"""

MIXED = """
program mixed
  real :: a(900, 40), b(900)
  do j = 1, 40
    b = j; if (j == 2) b(900) = 0
    do i = 1, 900
      a(i, j) = b(i) + i
    end do
    print *, a(900, j)
  end do
  do j = 1, size(a, 2)
    a(:, j) = sqrt(a(:, j))
    do i = 1, 3
      a(i, j) = 0
    end do
  end do
  print *, a(:4, :)
end
"""

SHIFTED = """
module m
contains
  subroutine columns(a, b, n)
    real :: a(500, n), b(500, n)
    do j = 1, n
      a(:, j) = b(:, j) + 1
    end do
  end subroutine
end module
program shifted
  use m
  real :: w(500, 41)
  w = 1
  call columns(w(1, 2), w, 40)
  print *, w(7, :)
end
"""

MISREAD = """
module m
  real :: a(50, 4)
contains
  pure real function mirrored(i, j)
    integer, intent(in) :: i, j
    mirrored = a(51 - i, j)
  end function
end module
program misread
  use m
  a = reshape([(i, i = 1, 200)], [50, 4])
  do j = 1, 4
    forall (i = 1:50) a(i, j) = mirrored(i, j)
  end do
  print '(2i4)', int(a([1, 50], 4))
end
"""


def test_plainly_serial_loops_are_not_lowered(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delattr(lowering, "do_loop")
    lines = enumerate(PLAINLY_SERIAL.split("\n"), 1)
    expected = {n: [line.split("! ")[1]] for n, line in lines if line.lstrip().startswith("do ")}
    sites = explain(PLAINLY_SERIAL).sites
    assert {each.line: codes(each) for each in sites} == expected
    assert {(each.kind, each.cpu) for each in sites} == {("do", "serial")}


def test_a_reason_names_the_statement_in_a_called_procedure() -> None:
    (note,) = explain(PLAINLY_SERIAL).site(17).reasons
    assert note.message.startswith("it calls logged, where the WRITE keeps its order")
    assert note.message.endswith(":6)")


def test_which_lines_are_listed(capsys: pytest.CaptureFixture[str]) -> None:
    sites = explain(MIXED, always_parallel=True).sites
    assert [(each.line, each.kind, each.cpu) for each in sites] == [
        (4, "do", "serial"),
        (5, "assignment", "simd"),
        (6, "do", "simd"),
        (11, "do", "simd"),
        (12, "assignment", "simd"),
    ]
    show.sites(sites)
    shown = capsys.readouterr().out.splitlines()
    assert len(shown) == 7 and "(io: the PRINT keeps its order" in shown[1]
    assert shown[-1] == "2 array statements (2 simd), 3 DO loops (2 simd, 1 serial)"


def test_loops_off_leaves_only_array_statements() -> None:
    translation = translated(MIXED, loops="off", always_parallel=True)
    assert [each.line for each in translation.sites] == [5, 12]
    assert len(translation.pieces) == 2


def test_the_serial_target_keeps_a_loop_and_expands_its_statements(tmp_path: Path) -> None:
    built = build(MIXED, tmp_path, target="serial", fp="strict")
    text = built.generated("serial.f90").read_text()
    assert "\n  do j = 1, size(a, 2)\n" in text and "\n    a(:, j) = sqrt" not in text
    assert execute(built.executable) == gfortran_output(MIXED)


def test_the_profile_has_the_array_statements_of_a_loop(tmp_path: Path) -> None:
    run = agree(MIXED, tmp_path, always_parallel=True)
    entries = json.loads(run.built.executable.with_name("profile.json").read_text())["sites"]
    assert [(x["line"], x["ran_on"], x["calls"]) for x in entries] == [
        (5, "simd", 40),
        (6, "simd", 40),
        (11, "simd", 1),
        (12, "simd", 1),
    ]
    assert (run.profile[12]["seconds"], run.profile[12]["part_of"]) == (0, 11)


def test_array_statements_stay_parallel_when_a_loops_test_fails(tmp_path: Path) -> None:
    run = agree(SHIFTED, tmp_path, always_parallel=True)
    assert run.built.site("do j").cpu == "simd"
    assert (run.tier("do j"), run.tier("a(:, j) =")) == ("serial", "simd")
    folder = run.built.executable.parent
    options = Options(fp="strict", always_parallel=True)
    page = explain_as_html([folder / "program.f90"], options, folder / "profile.json")
    assert "Hottest first" in page


def test_those_statements_do_not_fuse_across_an_inner_loop(tmp_path: Path) -> None:
    more = "do i = 1, 500\na(i, j) = a(i, j) * 2\nend do\na(:, j) = a(:, j) - 3\n    end do"
    run = agree(SHIFTED.replace("    end do", more), tmp_path, always_parallel=True)
    assert (run.tier("b(:, j) + 1"), run.tier("a(:, j) - 3")) == ("simd", "simd")


@pytest.mark.parametrize(("value", "kernels"), [("b(:, j) + 1", 1), ("exp(b(:, j))", 2)])
def test_only_a_statement_that_gfortran_runs_slowly_gets_a_kernel_in_reserve(value, kernels):
    module = SHIFTED.partition("program")[0].replace("500", "50000")
    assert len(translated(module.replace("b(:, j) + 1", value)).pieces) == kernels


def test_a_statement_that_gfortran_gets_wrong_stays_a_site(tmp_path: Path) -> None:
    run = agree(MISREAD, tmp_path, expected=" 200 151\n")
    assert "gfortran-differs" in codes(run.built.site("forall"))
