"""scripts/gpu-pack, and its run script under the stand-in driver."""

import shutil
import sys

import pytest
from cli.command_line import User
from gpu.opencl_support import is_pocl, opencl_environment, quick_to_build
from support import ROOT

PACK = (sys.executable, ROOT / "perf/gpu/pack.py")
STAND_IN = ROOT / "tests/gpu/with-stand-in"
BARE_PYTHON = (sys.executable, "-E", "-S")  # with no packages, and so no esharp
ROWS = [
    *((each, "kernels") for each in ("triad", "blackscholes", "mandelbrot", "stencil")),
    *((each, "devices") for each in ("triad", "blackscholes", "mandelbrot", "stencil", "product")),
    ("vast_stencil", "streaming"),
    ("product", "library"),
]


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    """Someone who has unpacked a small pack."""
    someone = User(tmp_path_factory.mktemp("gpu-pack"))
    packed = someone.start(*PACK, "small.tar.gz", "--small")
    assert packed.returncode == 0, packed.stderr
    shutil.unpack_archive(someone.folder / "small.tar.gz", someone.folder, filter="data")
    return someone


def test_both_sides_print_gfortrans_output_and_a_bad_side_gets_no_ratio(user):
    def run(*options):
        command = (STAND_IN, "--devices", "2", *BARE_PYTHON, "small/run.py", "--runs", "1")
        return user.start(*command, *options, **quick_to_build(), **opencl_environment(2) | unset)

    unset = {"ESHARP_DEVICES": "", "ESHARP_DEVICE": "", "ESHARP_POISON": ""}

    done = run()
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line.split() for line in done.stdout.splitlines()[1:]]
    assert [row[:3] for row in rows] == [
        [x, kind, y] for kind in ("cuda", "opencl") for x, y in ROWS
    ]
    assert all("%" in "".join(row) for row in rows if row[1] == "cuda" or is_pocl())

    libraries = user.start("ldd", "small/triad/esharp", "small/triad/hand-written-cuda").stdout
    assert "libc.so" in libraries
    assert not any(name in libraries for name in ("gfortran", "gomp", "quadmath", "libcuda"))

    user.write("small/stencil/expected", "sampled  1.0000E+00\n")
    wrong = run("--only", "stencil", "--kind", "cuda")
    assert wrong.returncode == 1
    assert "and gfortran 'sampled  1.0000E+00" in wrong.stdout

    no_gpu = user.start(*BARE_PYTHON, "small/run.py", "--kind", "cuda", CUDA_VISIBLE_DEVICES="")
    assert no_gpu.returncode == 1
    assert "status 1: esharp: ESHARP_DEVICE is cuda, but" in no_gpu.stdout
    assert user.start("small/triad/esharp", ESHARP_NUM_THREADS="0").returncode == 1


def test_a_pack_replaces_nothing(tmp_path):
    user = User(tmp_path)
    notes = user.write("mine/notes", "mine")
    done = user.start(*PACK, "mine", "--small")
    assert (done.returncode, notes.read_text()) == (1, "mine")
    assert "mine exists" in done.stderr
