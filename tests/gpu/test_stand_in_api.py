"""The stand-in driver's API, its settings, and the command that runs programs against it."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import addressof, byref, c_char_p, c_float, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import pytest
from stand_in_driver import calls, library
from stand_in_support import CudaError, Driver, ptx_of

WITH_STAND_IN = Path(__file__).with_name("with-stand-in")
COUNTING = "KERNEL __launch_bounds__(256) k(int *a, int step) { atomicAdd(a, step); }"


def code_of(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except CudaError as error:
        return error.code
    return 0


def test_calls_need_initialisation_and_a_context_on_their_thread(tmp_path):
    driver = Driver(tmp_path)
    assert driver.get(c_int, "cuDriverGetVersion").value == 12090
    assert code_of(driver.allocate, 8) == 3
    driver.cuInit(0)
    assert code_of(driver.allocate, 8) == 201
    driver.open()
    assert code_of(driver.allocate, 8) == 0
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(code_of, driver.allocate, 8).result() == 201
    driver.cuDevicePrimaryCtxRelease_v2(0)
    assert code_of(driver.allocate, 8) == 709
    name = c_char_p()
    driver.cuGetErrorName(709, byref(name))
    assert name.value == b"CUDA_ERROR_CONTEXT_IS_DESTROYED"


def test_threads_share_a_context(tmp_path):
    driver = Driver(tmp_path).open()
    kernel, total = driver.kernel(ptx_of(COUNTING)), np.zeros(1, "i4")
    address = driver.upload(total)

    def count(step):
        driver.cuCtxSetCurrent(driver.context)
        for _ in range(50):
            driver.launch(kernel, 20, 100, address, c_int(step))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, [1, 2, 3, 4]))
    assert driver.download(address, total)[0] == 50 * 2000 * 10


@pytest.mark.parametrize(
    ("devices", "visible", "code", "count"),
    [
        *((0, None, 100, 0), (3, None, 0, 3), (3, "", 100, 0), (3, "-1", 100, 0)),
        *((3, "2,0", 0, 2), (3, "1,7,0", 0, 1), (3, "1,1", 101, 0)),
    ],
)
def test_visible_devices(tmp_path, devices, visible, code, count):
    driver, found = Driver(tmp_path, visible, devices=devices), c_int()
    assert code_of(driver.cuInit, 0) == code
    driver.raw.cuDeviceGetCount(byref(found))
    assert found.value == count


def test_memory_has_a_limit_and_starts_poisoned(tmp_path):
    driver = Driver(tmp_path, memory="3G").open()
    small, large = driver.allocate(1024), driver.allocate(3 * 2**30 - 2048)
    assert driver.get(c_size_t, "cuMemGetInfo_v2", byref(c_size_t())).value == 1024
    assert code_of(driver.allocate, 1025) == 2
    for address in (small, c_uint64(large.value + 2**31)):
        assert np.isnan(driver.download(address, np.zeros(128))).all()
        assert np.isnan(driver.download(address, np.zeros(256, "f4"))).all()
    driver.cuMemFree_v2(small)
    assert code_of(driver.cuMemFree_v2, small) == 1
    assert code_of(driver.allocate, 2048) == 0


def test_copies_and_fills_stay_inside_their_allocation(tmp_path):
    driver = Driver(tmp_path).open()
    source, target = driver.upload(np.arange(4, dtype="u1")), driver.allocate(6)
    driver.cuMemsetD8_v2(target, 9, c_size_t(6))
    driver.cuMemcpyDtoD_v2(c_uint64(target.value + 1), source, c_size_t(4))
    assert driver.download(target, np.zeros(6, "u1")).tolist() == [9, 0, 1, 2, 3, 9]
    assert code_of(driver.download, target, np.zeros(7, "u1")) == 1
    assert code_of(driver.cuMemcpyDtoD_v2, target, source, c_size_t(5)) == 1
    assert code_of(driver.cuMemsetD8_v2, target, 0, c_size_t(7)) == 1


def test_a_rectangle_is_copied(tmp_path):
    driver, found = Driver(tmp_path).open(), np.zeros((2, 3), "u1")
    address = driver.upload(np.arange(20, dtype="u1")).value
    source, target = (2, 1, 2, 0, address, 0, 5), (0, 0, 1, found.ctypes.data, 0, 0, 3)
    driver.cuMemcpy2D_v2((c_uint64 * 16)(*source, *target, 3, 2))
    assert found.tolist() == [[7, 8, 9], [12, 13, 14]]


def test_modules_that_are_refused(tmp_path):
    def loading(image, **settings):
        return code_of(Driver(tmp_path, **settings).open().load, image)

    assert loading(b"\x7fELF\x02\x01") == 209
    assert loading(b"no PTX") == 200
    assert loading(ptx_of(COUNTING), driver_version=12010) == 222
    assert loading(ptx_of(COUNTING), capability=86) == 218
    assert loading(ptx_of(COUNTING, arch=80), capability=86) == 0
    assert loading(ptx_of(COUNTING)[:-10]) == 218
    assert code_of(Driver(tmp_path).open().kernel, ptx_of(COUNTING), "absent") == 500


def test_launch_limits_and_packed_parameters(tmp_path):
    driver = Driver(tmp_path).open()
    kernel, total = driver.kernel(ptx_of(COUNTING)), np.zeros(1, "i4")
    address = driver.upload(total)
    for grid, block in [(0, 1), ((1, 65536), 1), (1, 257), (1, (1, 1, 65)), (1, (32, 33))]:
        assert code_of(driver.launch, kernel, grid, block, address, c_int(1)) == 1
    assert code_of(driver.launch, kernel, 1, 1, address, c_int(1), shared=49153) == 1
    packed, size = (c_uint64 * 2)(address.value, 7), c_size_t(12)
    extra = (c_void_p * 5)(1, addressof(packed), 2, addressof(size), 0)
    driver.cuLaunchKernel(kernel, 1, 1, 1, 256, 1, 1, 0, None, None, extra)
    assert driver.download(address, total)[0] == 7 * 256


def test_events_are_timed_once_both_are_recorded(tmp_path):
    driver = Driver(tmp_path).open()
    start, end = (driver.get(c_void_p, "cuEventCreate", 0) for _ in range(2))
    driver.cuEventRecord(start, None)
    assert code_of(driver.get, c_float, "cuEventElapsedTime", start, end) == 400
    driver.cuEventRecord(end, None)
    assert driver.get(c_float, "cuEventElapsedTime", start, end).value > 0


def test_injected_errors(tmp_path):
    driver = Driver(tmp_path, fail="cuMemAlloc_v2:2:3,cuCtxSynchronize:702").open()
    assert [code_of(driver.allocate, 8) for _ in range(4)] == [0, 0, 2, 2]
    assert code_of(driver.cuCtxSynchronize) == 702


def test_the_log_has_sizes_and_kernel_names(tmp_path):
    driver = Driver(tmp_path, log=tmp_path / "log").open()
    driver.run(driver.kernel(ptx_of(COUNTING)), 2, 3, np.zeros(5, "i4"), c_int(1))
    assert ("cuInit",) in calls(tmp_path / "log")
    assert calls(tmp_path / "log")[-5:] == [
        ("cuMemAlloc", "20"),
        ("cuMemcpyHtoD", "20"),
        ("cuLaunchKernel", "k", "2,1,1", "3,1,1"),
        ("cuMemcpyDtoH", "20"),
        ("cuMemFree", "20"),
    ]


def with_stand_in(folder, options, script):
    library()  # built here, where esharp can supply the compiler
    start = "from ctypes import *; cuda = CDLL('libcuda.so.1'); cuda.cuInit(0); n = c_uint64()\n"
    command = [sys.executable, WITH_STAND_IN, *options, sys.executable, "-c", start + script]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_the_command_passes_on_settings_and_status(tmp_path, monkeypatch):
    monkeypatch.delenv("ESHARP_POISON", raising=False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    script = """import os; cuda.cuDeviceTotalMem_v2(byref(n), 1)
