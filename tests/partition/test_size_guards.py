"""Whether a site gets a kernel depends on its elements and on the cost of each."""

import re
import subprocess

import pytest
from elemental.snippets import source
from support import agree, build, codes, explain, gfortran_output, translated

from esharp.toolchain.compiler import find_compiler
from esharp.toolchain.runtime import compiled_runtime

GUARD = re.compile(r"(?:if \(|es_goes = ).*size\(u\b.*>= (\d+)")
HEAVY = """
    elemental real function heavy(x)
      real, intent(in) :: x
      integer :: i
      heavy = x
      do i = 1, 1000
        heavy = cos(heavy)
      end do
    end function heavy
"""


def least_size(statement: str, procedures: str = "", **options) -> int | None:
    """The fewest elements of `u` for which the host calls a kernel."""
    translation = translated(source(statement, procedures), **options)
    assert translation.pieces
    guard = GUARD.search(translation.host)
    return int(guard[1]) if guard else None


def test_a_few_light_elements_stay_as_the_user_wrote_them():
    text = source("three = 2 * three")
    assert codes(explain(text).site("three = 2")) == ["small"]
    translation = translated(text)
    assert "three = 2 * three" in translation.host.splitlines()
    assert not translation.pieces


def test_a_few_heavy_elements_get_a_kernel():
    assert translated(source("three = heavy(three)", HEAVY)).pieces


def test_the_guard_falls_as_the_cost_of_an_element_rises():
    assert least_size("u = v") > least_size("u = exp(v)") > least_size("u = heavy(v)", HEAVY)


def test_a_statement_that_gfortran_vectorises_waits_for_work_enough_for_threads():
    plain, gathered = least_size("u = u + 2 * v"), least_size("u = u + 2 * v(size(v):1:-1)")
    assert plain > 4 * gathered
    assert least_size("u = u + 2 * v", fp="strict") < 2 * gathered


def test_a_guard_counts_an_inner_loop_of_unknown_length():
    text = """
        subroutine forces(f, x, count, n)
          real :: f(:, :), x(:)
          integer :: count(:)
          do i = 1, n
            f(:, i) = 0
            do m = 1, count(i)
              f(1, i) = f(1, i) + exp(x(i) - x(m))
            end do
          end do
        end
    """
    assert re.search(r"es_goes_\d+ = .*size\(f.* \+ \d{3,} \* max\(int\(n", translated(text).host)


def test_a_light_loop_that_may_stop_stays_as_it_was_written():
    text = """
        subroutine checked(x, z, n)
          real :: x(n), z(n)
          do i = 1, n
            if (x(i) < 0) stop
            z(i) = FORMULA
          end do
        end
    """
    assert codes(explain(text.replace("FORMULA", "x(i) * z(i)")).site("do i")) == ["small"]
    assert translated(text.replace("FORMULA", "log(x(i))")).pieces


def test_a_time_loop_of_one_statement_moves_inside_its_elements(tmp_path):
    text = """
        real, allocatable :: x(:), y(:)
        x = [(mod(i, 7), i = 1, 1001)]
        y = x
        do n = 1, 300
          y = y + n * x
        end do
        print *, y(::100), n
        end
    """
    run = agree(text, tmp_path, fp="fast")
    assert (run.tier("do n ="), run.threads("do n =")) == ("simd", 3)


def test_always_parallel_has_no_guard():
    assert least_size("u = v", always_parallel=True) is None


def test_a_site_that_gfortran_may_get_wrong_has_no_guard():
    assert least_size("where (u > 0); where (1 / int(u) > 0) v = 0; end where") is None


@pytest.mark.parametrize("tier", ["simd", "threads"])
def test_the_guard_is_tested_at_run_time(tier, tmp_path):
    text = """
        real, allocatable :: few(:), many(:)
        allocate (few(3), many(3000000), source=1.0)
        few = few + 1
        many = many + 2
        print *, few(3), many(3000000)
        end
    """
    run = agree(text, tmp_path, best_tier=tier)
    assert (run.tier("few + 1"), run.threads("few + 1")) == ("serial", 1)
    assert (run.tier("many + 2"), run.threads("many + 2")) == (tier, 3)


