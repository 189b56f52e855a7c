"""Programs at the edges of what gfortran does with BLOCK, OpenMP and undeclared names.

A line that ends in the comment `! simd` or `! threads` must run on that tier.
"""

from pathlib import Path

import pytest
from support import agree, assert_ran, marked_tiers

QUIRKS = sorted(Path(__file__).with_name("quirks").glob("*.f90"))


@pytest.mark.parametrize("program", QUIRKS, ids=lambda path: path.stem)
def test_agrees_and_each_marked_line_runs_on_its_tier(program, tmp_path):
    assert_ran(agree(program, tmp_path), marked_tiers(program))
