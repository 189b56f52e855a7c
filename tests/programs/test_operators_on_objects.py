"""Operators on objects, and functions that fill an array by sections, are inlined."""

from pathlib import Path

import pytest
from support import agree, codes, explain, translated

FOLDER = Path(__file__).parent / "operators"


def marked(program: Path, mark: str) -> list[int]:
    lines = program.read_text().split("\n")
    return [number for number, line in enumerate(lines, 1) if line.endswith(f"! {mark}")]


@pytest.mark.parametrize("program", sorted(FOLDER.glob("*.f90")), ids=lambda path: path.stem)
def test_inlined_calls_give_gfortrans_answers(program, tmp_path):
    run = agree(program, tmp_path)
    for line in marked(program, "inlined"):
        site = run.built.site(line)
        assert "inlined" in codes(site) and run.tier(line) == "simd", run.built.describe(site)
    for line in marked(program, "called"):
        assert "inlined" not in codes(run.built.site(line))


def test_each_statement_of_a_time_step_is_one_pass():
    main = translated(FOLDER / "waves.f90").host.partition("do step = 1, 6")[2]
    assert main.partition("print *")[0].count("call esharp_kernel_") == 3


def test_the_user_is_told_why_an_operator_is_called():
    explained = explain(FOLDER / "assignments.f90")
    assert "type counted has a finalizer" in explained.describe(explained.site("q = p * p * p"))
    assert "x is private" in explained.describe(explained.site("secret = secret *"))
