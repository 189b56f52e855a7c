"""esharp_matmul, for any shape, strides and number of threads."""

from pathlib import Path

import pytest
from runtime_programs import NATIVE, THREAD_COUNTS, Builder, output, run, skip_unless_cpu_runs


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