def test_the_host_holds_a_statement_once():
    lines = [each.strip() for each in translated(source("u = v")).host.splitlines()]
    assert lines.count("u = v") == 1


def test_small_fused_statements_run_with_no_barrier_between_them():
    lines = [each.strip() for each in translated(source("u = v; v = u + 1")).host.splitlines()]
    lines = [each for each in lines if not each.startswith("#")]
    end = lines.index("end block")
    assert "call esharp_keep_order()" in lines
    assert lines[end - 5] == "else" and lines[end - 3 : end] == ["u = v", "v = u + 1", "end if"]


def test_a_site_does_not_make_gfortran_copy_a_function_result(tmp_path):
    twice = "pure function twice(x); real, intent(in) :: x(:); real :: twice(size(x))"
    twice += "\ntwice = 2 * x; twice(1) = 0; end"
    text = source("a = twice(u); u = u + a(:n)", twice)
    built = build(f"{text}\nend", tmp_path)
    compiler = find_compiler()
    command = [compiler.path, f"-I{compiled_runtime(compiler)}", "-Warray-temporaries", "-c"]
    done = subprocess.run(
        [*command, built.generated("host.f90")], cwd=tmp_path, capture_output=True, check=True
    )
    assert b"temporary" not in done.stderr


def test_a_function_that_reads_its_target_in_a_site_still_gets_a_temporary(tmp_path):
    text = """
        integer :: a(9000), i
        a = [(i, i = 1, size(a))]
        a = turned(size(a))
        print *, a(1), a(size(a))
        contains
        function turned(n) result(b)
          integer :: n, b(n)
          b(:n - 1) = a(2:n)
          do k = n, n ! so that it is not inlined
            b(k) = sum(a(:n / 9000))
          end do
        end function turned
        end
    """
    assert agree(text, tmp_path, expected=f"{2:12}{1:12}\n").tier("b(:n - 1)") == "simd"


def test_a_small_site_follows_the_standard_where_a_call_hides_an_overlap(tmp_path):
    text = """
        integer :: a(3), k(3), n
        a = [1, 2, 3]; k = [3, 2, 1]; n = 3
        where (a(:n) > 0) a(:n) = looked_up(k(:n))
        print "(3i2)", a
        contains
        elemental integer function looked_up(i)
          integer, intent(in) :: i
          looked_up = a(i)
        end function looked_up
        end
    """
    run = agree(text, tmp_path, expected=" 3 2 1\n")
    assert "gfortran-differs" in codes(run.built.site("where (a"))


LOOPS = """
    module loops
    contains
      subroutine eliminate(a, n, extra, pointed)
        integer :: j, k
        real :: a(n, n)
        real, optional :: extra(:)
        real, pointer :: pointed(:)
        do k = n, 2, -1
          do j = 1, k - 1
            if (any(a(:k, j) > 1)) a(:k - 1, j) = a(:k - 1, j) - a(:k - 1, k) / 2
          end do
        end do
        do k = 1, 2
          if (present(extra)) extra = 1
        end do
        do k = 1, 2
          if (associated(pointed)) pointed = 2
        end do
      end subroutine
    end module
    use loops
    real, allocatable :: a(:, :), few(:), many(:), grown(:), late(:)
    real, pointer :: pointed(:) => null()
    integer :: i, j, n
    allocate (a(5, 5), few(3), many(3000000), source=4.0)
    call eliminate(a, 5, pointed=pointed)
    grown = [1.0]
    n = 1
    do i = 1, 2; few = few + maxval(few); end do; print *, i
    do i = 1, 3
      many(:(i - 1) * 1000000) = i
      do j = 1, 2
        few = few * j + minval(few)
      end do
    end do
    do while (n < 3000000)
      many(:n) = many(:n) + 1
      n = 10 * n
    end do
    do i = 1, 21
      grown = [grown, grown + 1]
    end do
    do i = 1, 2
      late = many
      late = late + 3
    end do
    named: do i = 1, 2
      few = few - 1
    end do named
    print *, a, few, many(1), many(3000000), size(grown), late(1)
    end
"""


