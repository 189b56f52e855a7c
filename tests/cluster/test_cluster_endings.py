"""However a job ends, all its ranks do, with the status and the one message of a single process."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from cluster_support import MPICH, OPEN_MPI, build, esharp, run
from support import ROOT, SECONDS

from esharp.toolchain.compiler import find_compiler

ENDINGS = ROOT / "tests" / "cluster" / "endings.f90"


@pytest.fixture(scope="module", params=[OPEN_MPI, MPICH], ids=lambda each: each.name)
def job(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("endings")
    return build(ENDINGS, request.param, "--always-parallel", folder=folder), request.param


@pytest.mark.parametrize(
    ("how", "status", "message"),
    [
        ("stop", 3, "STOP 3"),
        ("run-time error", 2, "Fortran runtime error: Cannot open file"),
        (
            "division",
            128 + signal.SIGFPE,
            "endings.f90:24: error: the program got the signal SIGFPE",
        ),
        ("flags", 0, "exceptions are signalling: IEEE_UNDERFLOW_FLAG"),
    ],
)
def test_the_status_the_message_and_the_output_are_kept(job, how, status, message):
    executable, mpi = job
    left_open = executable.parent / "left open.txt"
    left_open.unlink(missing_ok=True)
    done = run(executable, mpi, 4, args=[how], check=False)
    assert (done.returncode, done.stderr.count(message)) == (status, 1), done.stderr
    assert done.stdout.split()[0] == "started" and left_open.read_text() == "1580080\n"


def test_standard_input_and_the_command_line_reach_the_program(job):
    done = run(*job, 3, args=["input", "two words"], stdin="a line\n7\n")
    assert done.stdout.splitlines() == ["started", "a line two words 120000"]


def test_a_program_that_the_job_starts_runs_by_itself(job):
    assert run(*job, 2, args=["child"]).stdout.split() == ["started", "started", "1580080"]


def test_the_launcher_of_another_mpi_is_refused(job):
    executable, mpi = job
    done = run(executable, MPICH if mpi is OPEN_MPI else OPEN_MPI, 2, env=mpi.settings, check=False)
    assert done.returncode != 0 and "started" not in done.stdout
    assert done.stderr.count("Use the launcher of the MPI that the program was built with") == 1


def test_a_program_that_another_linker_made_refuses_several_ranks(tmp_path):
    (tmp_path / "p.f90").write_text("real a(9999)\na = 1\nprint '(a)', 'started'\nend\n")
    assert esharp("compile", "--distribute", "-c", "p.f90", cwd=tmp_path).returncode == 0
    subprocess.run([find_compiler().path, "p.o", "-o", "p"], cwd=tmp_path, check=True)
    assert run(tmp_path / "p", MPICH, 0).stdout == "started\n"
    done = run(tmp_path / "p", MPICH, 3, check=False)
    assert done.returncode != 0 and "started\n" not in done.stdout
    assert done.stderr.count("esharp did not link the program") == 1


def processes_of(executable):
    """By their ranks."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "exe").readlink() == executable:
                settings = dict(
                    x.partition("=")[::2] for x in (folder / "environ").read_text().split("\0")
                )
                found[int(settings.get("PMI_RANK") or settings["OMPI_COMM_WORLD_RANK"])] = int(
                    folder.name
                )
        except OSError:
            continue
    return found


@pytest.mark.parametrize("victim", [0, 2])
def test_killing_a_rank_ends_them_all(job, victim):
    executable, mpi = job
    settings = {**os.environ, **mpi.settings, "ESHARP_NUM_THREADS": "1"}
    command = mpi.command(executable, 3, ["forever"])
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=executable.parent, env=settings, **streams) as launcher:
        try:
            assert launcher.stdout.readline().strip() == b"started"
            os.kill(processes_of(executable)[victim], signal.SIGKILL)
            launcher.communicate(timeout=SECONDS)
        finally:
            launcher.terminate()
    assert launcher.returncode in (signal.SIGKILL, 128 + signal.SIGKILL)
    deadline = time.monotonic() + SECONDS
    while processes_of(executable) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not processes_of(executable)
