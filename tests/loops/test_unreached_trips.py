"""No pass or test may fault on a trip that the user's loop never comes to."""

import os
import subprocess
from pathlib import Path

from tests.support import agree, assert_ran, marked_tiers

PROGRAM = Path(__file__).with_name("unreached_trips.f90")
PRINTED = {
    "roots": 65536,
    "search": 65536,
    "check": 0,
    "permuted": 5000,
    "strided": 1,
    "packed": 1001,
    "iterated": 1,
    "doubled": 10,
    "counted": 101,
}


def test_a_loop_ends_as_it_does_under_gfortran(tmp_path):
    run = agree(PROGRAM, tmp_path, always_parallel=True)
    assert_ran(run, marked_tiers(PROGRAM))
    settings = {**os.environ, "ESHARP_NUM_THREADS": "3"}
    for case, number in PRINTED.items():
        command = [run.built.executable, case]
        done = subprocess.run(command, env=settings, capture_output=True, timeout=60, check=False)
        assert (case, done.returncode, done.stdout) == (case, 0, b"%d\n" % number)