print(n.value, os.environ['ESHARP_POISON']); exit(5)"""
    done = with_stand_in(tmp_path, ["--memory", "2K", "--devices", "2"], script)
    assert (done.returncode, done.stdout) == (5, "2048 1\n")


@pytest.mark.parametrize("option", ["--memory=lots", "--devices=-1", "--fail=cuInit"])
def test_a_bad_setting_is_named(tmp_path, option):
    done = with_stand_in(tmp_path, [option], "")
    assert done.returncode == 2
    assert f"STAND_IN_{option[2:].split('=')[0].upper()}" in done.stderr


def test_the_host_cannot_read_a_device_address(tmp_path):
    script = """import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
cuda.cuCtxCreate_v2(byref(c_void_p()), 0, 0)
assert cuda.cuMemAlloc_v2(byref(n), c_size_t(8)) == 0
string_at(n.value, 1)"""
    assert with_stand_in(tmp_path, [], script).returncode == -11


def test_nvrtc_works_under_the_stand_in(tmp_path):
    """NVRTC opens whatever driver it finds."""
    script = f"""import sys; sys.path.insert(0, {str(WITH_STAND_IN.parent)!r})
from stand_in_support import ptx_of; print(ptx_of("KERNEL k() {{}}"))"""
    assert ".entry k" in with_stand_in(tmp_path, [], script).stdout


def test_work_runs_only_when_something_that_is_waited_for_must_follow_it(tmp_path):
    driver = Driver(tmp_path).open()
    stream, event = (
        driver.get(c_void_p, "cuStreamCreate", 1),
        driver.get(c_void_p, "cuEventCreate", 0),
    )
    pinned = driver.get(c_void_p, "cuMemHostAlloc", c_size_t(4), 0)
    seen, kernel = c_int.from_address(pinned.value), driver.kernel(ptx_of(COUNTING))
    count = driver.upload(np.zeros(1, np.int32))
    driver.cuCtxSynchronize()
    seen.value = -1
    driver.launch(kernel, 1, 1, count, c_int(5))
    driver.cuEventRecord(event, None)
    driver.cuMemcpyDtoHAsync_v2(pinned, count, c_size_t(4), stream)
    assert seen.value == -1
    driver.cuStreamSynchronize(stream)
    assert seen.value == 0
    driver.cuStreamWaitEvent(stream, event, 0)
    driver.cuMemcpyDtoHAsync_v2(pinned, count, c_size_t(4), stream)
    driver.cuStreamSynchronize(stream)
    assert seen.value == 5


def test_only_a_peer_copy_reaches_another_device(tmp_path):
    driver = Driver(tmp_path, devices=2).open(0)
    first, there = driver.context, driver.upload(np.zeros(1, np.int32))
    driver.launch(driver.kernel(ptx_of(COUNTING)), 1, 1, there, c_int(5))
    here = driver.open(1).allocate(4)
    assert code_of(driver.cuMemcpyDtoD_v2, here, there, c_size_t(4)) == 1
    driver.cuMemcpyPeer(here, driver.context, there, first, c_size_t(4))
    assert driver.download(here, np.zeros(1, np.int32)) == 5
