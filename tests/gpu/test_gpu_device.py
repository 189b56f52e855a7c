"""Choosing the device, and what happens where it is missing, full or at fault."""

import json
import os
import subprocess
import sys

import pytest
from gpu_support import build_for_gpu, gpu_environment, on_gpu, run_with
from stand_in_driver import calls, environment
from support import build, codes, file_of, gfortran_output

from esharp.emit_device.files import DeviceFiles
from esharp.toolchain.gpus import driver

HEAVY = """
program heavy
  implicit none
  integer, allocatable :: a(:), few(:)
  integer :: i, step
  a = [(i, i = 1, 400000)]
  few = a(:3000)
  do step = 1, 12
    a = mixed(a)
    print *, step
    few = few + step
  end do
  print *, a(77), few(5)
contains
  elemental integer function mixed(x) result(y)
    integer, intent(in) :: x
    integer :: k
    y = x
    do k = 1, 20
      y = modulo(y * 7 + k, 10007)
    end do
  end function mixed
end program heavy
"""
LIGHT = """
program light
  real, allocatable :: a(:), b(:)
  allocate(a(3000000), b(3000000))
  call random_number(a)
  b = 2 * a
  print *, b(5) == 2 * a(5)
end program light
"""


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    return build_for_gpu(HEAVY, tmp_path_factory.mktemp("heavy"), gpu_archs=("sm_90",))


def test_auto_takes_the_heavy_site_and_leaves_the_light_one(heavy):
    run = on_gpu(heavy, "auto", devices=1)
    assert run.output == gfortran_output(HEAVY)
    assert (run.tier("a = mixed(a)"), run.tier("few = few + step")) == ("cuda", "simd")
    assert run.to_device <= 4 * 400000 and run.to_host == 4


def test_auto_opens_no_gpu_for_work_that_does_not_repay_its_copies(tmp_path):
    run = on_gpu(build_for_gpu(LIGHT, tmp_path), "auto", log=tmp_path / "log")
    assert run.tier("b = 2 * a") == "simd"
    assert not calls(tmp_path / "log")


def test_auto_opens_no_gpu_for_a_run_that_is_shorter_than_opening_it(heavy, tmp_path):
    run = run_with(heavy, environment(log=tmp_path / "log") | {"ESHARP_GPU_START_MS": ""})
    assert run.tiers == {"simd"} and not calls(tmp_path / "log")


def test_cpu_leaves_the_driver_alone(heavy, tmp_path):
    run = on_gpu(heavy, "cpu", log=tmp_path / "log")
    assert run.tiers == {"simd"} and not calls(tmp_path / "log")


