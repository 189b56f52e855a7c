"""`--march`, and what an executable does on a CPU that lacks its instructions."""

import platform
import re
import shutil
from pathlib import Path

import pytest

from esharp.toolchain.compiler import find_compiler
from esharp.toolchain.flags import RUNTIME
from esharp.toolchain.runtime import RUNTIME_SOURCES

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it names x86 CPUs")

LACKS = "esharp: this program was built for instructions that this CPU lacks: "
EARLY_CONSTRUCTOR = """\
#include <unistd.h>
__attribute__((constructor(101))) static void early(void) { write(1, "early\\n", 6); }
int main(void) { return 0; }
"""
needs_no_xop = pytest.mark.skipif(
    "xop" in Path("/proc/cpuinfo").read_text().split(), reason="this CPU has bdver2's instructions"
)


def checked_program(user, march):
    compiler = find_compiler(march)
    sources = user.write("early.c", EARLY_CONSTRUCTOR), RUNTIME_SOURCES / "cpu_check.c"
    compiler.run(*RUNTIME, compiler.cpu_flag, "-w", *sources, "-o", "early", cwd=user.folder)
    return user.folder / "early"


def test_the_option_overrides_the_variable(user):
    command = ("run", "total.f95", "--target", "serial", "--march", "x86-64")
    assert user.output(*command, ESHARP_MARCH="nonsense") == "400000\n"


def test_an_unknown_cpu_is_refused_with_the_nearest_name(user):
    message = user.refusal("explain", "total.f95", "--march", "haswel")
    assert re.search(r"bad --march: .*'haswel'.*did you mean 'haswell'", message)


@needs_no_xop
@pytest.mark.parametrize("target", ["cpu", "serial"])
def test_an_executable_names_the_instructions_that_are_missing(user, target):
    user.output("compile", "total.f95", "--march", "bdver2", "--target", target)
    done = user.start("./total")
    assert (done.returncode, done.stdout) == (1, "")
    missing, advice = done.stderr.removeprefix(LACKS).splitlines()
    assert "XOP" in missing.split(", ")
    assert "SSE3" not in missing.split(", ")
    assert "--march native" in advice


@needs_no_xop
def test_the_check_comes_before_every_constructor(user):
    assert user.start(checked_program(user, "native")).stdout == "early\n"
    done = user.start(checked_program(user, "bdver2"))
    assert (done.returncode, done.stdout) == (1, "")


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-user")
def test_the_check_itself_runs_on_an_old_cpu(user):
    """conda-forge's own start-up code needs x86-64-v2."""
    done = user.start("qemu-x86_64", "-cpu", "Nehalem", checked_program(user, "skylake-avx512"))
    assert done.returncode == 1
    missing = done.stderr.partition(LACKS)[2].splitlines()[0].split(", ")
    assert {"MOVBE", "AVX", "BMI2", "AVX512F", "LZCNT"} <= set(missing)
