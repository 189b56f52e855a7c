"""Inlined operators on objects run on the GPU, and hand their result to the user's assignment."""

from gpu_support import agree_on_gpu, assert_promises_kept
from support import ROOT


def test_a_time_step_of_operators_gives_the_bits_of_gfortran(tmp_path):
    run = agree_on_gpu(ROOT / "tests" / "programs" / "operators" / "waves.f90", tmp_path)
    assert_promises_kept(run)
    assert {run.tier(each) for each in ("u = u - dt", "v = v - dt", "h = h + ")} == {"cuda"}
