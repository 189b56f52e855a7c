"""esharp_matmul, for any shape, strides and number of threads."""

from pathlib import Path

import pytest
from runtime_programs import NATIVE, THREAD_COUNTS, Builder, output, run, skip_unless_cpu_runs
from support import agree, gfortran_output


@pytest.mark.parametrize("machine", [NATIVE, "-march=x86-64-v3", "-march=x86-64"])
def test_products_are_right_and_the_same_on_any_team(builder: Builder, machine: str) -> None:
    skip_unless_cpu_runs(machine)
    program = builder.program("products.c", machine, "-DALWAYS_PARALLEL=true", rebuilt="matmul.c")
    alone = output(run(program, "compare", threads=1))
    assert {output(run(program, threads=threads)) for threads in THREAD_COUNTS[1:]} == {alone}


def test_fortran_sections(host: Path) -> None:
    assert output(run(host, "matmul")).split() == ["T"] * 5


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("inner_mismatch", "the arguments of matmul do not conform"),
        ("result_mismatch", "the result of matmul does not have the shape of the left side"),
    ],
)
def test_wrong_shapes_stop_the_program(host: Path, part: str, message: str) -> None:
    done = run(host, part)
    assert (done.returncode, done.stderr) == (2, f"second.f90:20: error: {message}\n")


COMPLEX_PRODUCTS = """
complex({kind}), allocatable :: a(:, :), b(:, :), c(:, :), d(:, :)
integer, parameter :: shapes(3, 5) = reshape([2,2,3, 1,1,99, 7,5,9, 211,19,150, 50,60,1], [3, 5])
do l = 1, 5
  m = shapes(1, l); n = shapes(2, l); k = shapes(3, l)
  a = reshape([(cmplx(mod(i, 7) - 3, mod(i, 11) - 4), i = 1, 2 * m * k)], [2 * m, k])
  b = reshape([(cmplx(mod(i, 5) - 1, mod(i, 13) - 6), i = 1, k * n)], [k, n])
  c = matmul(a, b)
  print *, nint(real(c)), nint(aimag(c))
  d = transpose(b)
  c(::2, :) = matmul(a(2 * m:1:-2, :), transpose(d))
  print *, nint(real(c)), nint(aimag(c))
  d = matmul(transpose(b), transpose(real(a)))
  print *, nint(real(d)), nint(aimag(d))
end do
end
"""


@pytest.mark.parametrize("kind", [4, 8])
def test_complex_products_of_whole_numbers_are_exact(kind: int, tmp_path: Path) -> None:
    source = COMPLEX_PRODUCTS.format(kind=kind)
    ran = agree(source, tmp_path, fp="fast", expected=gfortran_output(source), always_parallel=True)
    assert ran.built.generated("host.f90").read_text().count("complex_matmul(") >= 3
    assert ran.threads("c = matmul") == 3
