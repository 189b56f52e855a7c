"""Signed zeros, exception flags and rounding modes are as in gfortran's build."""

from pathlib import Path

import pytest
from support import agree


def test_strict_complex_powers_keep_the_sign_of_zero(tmp_path):
    source = (
        "complex :: z(9)\nz = cmplx(command_argument_count(), [-4, -3, -2, -1, 0, 1, 2, 3, 4])\n"
    )
    source += "print *, z**4, z**3, z**2\nend\n"
    assert agree(source, tmp_path, always_parallel=True).tier(3) == "simd"


@pytest.mark.parametrize(
    ("march", "options"),
    [("native", {}), ("haswell", {}), ("x86-64", {}), ("native", {"best_tier": "threads"})],
    ids=["native", "avx2", "sse2", "threads"],
)
def test_extremes_raise_no_exception(march, options, tmp_path, monkeypatch):
    if "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU cannot run each width")
    monkeypatch.setenv("ESHARP_MARCH", march)
    source = """
    use ieee_exceptions
    real :: a(5003, 2)
    logical :: raised(3)
    call random_number(a)
    a = a + 1
    print *, maxval(a) > 1, minval(a) < 2, any(maxval(a, dim=2) < 1), minloc(a) > 0
    call ieee_get_flag(ieee_usual, raised)
    print *, raised
    end
    """
    assert agree(source, tmp_path, fp="fast", **options).tier("minloc") in ("simd", "threads")


def test_the_threads_tier_follows_the_rounding_mode(tmp_path):
    source = """
    use ieee_arithmetic
    real(16) :: a(600) = 1, b(600)
    call ieee_set_rounding_mode(ieee_up)
    b = a / 3
    print '(i4)', count(b == b(1))
    call ieee_set_rounding_mode(ieee_nearest)
    b = 1 / (a + 2)
    print '(i4)', count(b == b(1))
    end
    """
    run = agree(source, tmp_path, expected=" 600\n 600\n", always_parallel=True)
    assert run.threads("a / 3") == 3
