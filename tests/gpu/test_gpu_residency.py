"""Data moves when the other side needs it, and only then."""

from pathlib import Path

import pytest
from gpu_support import (
    agree_on_gpu,
    assert_promises_kept,
    build_for_gpu,
    on_gpu,
)
from random_host_code import random_program
from support import assert_same, gfortran_output

from esharp.emit_fortran import runtime_calls
from esharp.residency.uses import Intent
from esharp.toolchain.compiler import find_compiler

HOST_CODE = Path(__file__).with_name("host_code.f90")
N = 10000


def program(statements: str, declarations: str = "", procedures: str = "") -> str:
    return f"""
        program traffic
          implicit none
          integer, parameter :: n = {N}
          integer, allocatable, target :: a(:), b(:)
          integer :: i, step
          {declarations}
          allocate(a(n), b(n))
          !esharp serial
          do i = 1, n
            a(i) = i
          end do
          {statements}
        contains
          {procedures}
        end program traffic
    """


def test_host_code_finds_its_data_current(tmp_path):
    run = agree_on_gpu(HOST_CODE, tmp_path, always_parallel=True, loops="off")
    assert_promises_kept(run)
    for memory in ("20K", "8K", "3K"):
        assert_same(on_gpu(run.built, memory=memory).output, run.output)


def test_host_code_with_the_cost_model(tmp_path):
    assert_promises_kept(agree_on_gpu(HOST_CODE, tmp_path))


def test_accesses_that_no_statement_shows(tmp_path):
    source = HOST_CODE.with_name("hidden_accesses.f90")
    assert_promises_kept(agree_on_gpu(source, tmp_path, always_parallel=True, loops="off"))
    assert agree_on_gpu(source, tmp_path, always_parallel=True).tier("do i = 1, 4") == "cuda"


def test_operands_of_io_jumps_and_allocation_are_current(tmp_path):
    run = agree_on_gpu(Path(__file__).with_name("operands.f90"), tmp_path, always_parallel=True)
    assert {run.tier(each) for each in ("c = a + b", "k = k + 1", "g = g + 1")} == {"cuda"}


def test_a_do_variable_under_an_array(tmp_path):
    statements = "over = a\n do j = 1, 3\n end do\n print *, sum(over)"
    text = program(statements, "integer :: over(n), j\n equivalence (over(2), j)")
    assert agree_on_gpu(text, tmp_path).tier("sum(over)") == "cuda"


def test_a_small_site_that_runs_as_plain_loops(tmp_path):
    statements = """pairs%y = a; q => pairs%y; pairs%x = a + 1
        q(1:5) = pairs(2:6)%y + pairs(1:5)%x
        print *, sum(q)"""
    declarations = """type pair; integer :: x, y; end type
        type(pair), target :: pairs(n); integer, pointer :: q(:)"""
    expected = f"{N * (N + 1) // 2 + 25:12}\n"
    text = program(statements, declarations).replace("; ", "\n")
    assert agree_on_gpu(text, tmp_path, expected=expected).tier("sum(q)") == "cuda"


def test_random_turns_of_host_and_device(tmp_path):
    run = agree_on_gpu(random_program(seed=1), tmp_path, always_parallel=True)
    assert_promises_kept(run)
    assert_same(on_gpu(run.built, memory="2K").output, run.output)


STEP = "b = a + step"
PROBE = "subroutine probe(x); integer, intent(in) :: x(:); print *, x(7); end subroutine"
ADVANCE = """
    subroutine advance(x); integer, intent(inout) :: x(:); call deeper(x, size(x)); end subroutine
    subroutine deeper(x, m); integer :: m, x(m); x = x + 1; end subroutine
    pure integer function total(x); integer, intent(in) :: x(:); total = sum(x); end function"""
# The body of a time loop of five steps, and then the elements that go each way in all.
TRAFFIC = {
    "an element": (f"{STEP}; print *, b(step)", N, 5),
    "a section": (f"{STEP}; print *, b(3:12), b(n:1:-n / 2)", N, 5 * 12),
    "a short loop": (f"{STEP}; do i = 1, 4; print *, b(2 * step + i); end do", N, 5 * 4),
    "a stored element": ("a = a + 1; a(step) = 0; print *, sum(a)", N + 5, 0),
    "a boundary": ("a = a + 1; print *, a(1); a(1:n:50) = 0", N, 5),
    "in a procedure": (f"{STEP}; call probe(b)", N, 5),
    "down two calls": ("call advance(a); print *, total(a)", N, 0),
    "through pointers": ("p => a(2:); p = p + 1; p => a; print *, p(3)", N - 1, 5),
    "moved allocations": (
        f"{STEP}; call move_alloc(a, c); call move_alloc(b, a); call move_alloc(c, b)"
        "; print *, a(1)",
        N,
        5,
    ),
    "a freed array": (f"{STEP}; print *, maxval(b); deallocate(b)", N, 0),
    "a component": ("s%u = a + step; s%count = step; print *, s%count, s%u(9)", N, 5),
}
DECLARATIONS = """
    type state; integer :: count; integer, allocatable :: u(:); end type
    type(state) :: s
    integer, pointer :: p(:)
    integer, allocatable :: c(:)"""


@pytest.mark.parametrize("name", TRAFFIC)
def test_only_what_is_read_moves(name, tmp_path):
    body, sent, fetched = TRAFFIC[name]
    text = program(f"do step = 1, 5; {body}; end do", DECLARATIONS, PROBE + ADVANCE)
    run = agree_on_gpu(text.replace("; ", "\n"), tmp_path)
    assert (run.to_device, run.to_host) == (4 * sent, 4 * fetched)


