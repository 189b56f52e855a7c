"""Neighbouring sites share one loop where that gives the same result."""

import pytest
from elemental.snippets import source
from support import agree, codes, explain, translated


def kernels(statements: str, procedures: str = "") -> int:
    text = translated(source(statements, procedures), always_parallel=True).kernels
    return text.count("void esharp_kernel_")


def remarks(statements: str, procedures: str = "") -> list[str]:
    """The `fused` remark of each site, or nothing."""
    sites = explain(source(statements, procedures), always_parallel=True).sites
    return ["".join(n.message for n in site.reasons if n.code == "fused") for site in sites]


@pytest.mark.parametrize(
    "statements",
    [
        "a = b; c = a + b",
        "a = b; s = sum(a); n = count(b > 0)",
        "a = b; s = 2; c = s * a",
        "a = s * b; s = sum(a); c = a + 1; s = s + maxval(c)",
        "where (m) a = b; forall (i = 1:100) c(i) = a(i) * i",
        "g(:, 1) = a(:10); g(:, 2) = g(:, 1) + a(2:11)",
        "grown = 2 * u; grown = grown + 1; s = sum(grown)",
        "points%x = a; points%y = cshift(a, 1)",
        "s = sum(a * b) / sum(b)",
        "a(2:) = a(2:) + b(:99); a(:99) = a(:99) + b(2:); s = sum(a)",
        "g(2:, :) = 1; g(:, :19) = 2 * g(:, :19)",
        "u(:n) = a(:n); u(n + 1:2 * n) = -a(:n)",
    ],
)
def test_one_loop(statements):
    assert kernels(statements) == 1


@pytest.mark.parametrize(
    "statements",
    [
        "a = b; c = cshift(a, 1)",
        "c = cshift(a, 1); a = b",
        "a = b; c = a / a(1)",
        "a = b; s = a(7); c = s * b",
        "s = sum(a); b = a / s",
        "a = s * b; s = 2; c = s * b",
        "a(k) = b; c = a(k)",
        "k = 1; a = b(k(100:1:-1))",
        "table = b; s = first(); a = s * b",
        "u(:n) = 1; n = n + 1; u(:n) = 2",
        "a = b; print *, s; c = b",
        "a = b; 10 c = b",
        "if (n > 0) a = b\nc = b",
        "a = b\n!$omp barrier\nc = b",
        "a = b; g = 0",
        "a(:50) = 0; a = a + 1",
        "a(2:) = b(2:); b(:99) = a(2:) + a(:99)",
        "u = 0; v = 1",
        "m(1) = any(a > 0); s = sum(a)",
    ],
)
def test_no_fusion(statements):
    assert remarks(statements, "pure real function first(); first = table(1); end") == ["", ""]


@pytest.mark.parametrize("statements", ["u = 2 * u; s = sum(u(:n))", "p = 2 * a; b = q + a"])
def test_a_doubt_keeps_the_separate_loops_as_the_other_branch(statements):
    assert kernels(statements) == 3


@pytest.mark.parametrize(
    ("before", "after", "is_stored"),
    [
        ("", "", False),
        ("", "print *, size(a)", False),
        ("", "a = 0; print *, a", False),
        ("do i = 1, n; a = 1; print *, a", "end do", False),
        ("", "print *, a(1)", True),
        ("", "a(1) = 0; print *, a", True),
        ("", "where (m) a = 0\nprint *, a", True),
        ("", "if (n > 0) then; a = 0; end if; print *, a", True),
        ("", "if (n > 0) go to 10\na = 0\n10 print *, a", True),
        ("a = 1; do i = 1, n; print *, a", "end do", True),
        ("a = 1; associate (other => a)", "print *, other; end associate", True),
        ("", "call inner; contains; subroutine inner; print *, a; end", True),
        ("namelist /all/ a", "write (*, nml=all)", True),
        ("", "call inner; contains; subroutine inner; namelist /g/ a; write (*, g); end", True),
        ("real :: nth; nth(i) = a(i)", "print *, nth(2)", True),
        ("", "call own; contains; subroutine own; real f; f(i) = a(i); print *, f(1); end", True),
        ("a = 1; do s = 1, 3; print *, a", "end do", True),
        ("a = 1; n = int(loc(a))", "", True),
        ("a = 1; call keep(a)", "contains; subroutine keep(x); real x(*); call send(x); end", True),
    ],
)
def test_an_array_is_stored_only_if_something_may_read_it(before, after, is_stored):
    found = remarks(f"{before}\ncontinue\na = 2 * b\nc = a * a\ncontinue\n{after}")
    (remark,) = set(filter(None, found))
    assert ("never store a" in remark) is not is_stored


