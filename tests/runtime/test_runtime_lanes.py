"""Each vector operation agrees with scalar C, and dead lanes touch no memory."""

import platform
import signal
from pathlib import Path

import pytest
from runtime_programs import (
    NATIVE,
    PROGRAMS,
    WARNINGS,
    gfortran,
    output,
    run,
    skip_unless_cpu_runs,
)

KERNEL_FLAGS = ("-O2", "-fno-math-errno", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=fast")
MACHINES = [NATIVE, "-march=x86-64-v3", "-march=x86-64-v2", "-march=x86-64", "-DES_PORTABLE_LANES"]


@pytest.mark.parametrize("machine", MACHINES)
def test_operations_match_scalar_c(machine: str, tmp_path: Path) -> None:
    skip_unless_cpu_runs(machine)
    # gcc 16 peels a third trip, which cannot run, off a loop over two lanes, and warns of it.
    flags = (*KERNEL_FLAGS, *WARNINGS, "-Wno-psabi", "-Wno-stringop-overflow", machine)
    gfortran(tmp_path, *flags, PROGRAMS / "lanes.c", "-o", "lanes")
    assert output(run(tmp_path / "lanes")) == "11 types"
    if platform.machine() == "x86_64":  # other machines do not trap in the serial build either
        assert run(tmp_path / "lanes", "divide", cwd=tmp_path).returncode == -signal.SIGFPE