def test_a_loop_is_tested_once_if_its_sizes_have_a_bound():
    lines = [each.strip() for each in translated(LOOPS).host.splitlines()]
    lines = [each for each in lines if not each.startswith("#")]
    plain = [
        lines[at + 1] for at, each in enumerate(lines) if each.startswith("if (.not. es_large")
    ]
    assert plain == [
        *("do k = n, 2, -1", "do j = 1, k - 1"),
        *("do i = 1, 2", "do i = 1, 3", "do j = 1, 2", "do i = 1, 2"),
    ]


@pytest.mark.parametrize(("before", "size"), [("entry t(u, n)", "m"), ("", "int(x)")])
def test_the_test_reads_nothing_that_may_fault(before, size):
    text = f"subroutine s(u, n, m, x); real :: u(*)\n{before}\ndo i = 1, n\n"
    text += f"if (n > 2) u(:{size}) = 0\nend do\nend"
    assert "es_large" not in translated(text).host


def test_the_test_holds_no_constant_that_overflows():
    text = "subroutine s(u); real :: u(:, :, :)\ndo i = 1, huge(i)\nu(:i, :i, :i) = 0\nend do\nend"
    assert "es_large" not in translated(text).host


CALLS = """
    module vectors
      private
      public :: dot, relax, counted, unit
    contains
      real function dot(a, b)
        real, intent(in) :: a(:), b(:)
        dot = maxval(a * b)
      end function dot
      subroutine add(s, x, y)
        real :: x(:), y(:)
        y = y + s * x
      end subroutine add
      function unit(a) result(u)
        real, intent(in) :: a(:)
        real :: u(size(a))
        u = a / sqrt(dot(a, a))
      end function
      subroutine relax(x, y)
        real :: x(:), y(:), held(size(x))
        n = size(x)
        held(:n) = x
        if (n > 1) call add(0.5, held + 1, y)
      end subroutine
      subroutine counted(x)
        real :: x(:)
        integer, save :: calls = 0
        calls = calls + 1
        x = x + calls
      end subroutine
    end module
    subroutine scale(n, x)
      real :: x(n)
      do 10 i = 1, n
    10  x(i) = 0.5 * x(i) + i
    end
    subroutine sweep(a, n)
      use vectors, only: relax, inner => dot
      real :: a(n, 4), p(3), total
      p = [1, 2, 3]
      total = inner(p, p)
      do j = 2, 4
        call relax(a(:, j - 1), a(:, j))
        call scale(n, a(1, j))
        total = total + inner(a(:, j), a(:, 1)) + len('call relax(')
      end do
      print *, total, a(n, 4)
    end
    program main
      use vectors
      real :: a(20000, 4), p(3)
      a = 1; p = 2
      call sweep(a, 5)
      call sweep(a, 20000)
      do i = 1, 3
        call counted(p)
        call counted(a(:, 1))
        p = unit(p) + i
      end do
      print *, p, a(1, 1)
    end
"""


def test_calls_of_small_arrays_go_to_plain_copies(tmp_path):
    run = agree(CALLS, tmp_path)
    host = run.built.generated("host.f90").read_text()
    copied = re.findall(r"(?:subroutine|function) es_plain_([a-z]+)", host)
    assert {"dot", "add", "relax", "scale"} <= set(copied) and "counted" not in copied
    assert re.search(r"total = es_plain_dot_\d+\(p, p\)", host)
    assert re.search(r"es_large_\d+ = .*size\(a", host)
    # The second sweep is large, and only its calls reach the sites.
    for place in ("y = y + s * x", "do 10 i"):
        assert (run.tier(place), run.profile[run.built.line(place)]["calls"]) == ("simd", 3)


def test_both_forms_of_a_loop_give_the_answer(tmp_path):
    built = build(LOOPS, tmp_path, fp="strict")
    expected = gfortran_output(LOOPS)
    assert built.run(3).output == expected


@pytest.mark.parametrize(
    ("header", "section", "tested"),
    [
        ("do i = 1, n", "u(:i)", "int(n, kind=8)"),
        ("do i = n, 1, -1", "u(:i)", "int(n, kind=8)"),
        ("do i = 2, n", "u(i:n)", "- 2"),
    ],
)
def test_the_test_is_of_the_largest_trip(header, section, tested):
    text = f"subroutine s(u, n); real :: u(*); integer :: i\n{header}\n{section} = 0\nend do\nend"
    (test,) = re.findall(r"es_large_\d+ = (.*)", translated(text).host)
    assert tested in test
