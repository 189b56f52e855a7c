"""Programs built for Arm, and run under qemu-user. scripts/aarch64-env gives the compiler."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support import SECONDS, STRICT, assert_same, build, gfortran_output

TRAPS = Path(__file__).parent / "traps"
CROSS_COMPILER = os.environ.get("ESHARP_AARCH64_FC", "")
# Whole numbers, so that no order of terms rounds. Recursion keeps `rounded` on the threads tier.
SERVICES = """\
module modes
contains
  pure recursive real function third(x, depth) result(y)
    real, intent(in) :: x
    integer, intent(in) :: depth
    y = x / 3
    if (depth > 0) y = third(x, depth - 1)
  end function
  elemental real function rounded(x)
    real, intent(in) :: x
    rounded = third(x, 2)
  end function
end module
program services
  use modes
  use ieee_arithmetic
  real :: a(67, 45), b(45, 33), c(67, 33), v(45), w(67), x(999), y(999)
  real(8) :: d(67, 33)
  complex :: z(67, 33)
  logical :: raised
  a = reshape([(mod(7 * i, 11) - 5, i = 1, size(a))], shape(a))
  b = reshape([(mod(5 * i, 13) - 6, i = 1, size(b))], shape(b))
  v = b(:, 3)
  c = matmul(a, b)
  d = matmul(dble(a), dble(b))
  z = matmul(cmplx(a, 1), cmplx(2, b))
  w = matmul(a, v)
  print *, c(::13, ::9), d(::11, 33), z(67, ::7), w(::6)
  x = 1 + command_argument_count()
  call ieee_set_rounding_mode(ieee_down)
  y = x / 3
  print *, count(y < 1d0 / 3)
  y = rounded(x)
  print *, count(y < 1d0 / 3)
  call ieee_set_rounding_mode(ieee_nearest)
  x(999) = 0
  y = 1 / x
  call ieee_get_flag(ieee_divide_by_zero, raised)
  print *, raised, y(998:)
end program
"""

pytestmark = pytest.mark.skipif(not CROSS_COMPILER, reason="ESHARP_AARCH64_FC is not set")


def folder_of(library):
    asked = [CROSS_COMPILER, f"-print-file-name={library}"]
    return Path(subprocess.check_output(asked, text=True).strip()).parent


def emulated(executable, cpu="cortex-a72", **settings):
    libraries = ":".join(str(folder_of(each)) for each in ("libgfortran.so.5", "libgcc_s.so.1"))
    sysroot = subprocess.check_output([CROSS_COMPILER, "-print-sysroot"], text=True).strip()
    qemu = ["qemu-aarch64", "-cpu", cpu, "-L", sysroot, "-E", f"LD_LIBRARY_PATH={libraries}"]
    return subprocess.run(
        [*qemu, executable],
        env={**os.environ, "OMP_WAIT_POLICY": "passive", **settings},
        capture_output=True,
        encoding="latin-1",
        timeout=SECONDS,
        check=False,
    )


def cross_built(source, folder, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ESHARP_FC", CROSS_COMPILER)
        patch.delenv("ESHARP_MARCH", raising=False)
        return build(source, folder, target="cpu", always_parallel=True, **options)


def parallel_sites(source, folder, **options):
    """Asserts that it prints what gfortran's build for this machine does."""
    built, profile = cross_built(source, folder, **options), folder / "profile.json"
    for threads in ("1", "3"):
        done = emulated(
            built.executable,
            ESHARP_NUM_THREADS=threads,
            ESHARP_EXACT_THREADS="1",
            ESHARP_PROFILE=str(profile),
        )
        assert done.returncode == 0, done.stderr
        assert_same(done.stdout, gfortran_output(source))
    sites = json.loads(profile.read_text())["sites"]
    return built, {each["line"]: each["ran_on"] for each in sites if each["threads"] == 3}


@pytest.mark.parametrize(
    "name", ["divergence", "integer_semantics", "mixed_kinds", "overlap", "reductions"]
)
def test_a_trap(name, tmp_path):
    built, tiers = parallel_sites(TRAPS / f"{name}.f95", tmp_path)
    vectorised = {each.line for each in built.sites if each.cpu == "simd"}
    assert len(vectorised & tiers.keys()) > len(vectorised) / 2


def test_products_rounding_modes_and_flags(tmp_path):
    built, tiers = parallel_sites(SERVICES, tmp_path)
    places = ("c = matmul", "d = matmul", "z = matmul", "  y = 1 / x", "y = rounded")
    assert [tiers[built.line(each)] for each in places] == [*["simd"] * 4, "threads"]


def test_a_cpu_that_lacks_the_instructions_is_refused(tmp_path):
    built = cross_built("print *, 1\nend\n", tmp_path, march="armv8.2-a")
    old, new = emulated(built.executable), emulated(built.executable, "max")
    assert old.returncode == 1 and "this CPU lacks: LSE" in old.stderr
    assert (new.returncode, new.stdout.strip()) == (0, "1")


def test_conversions_out_of_range_are_those_of_arm(tmp_path):
    source = TRAPS.parent.parent / "emit_simd" / "number_edges.f90"
    subprocess.run([CROSS_COMPILER, *STRICT, source, "-o", "plain"], cwd=tmp_path, check=True)
    expected = emulated(tmp_path / "plain")
    assert expected.returncode == 0, expected.stderr
    assert_same(emulated(cross_built(source, tmp_path).executable).stdout, expected.stdout)
