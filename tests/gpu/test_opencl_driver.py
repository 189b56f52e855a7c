"""What a program does with an OpenCL driver that is missing, weak or failing."""

import re
import subprocess
from pathlib import Path

import pytest
from gpu_support import run_with
from opencl_support import (
    INCLUDES,
    build_for_opencl,
    is_pocl,
    need_a_device,
    on_opencl,
    opencl_environment,
    pretending,
    quick_to_build,
    under_oclgrind,
)
from support import assert_ran, codes, explain, gfortran_output

from esharp.cli.doctor import diagnose
from esharp.emit_device.files import DeviceFiles
from esharp.toolchain.compiler import find_compiler
from esharp.toolchain.opencl import opencl_devices

FAULTS = Path(__file__).with_name("faults")
FEATURES = FAULTS / "opencl_features.f90"
INTEGERS, FLOATS, DOUBLES, POINTERS = "half = local", "exp = exp", "global = dsqrt", "forall ("
SMALL = "integer :: a(9000)\nread (*, *, end=1) a\n1 a = 7\nprint *, a(9)\nend\n"


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    return build_for_opencl(FEATURES, folder, fp="strict", always_parallel=True, loops="off")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return build_for_opencl(SMALL, tmp_path_factory.mktemp("small"), always_parallel=True)


@pytest.mark.parametrize(
    ("answers", "left", "cause"),
    [
        # A GPU's blocks have barriers. This one divides real(4) by way of real(8).
        ("DEVICE_TYPE=4,DEVICE_SINGLE_FP_CONFIG=7", [], ""),
        ("DEVICE_DOUBLE_FP_CONFIG=0", [DOUBLES], "no double precision"),
        ("DEVICE_SINGLE_FP_CONFIG=134", [FLOATS], "loses subnormal numbers"),
        ("DEVICE_SINGLE_FP_CONFIG=7,DEVICE_DOUBLE_FP_CONFIG=0", [FLOATS, DOUBLES], "inexactly"),
    ],
)
def test_what_a_device_lacks_stays_on_the_cpu(features, answers, left, cause):
    run = on_opencl(features, **quick_to_build(), **pretending(answers=answers))
    assert run.output == gfortran_output(FEATURES)
    statements = (INTEGERS, FLOATS, DOUBLES, POINTERS, "sum(half)")
    assert_ran(run, {each: "simd" if each in left else "opencl" for each in statements})
    assert cause in run.errors and len(run.errors.splitlines()) == bool(left)


def test_oclgrind_is_the_driver_when_it_is_preloaded(features):
    run = under_oclgrind(features)
    assert run.output == gfortran_output(FEATURES) and "Oclgrind" in run.errors
    assert_ran(run, {FLOATS: "opencl", POINTERS: "simd"})  # it has no shared virtual memory


def test_signals_modes_fork_and_exit_are_as_with_gfortran(tmp_path):
    built = build_for_opencl(FAULTS / "opencl_manners.f90", tmp_path, always_parallel=True)
    run = run_with(built, opencl_environment() | quick_to_build(), profiles=False)
    assert run.output.split() == ["child", "52", "parent", "0", "42"]
    assert (run.status, run.errors) == (7, "STOP 7\n")


def test_a_loop_of_very_many_rows_is_started_in_parts(tmp_path):
    text = """integer(1) :: a(66, 66000)
        a = 7
        write (*, '(66000i1)') a(66, :)
        end"""
    built, log = build_for_opencl(text, tmp_path, always_parallel=True), tmp_path / "log"
    run = on_opencl(built, **quick_to_build(), **pretending(log=log, answers="DEVICE_TYPE=2"))
    assert run.output == gfortran_output(text) and run.tiers == {"opencl"}
    assert log.read_text().count("EnqueueNDRangeKernel") == 2


def test_a_row_comes_back_even_if_the_driver_refuses_its_rectangle(tmp_path):
    text = """integer :: a(90, 90)
        forall (i = 1:90, j = 1:90) a(i, j) = i * j
        print *, a(7, 3:)
        end"""
    built, log = build_for_opencl(text, tmp_path, always_parallel=True), tmp_path / "log"
    for fail in ("", "EnqueueReadBufferRect:-30"):
        log.unlink(missing_ok=True)
        run = on_opencl(built, **quick_to_build(), **pretending(log=log, fail=fail))
        assert run.output == gfortran_output(text) and "ReadBufferRect" in log.read_text()


def test_with_no_driver(small, tmp_path):
    hidden = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    forced = run_with(small, {**hidden, "ESHARP_DEVICE": "opencl"})
    assert forced.status == 1 and not forced.output
    assert "ESHARP_DEVICE is opencl, but there is no OpenCL driver" in forced.errors
    free = run_with(small, {**hidden, "ESHARP_GPU_START_MS": "0"})
    assert (free.status, free.output.strip(), free.errors) == (0, "7", "")


def test_a_device_that_is_not_there(small):
    run = run_with(small, opencl_environment() | {"ESHARP_DEVICES": "99"})
    assert run.status == 1 and "ESHARP_DEVICES names device 99" in run.errors