UNUSABLE = {
    "no driver": ({}, "there is no NVIDIA driver"),
    "old driver": ({"driver_version": 11080}, "too old: it has CUDA 11.8"),
    "driver older than the PTX": (
        {"driver_version": 12000, "capability": 100},
        "cannot load the kernels",
    ),
    "no device": ({"devices": 0}, "finds no GPU"),
    "older device": ({"capability": 75}, "--gpu-arch sm_75"),
    "driver at fault": ({"fail": "cuInit:999"}, "does not start"),
    "full device": ({"fail": "cuDevicePrimaryCtxRetain:2"}, "out of memory"),
    "hidden device": ({"devices": 2}, "CUDA_VISIBLE_DEVICES='-1'"),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_with_no_usable_gpu(case, heavy):
    settings, cause = UNUSABLE[case]
    if not settings and driver():
        pytest.skip("this machine has a driver")
    variables = environment(**settings) if settings else {}
    variables |= {"CUDA_VISIBLE_DEVICES": "-1"} if case == "hidden device" else {}
    auto = run_with(heavy, variables)
    assert (auto.status, auto.output) == (0, gfortran_output(HEAVY))
    if case in ("no driver", "no device", "hidden device"):
        assert auto.errors == ""
    else:
        (warning,) = auto.errors.splitlines()
        assert warning.startswith("esharp: warning: ") and cause in warning
    assert auto.tiers == {"simd"}
    forced = run_with(heavy, variables | {"ESHARP_DEVICE": "cuda"})
    assert (forced.status, forced.output) == (1, "") and cause in forced.errors


@pytest.mark.parametrize("device", ["auto", "cuda"])
@pytest.mark.parametrize(
    "settings", [{"memory": 3}, {"fail": "cuMemAlloc:2"}, {"fail": "cuLaunchKernel:2"}], ids=str
)
def test_a_site_that_does_not_fit_runs_on_the_cpu_with_one_warning(heavy, device, settings):
    run = on_gpu(heavy, device, **settings)
    assert run.output == gfortran_output(HEAVY) and run.tier("a = mixed(a)") == "simd"
    (warning,) = run.errors.splitlines()
    assert "program.f90:" in warning and "too little memory" in warning


def test_a_bad_device_setting(heavy):
    run = run_with(heavy, {"ESHARP_DEVICE": "gpu"})
    assert run.status == 1 and "must be auto, cpu, cuda or opencl, not 'gpu'" in run.errors
    run = run_with(heavy, {"ESHARP_GPU_START_MS": "0.5"})
    assert run.status == 1 and "a whole number of milliseconds, not '0.5'" in run.errors


def test_cuda_for_a_program_that_has_no_kernels(tmp_path):
    run = run_with(build(LIGHT, tmp_path, target="cpu"), gpu_environment())
    assert run.status == 1 and "built without --target cuda" in run.errors


def test_launches_do_not_wait_and_memory_is_used_again(tmp_path):
    text = """
        real, allocatable :: a(:)
        allocate(a(20000))
        a = 1
        do i = 1, 30
          a(2:) = a(2:) + a(:19999) / 2
        end do
        print *, a(2)
        end
    """
    run = run_with(
        build_for_gpu(text, tmp_path), gpu_environment(log=tmp_path / "log"), profiles=False
    )
    names = [each[0] for each in calls(tmp_path / "log")]
    assert run.output == gfortran_output(text)
    counts = [names.count(f"cu{each}") for each in ("LaunchKernel", "MemAlloc", "CtxSynchronize")]
    assert counts == [61, 2, 0]


FAULTY = """
program faulty
  integer :: a(9000), b(9000), at(9000), i
  at = [(i, i = 1, 9000)]
  a = 1
  at(7) = INDEX
  a(at) = 2
  print *, "launched"
  b = at + 1
  LAST
end program faulty
"""


@pytest.mark.parametrize("last", ["print *, b(1)", "continue", "if (i > 0) stop", "call exit(0)"])
def test_a_fault_names_its_own_site(last, tmp_path):
    built = build_for_gpu(FAULTY.replace("INDEX", "2000000000").replace("LAST", last), tmp_path)
    run = run_with(built, gpu_environment(), profiles=False)
    assert run.status == 2 and "launched" in run.output
    assert f"program.f90:{built.line('a(at) = 2')}: error: the GPU failed" in run.errors


def test_a_planted_store_past_the_end_is_caught(tmp_path, monkeypatch):
    text, printed = (
        FAULTY.replace("INDEX", "7").replace("LAST", "print *, b(1)"),
        DeviceFiles.kernels_text,
    )

    def planted(files):
        assert "b[i - 1] = " in printed(files)
        return printed(files).replace("b[i - 1] = ", "b[i] = ")

    monkeypatch.setattr(DeviceFiles, "kernels_text", planted)
    built = build_for_gpu(text, tmp_path)
    run = run_with(built, gpu_environment(devices=1))
    assert run.status == 2 and f":{built.line('b = at + 1')}: error: the GPU failed" in run.errors


def test_a_kernel_that_nvrtc_fails_on_costs_only_its_site(tmp_path, monkeypatch):
    text = FAULTY.replace("INDEX", "7").replace("LAST", "print *, b(1), a(7)")
    printed = DeviceFiles.kernels_text
    monkeypatch.setattr(
        DeviceFiles,
        "kernels_text",
        lambda files: printed(files).replace("b[i - 1] = ", "b[i - 1] = ;"),
    )
    run = on_gpu(build_for_gpu(text, tmp_path))
    assert run.output == gfortran_output(text)
    assert (run.tier("a(at) = 2"), run.tier("b = at + 1")) == ("cuda", "simd")
    assert codes(run.built.site("b = at + 1")) == ["gpu-compiler"]


def test_another_rounding_mode_keeps_a_site_on_the_cpu(tmp_path):
    text = """
        use ieee_arithmetic
        real :: a(9000)
        call random_number(a)
        a = 1 + 0 * a
        call ieee_set_rounding_mode(ieee_down)
        a = a / 3
        print "(z8)", a(1)
        end
    """
    run = on_gpu(build_for_gpu(text, tmp_path))
    assert run.output.strip() == "3EAAAAAA"
    assert (run.tier("a = 1 + 0"), run.tier("a = a / 3")) == ("cuda", "simd")


def esharp(*arguments, variables=(), prelude=""):
    code = f"import sys; {prelude}\nfrom esharp.cli.main import main; main()"
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        env={**os.environ, **dict(variables)},
        capture_output=True,
        text=True,
        check=False,
    )


def test_auto_builds_for_the_gpu_that_the_driver_shows(tmp_path):
    source, variables = file_of(LIGHT, tmp_path), environment(capability=86)
    done = esharp("explain", "--json", source, variables=variables)
    (site,) = (each for each in json.loads(done.stdout)["sites"] if each["cuda"])
    (kernel,) = site["kernels"]
    assert kernel["arch"] == "sm_86" and kernel["registers"] > 0 and kernel["spill_bytes"] == 0
    assert "registers, no spills" in esharp("explain", source, variables=variables).stdout


def test_without_the_extra(tmp_path):
    source, hidden = file_of(LIGHT, tmp_path), "sys.modules['nvidia'] = None"
    done = esharp("compile", "--target", "cuda", source, "-o", tmp_path / "out", prelude=hidden)
    assert done.returncode == 1 and "[cuda]" in done.stderr and "Traceback" not in done.stderr
    auto = esharp("explain", "--json", source, variables=environment(), prelude=hidden)
    assert not any(each["cuda"] for each in json.loads(auto.stdout)["sites"])
