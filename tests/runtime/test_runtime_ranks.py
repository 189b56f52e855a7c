"""How the MPI ranks of a node share out its CPUs, on a made-up node."""

import pytest
from runtime_programs import PROGRAMS, WARNINGS, gfortran, output, run

from esharp.toolchain.runtime import RUNTIME_SOURCES

NO_QUOTA = 1 << 30


def open_mpi(rank, ranks):
    return {"OMPI_COMM_WORLD_LOCAL_RANK": str(rank), "OMPI_COMM_WORLD_LOCAL_SIZE": str(ranks)}


def slurm(tasks, node, rank):
    return {"SLURM_STEP_TASKS_PER_NODE": tasks, "SLURM_NODEID": node, "SLURM_LOCALID": rank}


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    gfortran(
        folder, *WARNINGS, PROGRAMS / "share.c", RUNTIME_SOURCES / "team/ranks.c", "-o", "share"
    )
    return folder / "share"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "0 of 1 has 64"),
        (open_mpi(3, 4), "3 of 4 has 16"),
        ({"MPI_LOCALRANKID": "2", "MPI_LOCALNRANKS": "3"}, "2 of 3 has 21"),
        (slurm("4(x2),8,2(x3)", "1", "3"), "3 of 4 has 16"),
        (slurm("4(x2),8,2(x3)", "2", "7"), "7 of 8 has 8"),
        (slurm("4(x2),8,2(x3)", "5", "1"), "1 of 2 has 32"),
        (slurm("1", "0", "0") | open_mpi(1, 2), "1 of 2 has 32"),
        ({"SLURM_LOCALID": "0", "SLURM_TASKS_PER_NODE": "8", "SLURM_NODEID": "0"}, "0 of 1 has 64"),
        (open_mpi(99, 128), "99 of 128 has 1"),
        (open_mpi(4, 4), "0 of 1 has 64"),
        (open_mpi(0, "many"), "0 of 1 has 64"),
        (slurm("4(x", "3", "0"), "0 of 1 has 64"),
    ],
)
def test_each_launcher_is_understood(share, settings, expected):
    assert output(run(share, 64, 64, NO_QUOTA, settings=settings)) == expected


@pytest.mark.parametrize(
    ("ranks", "of_launcher", "of_rank", "quota", "threads"),
    [
        (2, 64, 1, NO_QUOTA, 1),  # bound to a core
        (2, 64, 32, NO_QUOTA, 32),  # to a socket each
        (8, 64, 32, NO_QUOTA, 8),  # four to a socket
        (3, 64, 32, NO_QUOTA, 16),  # two on one of the sockets
        (4, 64, 8, NO_QUOTA, 8),  # srun -c 8
        (4, 8, 8, NO_QUOTA, 2),  # the launcher itself is confined
        (4, 64, 64, 12, 3),
    ],
)
def test_binding_is_respected(share, ranks, of_launcher, of_rank, quota, threads):
    done = run(share, of_launcher, of_rank, quota, settings=open_mpi(0, ranks))
    assert output(done) == f"0 of {ranks} has {threads}"


def test_a_thread_count_that_is_asked_for_is_not_shared_out(scenarios):
    team = (scenarios, "team", 10**5, 10**9)
    assert output(run(*team, settings=open_mpi(0, 4096))) == "1"
    assert output(run(*team, settings=open_mpi(0, 4096), threads=3)) == "3"
