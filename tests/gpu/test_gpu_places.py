"""Several devices, and data that is larger than a device."""

import re
from pathlib import Path

import pytest
from gpu_support import build_for_gpu, gpu_environment, on_places, run_with
from stand_in_driver import calls
from support import ROOT, assert_close, assert_same, gfortran_output

CHUNKS = Path(__file__).with_name("chunks.f90")
ARRAY = 8 * 40 * 700  # the bytes of each of its arrays
TENTH = ARRAY // 10


def marked(*marks):
    lines = enumerate(CHUNKS.read_text().split("\n"), 1)
    return [number for number, line in lines if line.endswith(tuple(f"! {x}" for x in marks))]


@pytest.fixture(scope="module")
def chunks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chunks")
    return on_places(build_for_gpu(CHUNKS, folder, fp="fast", always_parallel=True))


def test_one_device_gives_gfortrans_answers(chunks):
    for ours, theirs in zip(
        chunks.output.split("\n"), gfortran_output(CHUNKS).split("\n"), strict=True
    ):
        (assert_close if "sum" in theirs else assert_same)(ours, theirs)
    assert {entry["places"] for entry in chunks.profile.values()} == {1}
    assert chunks.between_places == 0


@pytest.mark.parametrize("places", [2, 3])
def test_devices_share_a_loop_and_give_the_same_bits(chunks, places):
    run = on_places(chunks.built, places)
    assert (run.output, run.errors) == (chunks.output, "")
    for line in marked("streams", "shared"):
        # A small product has two tiles.
        wanted = 2 if "matmul" in run.built.text.split("\n")[line - 1] else places
        assert (run.tier(line), run.entry(line)["places"]) == ("cuda", wanted), line
    assert [run.entry(line)["places"] for line in marked("whole")] == [1]
    assert run.entry("do j = 1, ny ! shared")["bytes_to_device"] < TENTH


@pytest.mark.parametrize("places", [1, 2])
def test_a_tenth_of_the_room_gives_the_same_bits(chunks, places):
    run = on_places(chunks.built, places, TENTH)
    assert run.output == chunks.output
    for line in marked("streams"):
        assert (run.tier(line), run.entry(line)["places"]) == ("cuda", places), line
    assert {run.tier(line) for line in marked("rows")} == {"cuda"}
    (warning,) = run.errors.splitlines()
    assert f":{run.built.line('b = a(order)')}: warning: the GPU has too little memory" in warning
    for statement in ("v(2:nx - 1, 2:ny - 1) =", "u = cshift(", "= transpose(u)"):
        entry = run.entry(statement)
        assert 0.99 < entry["bytes_to_device"] / ARRAY < 1.3
        assert 0.99 < entry["bytes_to_host"] / ARRAY <= 1
    assert run.entry("sum(a * b)")["bytes_to_device"] == 2 * ARRAY


STENCIL = """
module heat
  implicit none
contains
  subroutine relax(old, new)
    real(8), intent(in) :: old(0:, 0:)
    real(8), intent(inout) :: new(0:, 0:)
    integer :: m, n
    m = size(old, 1) - 2
    n = size(old, 2) - 2
    new(1:m, 1:n) = (old(:m - 1, 1:n) + old(2:, 1:n) + old(1:m, :n - 1) + old(1:m, 2:)) / 4
  end subroutine
  subroutine relax_by_loops(old, new, m, n)
    integer :: m, n, i, j
    real(8) :: old(0:m + 1, 0:n + 1), new(0:m + 1, 0:n + 1)
    do j = 1, n
      do i = 1, m
        new(i, j) = (old(i - 1, j) + old(i + 1, j) + old(i, j - 1) + old(i, j + 1)) / 4
      end do
    end do
  end subroutine
end module
program stencil
  use heat
  implicit none
  integer, parameter :: m = 98, n = 398
  real(8), allocatable :: u(:, :), v(:, :)
  character(8) :: steps_text
  integer :: step, steps, j
  call get_environment_variable("STEPS", steps_text)
  steps = 1
  if (steps_text /= "") read (steps_text, *) steps
  allocate(u(0:m + 1, 0:n + 1), v(0:m + 1, 0:n + 1))
  forall (j = 0:n + 1) u(:, j) = mod(j, 7)
  v = u
  do step = 1, steps
    call relax(u, v)
    v(:, n + 1) = v(:, n)
    v(0, :) = v(1, :)
    call relax_by_loops(v, u, m, n)
    print *, u(5, n - 1), maxval(abs(u - v)), maxval(v(3, :))
    u(1:m, 1:n) = (u(1:m, :n - 1) + u(1:m, 2:)) / 2
  end do
end program
"""
COLUMN, GRID = 8 * 100, 8 * 100 * 400


@pytest.fixture(scope="module")
def stencil(tmp_path_factory):
    return build_for_gpu(STENCIL, tmp_path_factory.mktemp("stencil"), always_parallel=True)


