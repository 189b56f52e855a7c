"""Programs at the edges of what gfortran does with BLOCK, OpenMP and undeclared names.

A line that ends in the comment `! simd` or `! threads` must run on that tier.
"""

import re
from pathlib import Path

import pytest
from support import agree, text_of

QUIRKS = sorted(Path(__file__).with_name("quirks").glob("*.f90"))


def marked_tiers(program):
    lines = enumerate(text_of(program).split("\n"), 1)
    return {
        number: mark[1] for number, line in lines if (mark := re.search(r"! (simd|threads)$", line))
    }


@pytest.mark.parametrize("program", QUIRKS, ids=lambda path: path.stem)
def test_agrees_and_each_marked_line_runs_on_its_tier(program, tmp_path):
    marked = marked_tiers(program)
    assert marked, "the program marks no line"
    run = agree(program, tmp_path)
    assert {line: run.tier(line) for line in marked} == marked
