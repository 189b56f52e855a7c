"""More than 2 GB of static data links wherever gfortran's does, and a linker's error is shown."""

import platform

import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it names x86 code models")

ONE = """\
program p
  {declarations}
  n = 1000000 + command_argument_count()
  big(:n) = 4
  big(:n) = sqrt(big(:n)) + 1
  print '(i0)', nint(sum(big(:n)))
end
"""
DATA = """\
module data
  real(8) :: big(200000000), other(200000000), small(100000)
  common /block/ third(600000000)
contains
  elemental real(8) function shifted(x)
    real(8), intent(in) :: x
    shifted = x + other(199999999) + third(599999999)
  end function
  subroutine fill(n)
    big(:n) = 2; other(199999999) = 1; third(599999999) = 2; small = 1
  end subroutine
end module
"""
MAIN = """\
use data
n = 1000000 + command_argument_count()
call fill(n)
other(:n) = shifted(big(:n))
print '(i0)', nint(sum(other(:n)) + sum(small))
end
"""


def esharp(builder):
    return builder.driver.with_name("esharp")


@pytest.mark.parametrize(
    "declarations", ["real(8) :: big(400000000)", "real(8) :: big(400000000); common big"]
)
@pytest.mark.parametrize("command", ["esharp", "esharp-gfortran"])
def test_one_vast_array_needs_no_flag(builder, command, declarations):
    builder.write(one_f90=ONE.format(declarations=declarations))
    words = ["compile"] if command == "esharp" else ["-O2"]
    builder.succeed(builder.driver.with_name(command), *words, "one.f90", "-o", "one")
    output, threads = builder.threads("./one")
    assert (output, threads["one.f90:5"]) == ("3000000\n", 3)


@pytest.mark.parametrize("flags", ["-mcmodel=medium", "-mcmodel=large -fno-pie -no-pie", None])
def test_several_vast_arrays_in_two_files(builder, flags):
    builder.write(data_f90=DATA, main_f90=MAIN)
    if flags:
        builder.ours("-O2", *flags.split(), "data.f90", "main.f90")
    else:
        builder.succeed(esharp(builder), "compile", "data.f90", "main.f90", "-o", "a.out")
    output, threads = builder.threads("./a.out")
    assert (output, threads["main.f90:4"]) == ("5100000\n", 3) and threads["data.f90:10"] > 1


def test_the_linker_says_what_is_wrong(builder):
    builder.write(data_f90=DATA, main_f90=MAIN)
    builder.theirs("-O2", "-c", "data.f90", "main.f90")
    for command in ([builder.driver], [esharp(builder), "compile"]):
        done = builder.start(*command, "data.o", "main.o", "-o", "main")
        assert done.returncode == 1 and "relocation truncated to fit" in done.stderr
        assert "internal" not in done.stderr and "Traceback" not in done.stderr


def test_a_missing_library_is_not_an_internal_error(builder):
    builder.write(one_f90=ONE.format(declarations="real(8) :: big(1000009)"))
    done = builder.start(esharp(builder), "compile", "one.f90", ESHARP_EXTRA_FLAGS="-lnowhere")
    assert done.returncode == 1 and "cannot find -lnowhere" in done.stderr
    assert "internal" not in done.stderr