@pytest.mark.parametrize("places", [2, 4])
def test_a_time_loop_moves_only_halos(stencil, places, monkeypatch):
    first = on_places(stencil, places)
    assert first.output == gfortran_output(STENCIL)
    monkeypatch.setenv("STEPS", "5")
    later = on_places(stencil, places)
    assert later.output == on_places(stencil).output
    assert (
        later.entry("new(1:m, 1:n) =")["places"] == later.entry("do j = 1, n")["places"] == places
    )
    assert (later.to_device, later.to_host) == (first.to_device, first.to_host + 4 * 8)
    # Three stencils in each of four steps, and a column each way at each border.
    columns = (later.between_places - first.between_places) / COLUMN / (places - 1)
    assert 4 * 3 * 2 * 0.9 < columns <= 4 * 3 * 2 * 1.5


def test_devices_together_hold_what_one_could_not(stencil, monkeypatch):
    monkeypatch.setenv("STEPS", "3")
    one, four = (on_places(stencil, places, GRID * 3 // 2) for places in (1, 4))
    assert one.output == four.output and one.to_host > 3 * GRID > 100 * four.to_host


def test_copies_overlap_kernels_within_the_limit(stencil, tmp_path):
    limit = 2 * GRID // 10
    run = on_places(stencil, 1, limit, memory=limit, log=tmp_path / "log")
    assert (run.output, run.errors) == (gfortran_output(STENCIL), "")
    running, overlapped, copies = set(), 0, 0
    for name, *details in calls(tmp_path / "log"):
        if name == "cuLaunchKernel":
            running.add(details[-1])
        elif name == "cuStreamSynchronize":
            running.discard(details[-1])
        elif name == "cuCtxSynchronize":
            running.clear()
        elif name.endswith("Async"):
            assert "pinned" in details
            copies += 1
            overlapped += bool(running - {details[-1]})
    assert copies > 100 and overlapped > 0.9 * copies


def test_a_device_that_has_less_room_than_it_says(stencil):
    run = on_places(stencil, memory=GRID // 2, launch_memory=GRID // 4)
    assert (run.output, run.errors) == (gfortran_output(STENCIL), "")
    assert run.tier("new(1:m, 1:n) =") == "cuda"


@pytest.mark.parametrize(
    ("places", "limit", "fail", "message"),
    [
        (2, "", "cuLaunchKernel:2:2", "a part of the statement had already run"),
        (1, "64K", "cuLaunchKernel:2:3", "a part of the statement had already run"),
        (2, "", "cuMemcpyPeer:214", "the GPU failed: uncorrectable ECC error"),
        (1, "64K", "cuStreamSynchronize:719:2", "the GPU failed: unspecified launch failure"),
    ],
)
def test_a_device_that_fails_midway_stops_the_program(stencil, places, limit, fail, message):
    variables = gpu_environment(devices=places, fail=fail)
    run = run_with(stencil, variables | {"ESHARP_DEVICES": "all", "ESHARP_DEVICE_MEMORY": limit})
    assert (run.status, run.output) == (2, "")
    assert message in run.errors and ("Peer" in fail or "program.f90:" in run.errors)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("ESHARP_DEVICES", "0,2", "names device 2, and there are only 0 to 1"),
        *(("ESHARP_DEVICES", x, f"such as 0,2, not '{x}'") for x in ("0,", "-1", "0 1", "both")),
        *(
            ("ESHARP_DEVICE_MEMORY", x, f"64M or 2G, not '{x}'")
            for x in ("0", "M", "1.5G", "64MX", "99999999999T")
        ),
    ],
)
def test_a_bad_setting(stencil, name, value, message):
    run = run_with(stencil, gpu_environment(devices=2) | {name: value})
    assert (run.status, run.output) == (1, "") and message in run.errors


def test_the_list_chooses_the_devices(stencil, tmp_path):
    variables = gpu_environment(devices=4, log=tmp_path / "log") | {"ESHARP_DEVICES": "3,1"}
    assert run_with(stencil, variables).output == gfortran_output(STENCIL)
    opened = [each[1] for each in calls(tmp_path / "log") if each[0].endswith("CtxRetain")]
    assert opened == ["3", "1"]


def test_nothing_above_the_table_names_a_kind():
    """A kind's own files have its name or its library's in theirs, or are its kernels' headers."""
    runtime = ROOT / "esharp/runtime"
    naming = re.compile(r"cuda|opencl|nvidia|\bptx|\b(?-i:cu|cl)(?-i:[A-Z])\w+\(", re.IGNORECASE)
    sources = [each for each in runtime.rglob("*") if each.suffix in (".c", ".h", ".f90")]
    named = {each.name for each in sources if naming.search(each.read_text())}
    own = {
        x for x in named if re.search(r"cuda|opencl|blas|gemm|kinds|^esharp_(?!launch)\w+\.h", x)
    }
    assert {"cuda.c", "kinds.h"} <= own == named
