"""perf/cluster.py: each measurement runs at a tiny size, and a wrong answer fails it."""

import subprocess

import cluster
import pytest
from cluster_support import OPEN_MPI
from distributed import speed, traffic
from distributed.jobs import Job, Jobs
from harness.programs import Program, known_programs

from esharp import EsharpError
from esharp.toolchain.compiler import find_compiler

PAUSE = """! Waits for a millisecond in each step.
program pause
  integer, parameter :: steps = 10
  integer(8) :: started, now, rate
  call system_clock(started, rate)
  do
    call system_clock(now)
    if (now - started > steps * rate / 1000) exit
  end do
end program
"""


@pytest.fixture(autouse=True)
def with_open_mpi(monkeypatch):
    monkeypatch.setenv("ESHARP_MPICC", OPEN_MPI.settings["ESHARP_MPICC"])  # skips if there is none
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")


def rows(capsys, command, first_cell):
    status = cluster.main(command.split())
    printed = capsys.readouterr()
    assert status == 0, printed.err
    lines = (line.split() for line in printed.out.splitlines() if "  " in line)
    return [cells[1:] for cells in lines if cells[0] == first_cell]


def test_the_peer_prints_what_heat2d_prints(tmp_path):
    # The inclusion reaches the ghost columns, and the columns do not divide evenly.
    constants = {"nx": 90, "ny": 23, "steps": 45}
    source = speed.resized(known_programs()["heat2d"].source, constants, tmp_path)
    find_compiler().run(source, "-o", "heat2d", cwd=tmp_path)
    expected = subprocess.run([tmp_path / "heat2d"], capture_output=True, check=True).stdout
    assert expected.count(b"\n") == 4
    jobs = Jobs("openmpi", tmp_path)
    peer = jobs.build_peer(speed.resized(speed.PEERS["heat2d"], constants, tmp_path))
    assert [jobs.run(Job(peer, ranks)).stdout for ranks in (1, 3)] == [expected] * 2


def test_speed_has_times_with_and_without_the_start_up(capsys):
    whole, rest = rows(
        capsys, "speed blackscholes --size 0.01 --steps 0.01 --runs 1", "blackscholes"
    )
    ranks, threads, plain = map(float, whole[:3])
    assert float(rest[0]) < ranks and float(rest[1]) < threads and float(rest[2]) == plain


def test_small_programs_are_timed_within_the_process(tmp_path, monkeypatch, capsys):
    source = tmp_path / "pause.f90"  # quick to build, and of a known least time
    source.write_text(PAUSE)
    monkeypatch.setattr(speed, "known_programs", lambda: {"vectors3": Program(source, "small")})
    inside, whole = rows(capsys, "small vectors3 --steps 2 --runs 1", "vectors3")
    assert min(map(float, inside[:3])) >= 0.02 and float(inside[0]) < float(whole[0])


def test_traffic_counts_halos_and_models_more_ranks(capsys):
    command = "traffic gradients --ranks 2 --steps 8 --model 8 --runs 1"
    first, other, model = rows(capsys, command, "gradients")
    *_, sent, bytes_sent, received, bytes_received, _ = first
    assert other[-5:-1] == [received, bytes_received, sent, bytes_sent]
    assert int(bytes_received.replace(",", "")) >= 8 * traffic.ROWS
    assert model[0] == "8" and model[-2].endswith("%")


def test_memory_has_a_share_for_each_rank(capsys):
    ((megabytes, *shares),) = rows(capsys, "memory stream --side 500 --ranks 2", "stream")
    assert megabytes == "6.0" and len(shares) == 3 and int(shares[0].removesuffix("%")) > 100


def test_another_output_fails_it(monkeypatch, capsys):
    def build(self, source, *, distribute=True):
        script = self.scratch / f"prints-{distribute}"
        script.write_text(f"#!/bin/sh\necho {distribute}\n")
        script.chmod(0o755)
        return script

    monkeypatch.setattr(Jobs, "build", build)
    assert cluster.main(["speed", "nbody"]) == 1
    assert "its output is b'True\\n', not b'False\\n'" in capsys.readouterr().err


def test_every_program_has_the_constants_that_are_scaled(tmp_path):
    programs = known_programs()
    assert set(speed.SMALL) == {name for name in programs if programs[name].group == "small"}
    wanted = {name: {steps: 7} for name, steps in speed.SMALL.items()}
    wanted |= {name: problem.constants(1, 1) for name, problem in speed.LARGE.items()}
    for name, constants in wanted.items():
        text = speed.resized(programs[name].source, constants, tmp_path).read_text()
        assert all(f"{key} = {value}" in text for key, value in constants.items())
    with pytest.raises(EsharpError, match="no constant depth"):
        speed.resized(programs["heat2d"].source, {"depth": 1}, tmp_path)


def test_the_model_charges_for_messages_and_for_the_depth_of_the_tree():
    network = traffic.Network(latency=1, bandwidth=100)
    counts = {"messages_sent": 2, "bytes_sent": 300, "messages_received": 3, "bytes_received": 100}
    assert network.seconds_for(counts) == 5
    assert [traffic.tree_depth(ranks) for ranks in (2, 3, 4, 7, 8, 1024)] == [1, 1, 2, 2, 3, 10]