def stencil_program(statements: str) -> str:
    return f"""subroutine s(u, v, w, n)
      real, allocatable :: u(:, :), v(:, :), w(:, :)
      real :: t(n, n)
      {statements}
    end subroutine"""


def test_a_wide_stencil_joins_the_statement_that_it_feeds():
    points = " + ".join(f"u(1:n, {k}:n + {k - 1})" for k in range(1, 16))
    text = stencil_program(f"t = {points}\nv(1:n, 1:n) = 2 * t")
    assert any("never store t" in each.message for each in explain(text).site("t = u(").reasons)


def test_staggered_arrays_are_not_taken_to_have_one_shape():
    text = stencil_program(
        "v(:, :) = u(:, 2:n) - u(:, 1:n - 1)\nw(:, :) = u(2:n, :) - u(1:n - 1, :)"
    )
    assert "fused" not in codes(explain(text).site("w(:, :) ="))


def test_an_argument_is_always_stored():
    assert "never store" not in remarks("u = 2 * v; s = sum(u)")[0]


def test_memory_takes_only_the_last_store():
    text = translated(source("table = a; b = table * 2; table = b + a"), always_parallel=True)
    assert sum("(&table" in line for line in text.kernels.splitlines()) == 1


def test_a_small_run_stays_as_the_user_wrote_it():
    sites = explain(source("three = 2 * three; s = sum(three)")).sites
    assert [codes(site) for site in sites] == [["small"], ["small"]]


def test_each_statement_has_its_own_line_in_the_profile(tmp_path):
    text = """
        integer, allocatable :: a(:), b(:)
        allocate (a(3000000), source=1)
        do i = 1, 2
          b = a + 1
          a = 2 * b
          n = 5
          total = sum(a)
        end do
        print *, a(n), total
        a = 0
        end
    """
    run = agree(text, tmp_path)
    lines = [run.built.line(each) for each in ("b = a + 1", "a = 2 * b", "sum(a)", "a = 0")]
    _allocation, _time_loop, *sites = run.built.sites
    assert [site.line for site in sites] == sorted(run.profile) == lines
    assert [codes(site) for site in sites] == [["fused"]] * 3 + [[]]
    found = [(run.tier(line), run.threads(line), run.profile[line]["calls"]) for line in lines]
    assert found == [("simd", 3, 2)] * 3 + [("simd", 3, 1)]


@pytest.mark.parametrize(("mask", "is_cut"), [("i < n - 1", True), ("i + n > 0", False)])
def test_a_row_is_not_cut_by_a_sum_that_may_wrap(mask, is_cut):
    text = translated(source(f"forall (i = 1:n, {mask}) u(i) = 1"), always_parallel=True)
    assert ("es_before_cut" in text.kernels) is is_cut


@pytest.mark.parametrize(("section", "cuts_rows"), [("2:n, :", True), (":, 2:n", False)])
def test_short_rows_are_not_cut_at_the_edges_of_sections(section, cuts_rows):
    text = f"""
    subroutine inner(d, n)
      real :: d(:, :)
      d = 0
      d({section}) = 1
    end
    """
    host = translated(text).host
    assert "> 8" in host and ("size(d, 1, kind=8) < 32" in host) == cuts_rows


@pytest.mark.parametrize("whole", ["b", "o%b"])
def test_a_new_size_is_not_read_from_the_array_that_is_freed(whole, tmp_path):
    text = f"""
        type box
          real, allocatable :: b(:)
        end type
        type(box) :: o
        real, allocatable :: a(:), b(:)
        allocate ({whole}(-5:9000), source=3.0)
        do i = 1, 2
          a = {whole}(:8000) + i
          {whole} = a * 2
        end do
        print *, size(a), size({whole}), {whole}(7999)
        end
    """
    assert agree(text, tmp_path).tier("= a * 2") == "simd"
