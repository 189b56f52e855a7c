"""NINT and ANINT in serial code call no function of libm, and give the same bits."""

import platform
import re
from pathlib import Path

import pytest
from dropin_support import Builder
from support import agree

from esharp.toolchain.elf import undefined_symbols

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="others have instructions")

NO_SITE = """\
      FUNCTION WRAP(X)
C     Round to the nearest image.
      HALF(Y) = ANINT(Y / 2)
      WRAP = X - HALF(X) + NINT(X)
      END
"""


def roundings_called(path):
    return {name for name in undefined_symbols(path.read_bytes()) if re.match("l*round", name)}


def test_the_bits_are_those_of_libm(tmp_path):
    run = agree(Path(__file__).with_name("rounding.f90"), tmp_path, threads=[1])
    assert not roundings_called(run.built.executable)


def test_files_with_no_site_gain_too_and_link_without_us(tmp_path):
    builder = Builder(tmp_path)
    main = "x = wrap(5.0)\nprint *, x, nint(x / 2), anint(x / 2)\nend\n"
    builder.write(wrap_f=NO_SITE, main_f90=main)
    builder.ours("-O2", "-c", "wrap.f", "main.f90")
    builder.theirs("wrap.o", "main.o")
    assert not roundings_called(tmp_path / "a.out")
    assert builder.succeed("./a.out") == builder.expected("-O2", "wrap.f", "main.f90")


def test_a_procedure_of_the_users_keeps_such_a_name(tmp_path):
    builder = Builder(tmp_path)
    builder.write(
        own_f90="function round(x)\nround = 10 * x\nend\n",
        main_f90="x = rou&\n&nd(2.5)\nprint '(i0)', nint(x)\nend\n",
    )
    builder.ours("-O2", "-fno-underscoring", "own.f90", "main.f90")
    assert builder.succeed("./a.out") == "25\n"


@pytest.mark.parametrize("site", ["", "a = a + x"])
def test_a_module_may_bind_a_procedure_to_such_a_name(site, tmp_path):
    builder = Builder(tmp_path)
    own = """
    module own
    contains
      function tenfold(x) bind(c, name='round')
        tenfold = 10 * x
      end function
    end module
    """
    main = f"""
    use own
    real :: a(9000) = 0
    x = tenfold(2.5)
    {site}
    print '(i0)', nint(max(x, a(1)))
    end
    """
    builder.write(own_f90=own, main_f90=main)
    builder.ours("-O2", "own.f90", "main.f90")
    assert builder.succeed("./a.out") == "25\n"
