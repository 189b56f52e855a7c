"""Maths functions run in vectors wherever the system has them, and by lanes where it has not."""

import re
import shutil

import pytest
from support import agree, assert_close, execute, gfortran_output

from esharp.toolchain.compiler import find_compiler
from esharp.toolchain.machine import probe_machine

FUNCTIONS = """
use ieee_exceptions
real(8) :: x(203), r(203)
real :: y(203), s(203)
logical :: has_met_a_pole
x = [(i / 250d0, i = 1, 203)]
y = real(x)
r = erf(x) + tanh(x) + atan(x) + erfc(x) + tan(x) + atan2(x, 2d0) + atanh(x) + exp(x)
s = erf(y) + tanh(y) + atan(y) + asin(y) + log10(y) + hypot(y, 2.0) + cosh(y)
call ieee_get_flag(ieee_divide_by_zero, has_met_a_pole)
print '(es20.11)', r
print '(es12.4)', s
print *, has_met_a_pole
end
"""


def test_the_system_lends_what_the_compiler_cannot_link_to(tmp_path):
    compiler = find_compiler()
    machine = probe_machine(compiler)
    if not any(each.endswith("_erf") for each in machine.vector_math):
        pytest.skip("this system has no vector erf")
    run = agree(FUNCTIONS, tmp_path, fp="fast", always_parallel=True)
    assert run.tier("r = erf") == run.tier("s = erf") == "simd"

    def bound(folder, **settings):
        folder.mkdir()
        settings |= {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": str(folder / "log")}
        assert_close(execute(run.built.executable, settings), run.output)
        log = "".join(each.read_text() for each in folder.iterdir())
        return set(re.findall(r"symbol `_ZGV\w+_(\w+)'", log))

    assert bound(tmp_path / "here") >= {"erf", "tanh", "atan", "atan2", "erff", "hypotf", "exp"}
    if machine.loaded_math:  # then the compiler's own library stands for an older system
        older = compiler.run("-print-file-name=libmvec.so").strip().decode()
        shutil.copy(older, tmp_path / "libmvec.so.1")
        assert "erf" not in bound(tmp_path / "older", LD_LIBRARY_PATH=str(tmp_path))


# The exact values come from wider kinds, which stay serial.
OUR_OWN = """
use ieee_arithmetic
integer, parameter :: n = 20011, wide = selected_real_kind(18)
real(8) :: x(n), e(n), l(n), odd(16), u(n)
real :: y(n), f(n), m(n)
call random_number(u)
x = sign(707 * u**6, cos(1d5 * u))
y = real(x / 8.3)
e = exp(x)
f = exp(y)
l = log(e)
m = log(f)
print *, maxval(abs(e - exp(real(x, wide))) / spacing(e)) < 1.5, &
  maxval(abs(f - exp(real(y, wide))) / spacing(f)) < 1.5, &
  maxval(abs(l - log(real(e, wide))) / spacing(l)) < 1.5, &
  maxval(abs(m - log(real(f, wide))) / spacing(m)) < 1.5
odd = [0d0, -0d0, 1d0, -1d0, 709d0, 710d0, -708.9d0, -740d0, -800d0, 1d-310, tiny(u), huge(u), &
  ieee_value(1d0, [ieee_positive_inf, ieee_negative_inf, ieee_quiet_nan]), 88.5d0]
do i = 1, n
  x(i) = odd(1 + mod(i, 16))
end do
y = real(x)
e = exp(x) * 1
f = exp(y) * 1
l = log(x) * 1
m = log(y) * 1
print '(4es14.5e3)', (e(i), f(i), l(i), m(i), i = 1, 16)
end
"""


def test_our_own_exp_and_log_are_accurate_over_their_whole_range(tmp_path):
    run = agree(OUR_OWN, tmp_path, fp="fast", always_parallel=True)
    assert run.output.split()[:4] == ["T"] * 4
    assert run.tier("e = exp(x) * 1") == "simd"
    assert run.output == gfortran_output(OUR_OWN)
