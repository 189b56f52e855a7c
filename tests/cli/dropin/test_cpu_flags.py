"""The flags that choose a CPU as a file is compiled are enough: the link needs none."""

import platform
import shutil

import pytest

from esharp.toolchain.meaning import cpu_flags

PROGRAM = """\
real(8), allocatable :: a(:), b(:, :)
allocate(a(30000), b(60, 60)); a = 1; b = 1
a = exp(sin(a)) + cos(a) * log(a + 3)
b = matmul(b, b)
print '(2f9.3)', a(5), b(3, 3)
end
"""
NEVER_CALLED = "subroutine wide(a)\nreal :: a(100000)\na = exp(a)\nend\n"
ALWAYS = {"ESHARP_OPTIONS": "--target cpu --always-parallel"}

needs_qemu = pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user"
)


@pytest.mark.parametrize(
    ("given", "chosen"),
    [
        ("-O2 -mtune=generic -mfpmath=sse -m64 -mcmodel=medium -mavx256-split-unaligned-load", ""),
        ("-march=haswell -O2 -mno-fma", "-march=haswell -mno-fma"),
        ("-mavx2 -mfma", "-mavx2 -mfma"),
        ("-msse4.2 -mno-popcnt", "-msse4.2 -mno-popcnt"),
        ("-mno-avx512f", "-march=native -mno-avx512f"),
        ("-mcpu=cortex-a53 -march=armv8-a", "-mcpu=cortex-a53 -march=armv8-a"),
    ],
)
def test_which_flags_choose_the_cpu(given, chosen, monkeypatch):
    monkeypatch.delenv("ESHARP_MARCH", raising=False)
    assert cpu_flags(given.split()) == chosen.split()


@needs_qemu
@pytest.mark.parametrize(
    ("flag", "cpu"), [("-march=x86-64", "Nehalem"), ("-mavx2", "Haswell,-fma")]
)
def test_it_runs_on_the_cpu_that_was_asked_for(builder, flag, cpu):
    """An object for a newer CPU does no harm until it is called, as with gfortran."""
    builder.write(program_f90=PROGRAM, wide_f90=NEVER_CALLED)
    builder.ours("-O2", flag, "-c", "program.f90", **ALWAYS)
    builder.ours("-O2", "-march=x86-64-v4", "-c", "wide.f90")
    builder.ours("wide.o", "program.o")
    output, threads = builder.threads("qemu-x86_64", "-cpu", cpu, "./a.out")
    assert output.split() == ["3.069", "60.000"]
    assert (threads["program.f90:3"], threads["program.f90:4"]) == (3, 3)


@needs_qemu
def test_a_cpu_that_esharp_chose_is_checked(builder):
    builder.write(wide_f90=NEVER_CALLED, main_c="int main(void) {}")
    builder.ours("-O2", "-c", "wide.f90", ESHARP_MARCH="x86-64-v4")
    builder.theirs("main.c", "wide.o")
    done = builder.start("qemu-x86_64", "-cpu", "Nehalem", "./a.out")
    assert done.returncode == 1 and "that this CPU lacks" in done.stderr
