"""Sites on objects find their data current, whether they run on the GPU or stay on the CPU."""

from pathlib import Path

import pytest
from gpu_support import agree_on_gpu, assert_promises_kept

PROGRAMS = Path(__file__).parent.parent / "programs" / "objects"


@pytest.mark.parametrize("name", ["identities", "procedure_pointers", "selectors", "sharing"])
def test_calls_on_objects_and_through_pointers(name, tmp_path):
    run = agree_on_gpu(PROGRAMS / f"{name}.f90", tmp_path, always_parallel=True)
    assert_promises_kept(run)
    assert {"cuda", "simd"} <= run.tiers