METHODS = """
    module solvers
      type :: solver
        integer :: unit = 6
        integer, allocatable :: u(:)
      contains
        procedure :: advance, total
      end type
    contains
      subroutine advance(self)
        class(solver), intent(inout) :: self
        integer :: work(self%unit)
        self%u = self%u + size(work)
        write (self%unit, *) self%total()
      end subroutine
      integer function total(self)
        class(solver), intent(in) :: self
        total = sum(self%u)
      end function
    end module"""


def test_what_a_statement_names_but_does_not_read_stays(tmp_path):
    statements = """s%u = a
        do step = 1, 5
          call s%advance()
          b = a + step
          allocate(c, mold=b); deallocate(c)
          print *, (b(2 * i), i = 1, 2)
          !esharp serial
          do i = 1, 100; b(i + 9) = i; end do
          print *, sum(b)
        end do"""
    text = program(statements, "type(solver), target :: s; integer, allocatable :: c(:)")
    text = text.replace("implicit none", "use solvers; implicit none")
    run = agree_on_gpu((METHODS + text).replace("; ", "\n"), tmp_path)
    assert (run.to_device, run.to_host) == (4 * (N + 5 * 100), 4 * 5 * 3)


def test_the_rows_of_a_boundary_loop_move_alone_and_in_few_copies(tmp_path):
    text = """
        real(8) :: u(0:201, 150)
        u = 1
        do step = 1, 5
          u(1:200, :) = u(1:200, :) + step
          do j = 150, 1, -1
            u(0, j) = u(2, j) + j
            u(200, j) = u(198, j) - j
          end do
        end do
        print *, sum(nint(u)), u(::100, 7)
        end
    """
    run = on_gpu(agree_on_gpu(text, tmp_path).built, log=tmp_path / "log")
    assert run.to_host <= 8 * (5 * 4 * 150 + 3) and run.to_device <= 8 * 5 * 2 * 150
    assert (tmp_path / "log").read_text().count("cuMemcpy") < 50


def test_a_loop_of_single_reads_fetches_ever_more(tmp_path):
    loop = "b = a + 1\n step = 0\n i = 0\n 1 i = i + 1\n step = step + b(i)\n if (i < n) goto 1"
    built = build_for_gpu(program(f"{loop}\n print *, step"), tmp_path)
    run = on_gpu(built, log=tmp_path / "log")
    assert int(run.output) == N * (N + 3) // 2
    assert (tmp_path / "log").read_text().count("cuMemcpyDtoH") < 100


def test_unseen_code_finds_what_it_can_reach(tmp_path, monkeypatch):
    library = tmp_path / "library.c"
    library.write_text(
        "extern int store_[]; void change_(int *x) { x[1] = x[2] + store_[3]; store_[4] = 0; }"
    )
    statements = """store = a; b = a + 1; alone = a + 2
        call change(b)
        print *, sum(b), sum(store), sum(alone)"""
    text = program(statements, "integer :: store(n), alone(n)\n common /store/ store")
    find_compiler().run("-c", "-fPIC", library, "-o", tmp_path / "library.o")
    monkeypatch.setenv("ESHARP_EXTRA_FLAGS", f"-Wl,{tmp_path / 'library.o'}")
    run = on_gpu(build_for_gpu(text, tmp_path))
    total = N * (N + 1) // 2
    assert list(map(int, run.output.split())) == [total + N + 5, total - 5, total + 2 * N]
    assert run.to_host == 2 * 4 * N


def test_a_removed_acquire_gives_a_wrong_answer(tmp_path, monkeypatch):
    text = program("b = a + 1\n print *, b(5)")
    assert_same(on_gpu(build_for_gpu(text, tmp_path)).output, gfortran_output(text))
    printed = runtime_calls._call

    def without_reads(printer, use, can_release):
        return "continue" if use.intent is Intent.READ else printed(printer, use, can_release)

    monkeypatch.setattr(runtime_calls, "_call", without_reads)
    with pytest.raises(AssertionError, match="line 1 of the output"):
        agree_on_gpu(text, tmp_path)


def test_a_loop_that_runs_as_written_finds_its_data_current(tmp_path):
    statements = """a = a + 1; b = 2 * a; p => a(2:); q => a; total = 0; k = 1
        do i = 1, 5 ! a call moves the subscript
          call next()
          p(i) = q(i) + b(k)
        end do
        a = a + 1; b = 3 * a
        do i = 1, 5 ! a call launches a kernel
          call double(b(i * 1000:i * 1000 + 999))
          p(i) = q(i) + b(i * 1000)
        end do
        do i = 1, 3 ! it holds a site
          p(i) = q(i) + 1
          b(i * 2000:i * 2000 + 1999) = a(n - 1999:) + p(i)
          total = total + b(i * 2000)
        end do
        print *, sum(a), sum(b), total, k"""
    procedures = """subroutine next(); k = k + 700; end subroutine
        subroutine double(x); integer :: x(:); x = 2 * x; end subroutine"""
    declarations = "integer, pointer :: p(:), q(:); integer :: k, total"
    text = program(statements, declarations, procedures).replace("; ", "\n")
    run = agree_on_gpu(text, tmp_path, always_parallel=True)
    assert run.tier("b = 3 * a") == run.tier("x = 2 * x") == "cuda"


def test_a_stop_that_a_loop_on_the_cpu_does_not_reach_leaves_the_gpu_open(tmp_path):
    source = """
        program checks
          real :: a(5000), b(5000)
          integer :: i
          a = 1
          do i = 1, 5000
            b(i) = exp(a(i))
            if (a(i) < 0) stop 'negative'
          end do
          print *, b(1)
          a = a + b
          print *, a(9)
        end program
    """
    run = agree_on_gpu(source, tmp_path)
    assert (run.tier("do i = 1, 5000"), run.tier("a = a + b")) == ("simd", "cuda")
