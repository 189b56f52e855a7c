"""docs/reasons.md lists each code, and a small program provokes it."""

from typing import NamedTuple

import pytest
from manual import table
from support import codes, explain, file_of

from esharp import Options, explain_program
from esharp.elemental import versions
from esharp.options import KernelFile
from esharp.reasons import Reason

TIERS = {code.strip("`"): tier.strip("`") for code, tier, *_ in table("reasons.md", "Code")}


class Case(NamedTuple):
    statement: str
    declarations: str = ""
    procedures: str = ""
    prefix: str = ""  # of the procedure that holds the statement
    options: Options = Options()

    @property
    def source(self) -> str:
        return f"""
            module provoking
            implicit none
            type box
              real :: x
              real, allocatable :: items(:)
            end type box
            type link
              real, pointer :: next
            end type link
            contains
            {self.prefix} subroutine host(a, b)
              real, intent(inout) :: a(:), b(:)
              integer :: i
              {self.declarations}
              {self.statement}
            end subroutine host
            {self.procedures}
            end module provoking
        """


def function(body: str, prefix: str = "elemental") -> str:
    return f"{prefix} function f(x) result(y); real, intent(in) :: x; real :: y; {body}; end"


def array_function(body: str) -> str:
    return f"pure function g(x); real, intent(in) :: x(:); real :: g(size(x)); {body}; end"


OWN_KERNEL = "kernel void g(global const float *x, long n, global float *g) {}"
CASES = {
    "impure": Case("a = f(b)", procedures=function("print *, x; y = x", "impure elemental")),
    "no-source": Case("a = f(b)", f"interface; {function('')}; end interface"),
    "never-runs": Case("if (debugs .and. i > 0) a = b", "logical, parameter :: debugs = 0 > 1"),
    "io": Case("do i = 1, 3; print *, a(i); end do"),
    "exit": Case("do i = 1, size(a); if (a(i) > 0) exit; a(i) = 1; end do"),
    "uncounted": Case("do while (a(1) > 0); a(1) = a(1) - 1; end do"),
    "few-trips": Case(
        "do concurrent (i = 1:2); w(:, i) = b; w(2:, i) = b(2:) * a(2:); end do; a = w(:, 1)",
        "real :: w(size(a), 2)",
    ),
    "not-understood": Case("a = b + sizeof(b)"),
    "not-thread-safe": Case(
        "a = f(b)",
        procedures=function("y = len(g(x))")
        + "\npure function g(x); real, intent(in) :: x; character(:), allocatable :: g\n"
        + "g = repeat('-', int(x)); end",
    ),
    "dependence": Case("do concurrent (i = 2:size(a)); a(i) = a(i - 1); end do"),
    "strict-order": Case("a(1) = sum(b)", options=Options(fp="strict")),
    "io-implied-do": Case("print *, (a * i, i = 1, 2)"),
    "pure-host": Case("a = len_trim(words)", "character(4) :: words(size(a))", prefix="pure"),
    "object-oriented": Case("boxes = [box(1)]", "class(box), allocatable :: boxes(:)"),
    "volatile": Case("a = port", "real, volatile :: port(9000)"),
    "character": Case("a = len_trim(words)", "character(4) :: words(size(a))"),
    "wide-kind": Case("a = b * wide", "real(selected_real_kind(18)) :: wide"),
    "allocatable": Case("new = old", "type(box) :: new(size(a)), old(size(a))"),
    "pointer": Case("new = old", "type(link) :: new(size(a)), old(size(a))"),
    "recursion": Case(
        "forall (i = 1:size(a)) a(i) = f(b(i))",
        procedures=function("y = x; if (x > 1) y = f(x / 2)", "pure recursive"),
    ),
    "unsupported": Case(
        "a = f(b)",
        procedures=function("y = x; if (x > 1) go to 2; 1 y = y - 1; 2 if (y > 0) go to 1"),
    ),
    "inaccessible": Case(
        "call inner; contains; subroutine inner; real :: hidden; a = g(b); end\n"
        "elemental real function g(x); real, intent(in) :: x; g = x * hidden; end",
        "real :: hidden",
    ),
    "too-large": Case(
        "a = f(b)", procedures=function("real :: w(40000000); w(int(x)) = x; y = w(int(x / 2))")
    ),
    "requested": Case("a = b", options=Options(target="serial")),
    "gpu-rounding": Case("a = exp(b)", options=Options("cuda", "strict", gpu_archs=("sm_90",))),
    "gpu-memory": Case(
        "a = b",
        procedures="subroutine old(x, v, at); real :: x(:), v(*); integer :: at(:); x = v(at); end",
        options=Options("cuda", gpu_archs=("sm_90",)),
    ),
    "rank-memory": Case(
        "a = b",
        procedures="subroutine old(x, v, at); real :: x(:), v(*); integer :: at(:); x = v(at); end",
        options=Options(distribute=True),
    ),
    "user-kernel": Case(
        "a = b + g(b)",
        procedures=array_function("g = x"),
        options=Options(kernels=(KernelFile("g", "opencl", "g.cl", OWN_KERNEL),)),
    ),
    "small": Case("a(:3) = b(:3)"),
    "function-result": Case("a = g(b)", procedures=array_function("g = x; g(::2) = 0")),
    "inlined": Case("a = g(b)", procedures=array_function("g = 2 * x")),
    "fused": Case("a = 2 * b; b = a + 1"),
    "temporary": Case("a(2:) = a(:size(a) - 1)"),
    "partly-serial": Case("a = b + [(b(:i), i = 1, 100)]"),
    "gfortran-differs": Case("where (a > 0); where (1 / int(a) > 0) b = 0; end where"),
}


def test_the_page_lists_each_code_once():
    listed = [row[0].strip("`") for row in table("reasons.md", "Code")]
    assert sorted(listed) == sorted(reason.value for reason in Reason)


ELSEWHERE = (Reason.INTERNAL, Reason.FLAG, Reason.GPU_COMPILER)  # below, in dropin/ and in gpu/


@pytest.mark.parametrize("code", [each.value for each in Reason if each not in ELSEWHERE])
def test_a_program_provokes_the_code(code, tmp_path):
    case = CASES[code]
    sites = explain_program([file_of(case.source, tmp_path)], case.options)
    tiers_given = {site.cpu for site in sites if code in codes(site)}
    assert tiers_given == {"simd" if TIERS[code] == "any" else TIERS[code]}, sites


def break_the_lowering(monkeypatch):
    def fail(*_, **__):
        raise KeyError("a fault of ours")

    monkeypatch.setattr(versions, "lower", fail)
    monkeypatch.delenv("ESHARP_DEBUG", raising=False)


def test_a_fault_of_ours_costs_only_the_site(tmp_path, monkeypatch):
    break_the_lowering(monkeypatch)
    (site,) = explain_program([file_of(Case("a = b").source, tmp_path)])
    assert (site.cpu, codes(site)) == (TIERS["internal"], ["internal"])


def test_the_test_helpers_do_not_let_such_a_fault_pass(monkeypatch):
    break_the_lowering(monkeypatch)
    with pytest.raises(AssertionError, match="a fault of ours"):
        explain(Case("a = b").source)


def test_debugging_shows_the_fault(monkeypatch):
    break_the_lowering(monkeypatch)
    monkeypatch.setenv("ESHARP_DEBUG", "1")
    with pytest.raises(KeyError, match="a fault of ours"):
        explain(Case("a = b").source)
