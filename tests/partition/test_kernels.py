"""A kernel's lanes, operands, hash and reasons are all decided from its IR."""

import pytest
from elemental.snippets import lowered
from support import agree, translated

from esharp.analysis.effects import CallGraph
from esharp.ir.loops import ParallelLoop
from esharp.ir.printer import show
from esharp.ir.walk import all_steps
from esharp.options import Machine
from esharp.partition.cost import Costs
from esharp.partition.kernels import KernelSetting, SimdKernel, simd_kernel
from esharp.reasons import Refusal
from esharp.report import c_text
from esharp.residency.offers import gpu_offer


def parts(statement: str, is_strict: bool = False):
    (loop,) = (s for s in all_steps(lowered(statement).body) if isinstance(s, ParallelLoop))
    graph = CallGraph()
    return loop, Costs(graph, lambda _: True), KernelSetting(graph, Machine(32), is_strict, True)


def kernel(statement: str) -> SimdKernel:
    return simd_kernel(*parts(statement))


def offer(statement: str, is_strict: bool = False):
    loop, costs, setting = parts(statement, is_strict)
    return gpu_offer(loop, 1, 0, costs, setting, set())


@pytest.mark.parametrize(
    ("statement", "lanes"),
    [
        ("a = 2 * b", 8),
        ("a = 2d0 * b", 4),
        ("a = b * real(2d0 * s)", 8),
        ("m = k > int(n, 8)", 4),
        ("m = b > int(n, 8)", 8),
        ("m = btest(int(n, 8), k)", 4),
        ("a = b(k)", 8),
        ("forall (i = 1:100) a(i) = g(k(i), k(101 - i))", 4),
        ("forall (i = 1:100) a(i) = i", 8),
        ("a = cshift(b, n)", 8),
        ("s = sum(real(a, 8))", 4),
    ],
)
def test_a_varying_64_bit_value_halves_the_lanes(statement, lanes):
    assert kernel(statement).lanes == lanes


def test_the_operands_are_known_before_printing():
    arguments = kernel("u = s * v").call.arguments
    found = {show(each.actual): (each.passing.name, each.is_written) for each in arguments}
    assert found.pop("s") == ("VALUE", False)
    assert found.pop("v") == ("DESCRIPTOR", False)
    assert found.pop("u") == ("DESCRIPTOR", True)
    assert all(each.startswith("size(") for each in found) and len(found) == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [("a = b - c", "c = a - b"), ("u = s * v", "v = s * u"), ("s = sum(a)", "s = sum(b)")],
)
def test_kernels_that_differ_only_in_names_have_one_hash(first, second):
    assert kernel(first).digest == kernel(second).digest


def test_any_other_difference_changes_the_hash():
    statements = [
        *("a = b - c", "a = b + c", "a = a - c", "a = c - a", "a = b - b", "k = b - c"),
        *("a = b * 2", "a = b * 3", "a = b * 2.0", "a = b * s", "a = b * n", "a = sin(b)"),
        *("a = cos(b)", "a = points%x", "a = points%y", "a = tiles%cells(1)", "a = u"),
        *("a(:50) = b(:50)", "a(:50) = b(51:)", "a(:60) = b(:60)", "a(:50) = b(::2)"),
        *("a(:10) = g(1, :10)", "a(:10) = h(1, :10)", "s = sum(a)", "s = product(a)"),
    ]
    assert len({kernel(each).digest for each in statements}) == len(statements)


PROGRAM = """
type pair; real :: x, y; end type
type(pair) :: p(999)
real :: a(999), b(999)
integer :: i
do i = 1, 999; a(i) = i; p(i) = pair(i, -i); end do
{first}
b = a + p%y * 2; print *, b(7)
a = b + p%y * 2; print *, a(9)
end
"""


def test_an_edit_leaves_the_other_kernels_as_they_were():
    before, after = (
        translated(PROGRAM.format(first=each), always_parallel=True, loops="off").pieces
        for each in ("", "b = sqrt(a); print *, b(1)")
    )
    assert len(before) == 1 and len(after) == 2
    assert c_text(before).partition("struct")[2] == c_text(after[1:]).partition("struct")[2]


def test_twins_run_on_their_own_operands_and_count_for_their_own_sites(tmp_path):
    run = agree(PROGRAM.format(first=""), tmp_path, always_parallel=True)
    assert run.tier("b = a + p%y") == run.tier("a = b + p%y") == "simd"


@pytest.mark.parametrize(
    ("statement", "code"),
    [("a = real(b, 16) * c", "wide-kind"), ("k = len_trim(achar(k))", "character")],
)
def test_the_reason_comes_from_the_ir(statement, code):
    with pytest.raises(Refusal) as refusal:
        kernel(statement)
    assert refusal.value.note.code == code


def test_the_footprint_is_known_before_printing():
    found = {
        show(touch.operand): (axis.first.constant, axis.count.constant, axis.step.constant)
        for touch in offer("a(3:52) = b(2::2) + c(k(:50))").touches
        for axis in touch.axes
    }
    assert found == {"a": (2, 50, 1), "b": (1, 50, 2), "k": (0, 50, 1), "c": (0, 100, 1)}


@pytest.mark.parametrize(
    ("value", "what"),
    [
        ("exp(sin(b))", "sin"),
        ("b ** c", "pow"),
        ("b ** 5", "power to 5"),
        ("abs(cmplx(b, c))", "hypot"),
    ],
)
def test_strict_rounding_keeps_inexact_functions_off_the_gpu(value, what):
    with pytest.raises(Refusal, match=f"a GPU's {what} does not"):
        offer(f"a = {value}", is_strict=True)


def test_strict_rounding_lets_exact_ones_through():
    assert offer("a = sqrt(b) + b ** 4 + c ** 2.0 + mod(b, c)", is_strict=True).symbols
