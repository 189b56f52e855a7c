"""The programs of tests/programs/intrinsics/, with each site on the GPU or else left on the CPU."""

import pytest
from gpu_support import agree_on_gpu, assert_promises_kept
from support import ROOT, codes, explain


@pytest.mark.parametrize("name", ["complex_parts", "ieee", "older_names"])
def test_they_give_the_bits_of_gfortran(name, tmp_path):
    program = ROOT / "tests" / "programs" / "intrinsics" / f"{name}.f90"
    assert_promises_kept(agree_on_gpu(program, tmp_path, always_parallel=True))


def test_strings_stay_on_the_cpu():
    source = "character(4) :: a(9000), b(9000)\nread *, b\na = b\nprint *, a\nend\n"
    site = explain(source, target="cuda").site("a = b")
    assert (site.cpu, site.cuda, codes(site)) == ("simd", False, ["character"])
