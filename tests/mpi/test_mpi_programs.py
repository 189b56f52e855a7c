"""Programs built by `OMPI_FC=esharp-gfortran mpif90`, under Open MPI's mpirun, on this machine."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from dropin_support import Builder
from gpu_support import archs, gpu_environment
from support import ROOT

HEAT = ROOT / "programs" / "mpi" / "heat_halos.f90"
BUFFERS = Path(__file__).with_name("buffers.F90")
SIDE = 96
COLUMN_BYTES = 8 * (SIDE + 2)
# Ranks talk through shared memory alone, and may outnumber the cores.
LAUNCH = ("--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1")
LAUNCH += ("--mca", "btl", "self,vader", "--mca", "mpi_yield_when_idle", "1")
FOLDER = os.environ.get("ESHARP_MPI_BIN")
MPIRUN, MPIF90 = (shutil.which(each, path=FOLDER) for each in ("mpirun", "mpif90"))


def has_open_mpi():
    if not (MPIRUN and MPIF90):
        return False
    return "Open MPI" in subprocess.check_output([MPIRUN, "--version"], text=True)


pytestmark = pytest.mark.skipif(not has_open_mpi(), reason="needs Open MPI; see scripts/mpi-env")


class Job(Builder):
    def build(self, name, source, *flags, options=None):
        """With no options, gfortran alone builds it."""
        gpus = "".join(f" --gpu-arch {each}" for each in archs()) * ("cuda" in (options or ""))
        settings = {"OMPI_FC": str(self.driver if options else self.real)}
        settings["ESHARP_OPTIONS"] = f"{options or ''}{gpus}"
        self.succeed(MPIF90, "-O2", "-w", *flags, source, "-o", name, **settings)

    def launch(self, ranks, *command, flags=(), each=(), **settings):
        """What it prints, and each rank's profile by line. Only the ranks get the settings."""
        parts = []
        for rank in range(ranks):
            own = {**settings, "ESHARP_PROFILE": f"{rank}.json"}
            own |= dict.fromkeys(each, f"{rank}.log")
            parts += [":", "-np", "1", "env", *(f"{k}={v}" for k, v in own.items()), *command]
        for old in self.folder.glob("?.json"):
            old.unlink()
        output = self.succeed(MPIRUN, *LAUNCH, *flags, *parts[1:])
        files = sorted(self.folder.glob("?.json"))
        return output, [{x["line"]: x for x in json.loads(f.read_text())["sites"]} for f in files]


def line_of(source, text):
    (line,) = (n for n, each in enumerate(source.read_text().split("\n"), 1) if text in each)
    return line


HOT = line_of(HEAT, "= stepped(t")


@pytest.fixture(scope="module")
def heat(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("heat"))
    job.build("plain", HEAT)
    job.build("ours", HEAT, options="--target cuda")
    job.answer, _ = job.launch(1, "./plain", str(SIDE), "12")
    assert "peak temperature" in job.answer
    return job


@pytest.mark.parametrize("ranks", [1, 2, 4])
@pytest.mark.parametrize(("device", "tier"), [("cpu", "simd"), ("cuda", "cuda")])
def test_heat_is_the_same_on_any_ranks(heat, ranks, device, tier):
    output, profiles = heat.launch(ranks, "./ours", str(SIDE), "12", **gpu_environment(device))
    assert output == heat.answer
    assert [each[HOT]["ran_on"] for each in profiles] == [tier] * ranks


def test_the_time_loop_moves_only_halos(heat):
    def traffic(steps):
        _, profiles = heat.launch(2, "./ours", str(SIDE), str(steps), **gpu_environment())
        entries = profiles[0].values()
        return [sum(x[key] for x in entries) for key in ("bytes_to_device", "bytes_to_host")]

    up, down = ((more - less) / 10 for less, more in zip(traffic(4), traffic(14), strict=True))
    assert 0 < up <= 8 * COLUMN_BYTES and 0 < down <= 4 * COLUMN_BYTES


def test_ranks_take_a_gpu_each(heat):
    settings = gpu_environment(devices=2)
    heat.launch(4, "./ours", "8", "2", each=["STAND_IN_LOG"], **settings)
    logs = [(heat.folder / f"{rank}.log").read_text().split("\n") for rank in range(4)]
    opened = [[x for x in log if x.startswith("cuDevicePrimaryCtxRetain")] for log in logs]
    assert opened == [[f"cuDevicePrimaryCtxRetain {each}"] for each in (0, 1, 0, 1)]


@pytest.mark.parametrize("binding", ["none", "core:overload-allowed"])
def test_ranks_do_not_oversubscribe_the_cpus(heat, binding):
    command, flags = ("./ours", "1024", "2"), ("--bind-to", binding)
    _, profiles = heat.launch(2, *command, flags=flags, ESHARP_DEVICE="cpu", OMP_NUM_THREADS="")
    assert sum(each[HOT]["threads"] for each in profiles) <= max(2, len(os.sched_getaffinity(0)))


@pytest.mark.parametrize("binding", [77, 90, 8], ids=["mpif.h", "mpi", "mpi_f08"])
def test_buffers_are_current_and_messages_survive(tmp_path, binding):
    job, flags = Job(tmp_path), (f"-DBINDING={binding}", "-fallow-argument-mismatch")
    job.build("plain", BUFFERS, *flags)
    job.build("ours", BUFFERS, *flags, options="--target cuda --always-parallel")
    output, (profile, _) = job.launch(2, "./ours", **gpu_environment())
    assert "persistent" in output and output == job.launch(2, "./plain")[0]
    assert {each["ran_on"] for each in profile.values()} == {"cuda"}
    assert profile[line_of(BUFFERS, "a = a + 7")]["bytes_to_device"] <= 4 * 64 * 64


@pytest.mark.parametrize("receiver", ["receiver.f90", "receiver.c"])
def test_a_message_that_unseen_code_started_survives(tmp_path, receiver):
    job, main = Job(tmp_path), BUFFERS.with_name("unseen.f90")
    job.build("receiver.o", BUFFERS.with_name(receiver), "-c")
    job.build("plain", main, "receiver.o")
    job.build("ours", main, "receiver.o", options="--target cuda --always-parallel")
    output, (profile, _) = job.launch(2, "./ours", **gpu_environment())
    assert "201.0" in output and output == job.launch(2, "./plain")[0]
    assert profile[line_of(main, "+ 3")]["ran_on"] == "cuda"


BLOCKING = """use mpi
real :: a(9000)
call mpi_init(i)
call elsewhere
a = 1
do k = 1, 9
  a = a + 2
  call mpi_bcast(a, 1, mpi_real, 0, mpi_comm_world, i)
end do
print *, sum(a)
call mpi_finalize(i)
end
"""


def test_unseen_code_costs_nothing_where_all_calls_block(tmp_path):
    job = Job(tmp_path)
    job.write(main_f90=BLOCKING, elsewhere_f90="subroutine elsewhere\nend\n")
    job.build("elsewhere.o", "elsewhere.f90", "-c")
    job.build("ours", "main.f90", "elsewhere.o", options="--target cuda --always-parallel")
    output, (profile,) = job.launch(1, "./ours", **gpu_environment())
    assert float(output) == 9000 * 19
    assert profile[7]["ran_on"] == "cuda" and profile[7]["bytes_to_device"] < 100