def test_auto_passes_over_a_cpu_and_takes_a_gpu(tmp_path):
    text = """integer :: a(20000), k, turn
        do turn = 1, 3
          a = mixed([(k, k = 1, size(a))])
          print *, a(9)
        end do
        contains
        elemental integer function mixed(seed)
          integer, intent(in) :: seed
          integer :: n
          mixed = seed
          do n = 1, 100
            mixed = mod(mixed * 75, 65537 + n)
          end do
        end function
        end"""
    built = build_for_opencl(text, tmp_path)
    auto = {"ESHARP_DEVICE": "auto", "ESHARP_DEVICES": "", "ESHARP_GPU_START_MS": "0"}
    for kind, tier in ((2, "simd"), (4, "opencl")):
        run = on_opencl(
            built, **auto, **quick_to_build(), **pretending(answers=f"DEVICE_TYPE={kind}")
        )
        assert (run.tier("a = mixed"), run.errors) == (tier, "")


def test_a_kernel_that_does_not_build(tmp_path, monkeypatch):
    printed = DeviceFiles.opencl_text
    monkeypatch.setattr(
        DeviceFiles, "opencl_text", lambda *a, **k: printed(*a, **k).replace("= 7;", "= seven;")
    )
    built = build_for_opencl(SMALL, tmp_path, always_parallel=True)
    lines = built.generated("kernels.cl").read_text().split("\n")
    line = next(number for number, text in enumerate(lines, 1) if "seven" in text)
    run = run_with(built, opencl_environment())
    assert run.status == 1 and not run.output
    assert re.search(rf"the kernels do not build for .*kernels\.cl\D+{line}\b.*seven", run.errors)


@pytest.mark.parametrize("fail", ["EnqueueNDRangeKernel:-54", "WaitForEvents:-14"])
def test_a_failure_stops_the_program_and_names_the_statement(small, fail):
    run = run_with(small, opencl_environment() | pretending(fail=fail))
    assert run.status == 2 and not run.output
    assert re.search(r"program\.f90:3: error: the OpenCL device .* failed", run.errors)


@pytest.mark.parametrize("fail", ["EnqueueNDRangeKernel:-4", "EnqueueWriteBuffer:-4:2"])
def test_a_device_that_turns_out_to_be_full(small, fail):
    run = on_opencl(small, **pretending(fail=fail))
    assert (run.output.strip(), run.tiers) == ("7", {"simd"}) and "memory" in run.errors


def test_a_built_program_is_kept_and_used_only_if_it_is_sound(small, tmp_path):
    def builds_from_source(answers=""):
        (log := tmp_path / "log").unlink(missing_ok=True)
        run = on_opencl(
            small, ESHARP_CACHE_DIR=str(tmp_path), **pretending(log=log, answers=answers)
        )
        assert (run.output.strip(), run.tiers, run.errors) == ("7", {"opencl"}, "")
        return "CreateProgramWithSource" in log.read_text()

    assert builds_from_source() and not builds_from_source()
    (file,) = (tmp_path / "opencl").iterdir()
    whole = file.read_bytes()
    for spoiled in (whole[:-9], whole[:-1] + bytes([whole[-1] ^ 1])):
        file.write_bytes(spoiled)
        assert builds_from_source()
    file.chmod(0o666)
    assert builds_from_source() and not builds_from_source()
    assert builds_from_source("DRIVER_VERSION=65")


def test_a_site_may_go_to_one_kind_of_device_only():
    terms = " + ".join(f"a{n}" for n in range(60))
    text = f"""real, dimension(9000) :: {terms.replace(" +", ",")}
        read *, {terms.replace(" +", ",")}
        a0 = bessel_j0(a1)
        print *, a0
        a1 = {terms}
        print *, a1
        end"""
    explained = explain(text, target="cuda,opencl")
    found = [(site.cuda, site.opencl, codes(site)) for site in explained.sites]
    assert found == [(True, False, ["unsupported"]), (True, False, ["gpu-memory"])]


def test_doctor_numbers_the_devices_as_a_program_does(small):
    need_a_device()
    listed = {each.subject: each.text for each in diagnose()}
    for number, device in enumerate(opencl_devices()):
        assert listed[f"opencl {number}"].startswith(device.name)
        chosen = {"ESHARP_DEVICE": "opencl", "ESHARP_DEVICES": str(number)}
        assert device.name in run_with(small, chosen | pretending(fail="Flush:-5")).errors
    assert not is_pocl() or "a CPU" in listed["opencl 0"]


def test_our_constants_are_those_of_khronos(tmp_path):
    if not Path("/usr/include/CL/cl.h").exists():
        pytest.skip("OpenCL's headers are not installed")
    (tmp_path / "check.c").write_text("""
        #define CL_TARGET_OPENCL_VERSION 300
        #include <CL/cl.h>
        #include "opencl.h"
        #define CHECK(name, value) _Static_assert(CL_##name == value, #name);
        EACH_OPENCL_CONSTANT(CHECK)
    """)
    command = [find_compiler().path, "-fsyntax-only", *INCLUDES, "-idirafter", "/usr/include"]
    subprocess.run([*command, tmp_path / "check.c"], check=True)
