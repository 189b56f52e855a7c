"""What the dependence test proves needs no temporary, and its conditions are really tested."""

from pathlib import Path

import numpy as np
import pytest
from support import agree, codes

PROGRAM = Path(__file__).with_name("dependences.f90")


@pytest.mark.parametrize("tier", ["simd", "threads"])
def test_answers_are_gfortrans_and_independent_trips_store_directly(tmp_path, tier):
    run = agree(PROGRAM, tmp_path, threads=(1, 3), always_parallel=True, best_tier=tier)
    for number, line in enumerate(PROGRAM.read_text().split("\n"), 1):
        if line.endswith("! direct"):
            assert run.tier(number) == tier, line
            assert "temporary" not in codes(run.built.site(number)), line


MASKED_TRIANGLE = """\
program main
  integer :: a(6, 6), c(6, 6), last(6) = [3, 1, 5, 2, 6, 4], i, j
  a = reshape([(i, i = 1, 36)], shape(a))
  c = 0
  forall (i = 6:1:-1)
    forall (j = 1:i - 1, a(j, i) > 20) a(i, j) = a(j, i) + 1
  end forall
  forall (i = 1:6)
    forall (j = 1:last(i), a(i, j) > 20) c(i, j) = 1
  end forall
  print '(i0, 1x, i0)', sum(a), sum(c)
end program
"""


@pytest.mark.parametrize("target", ["cpu", "serial"])
def test_a_masked_triangle_is_not_left_to_gfortran_however_small(tmp_path, target):
    a = np.arange(1, 37).reshape(6, 6).T
    a = np.where(np.tri(6, k=-1, dtype=bool) & (a.T > 20), a.T + 1, a)
    count = sum((row[:last] > 20).sum() for row, last in zip(a, [3, 1, 5, 2, 6, 4], strict=True))
    run = agree(MASKED_TRIANGLE, tmp_path, expected=f"{a.sum()} {count}\n", target=target)
    generated = run.built.generated("host.f90" if target == "cpu" else "serial.f90")
    assert "end forall" not in generated.read_text()
