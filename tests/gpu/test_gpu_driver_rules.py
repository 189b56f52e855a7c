"""What NVIDIA's documents ask of a program, and what its caller may expect of it."""

import importlib.util
import re
import subprocess
from pathlib import Path

import pytest
from dropin_support import Builder
from gpu_support import build_for_gpu, gpu_environment, on_gpu, run_with
from stand_in_driver import calls, environment, library
from support import codes, gfortran_output

from esharp.toolchain.gpus import DEFAULT_ARCHS
from esharp.toolchain.nvrtc import compile_cuda

FAULTS = Path(__file__).with_name("faults")
FOR_CUDA = {"ESHARP_OPTIONS": "--target cuda --gpu-arch sm_90"}


@pytest.fixture(scope="module")
def products(tmp_path_factory):
    folder = tmp_path_factory.mktemp("products")
    built = build_for_gpu(FAULTS / "parentheses_fused.f90", folder, fp="fast")
    (kernels,) = folder.rglob("kernels.cu")
    return built, kernels.read_text()


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_machine_code_keeps_parentheses(products, arch, tmp_path):
    built, text = products
    (tmp_path / "cubin").write_bytes(compile_cuda(text, arch).cubin)
    folders = importlib.util.find_spec("nvidia.cu13").submodule_search_locations
    (nvdisasm,) = (path for each in folders for path in Path(each).glob("bin/nvdisasm"))
    listing = subprocess.check_output([nvdisasm, "-c", tmp_path / "cubin"], text=True)
    _, *pieces = re.split(r"(?m)^\.text\.(\w+):$", listing)
    code = dict(zip(pieces[::2], pieces[1::2], strict=True))
    kernels = [code[site.kernels[0].name] for site in built.sites if site.kernels]
    *real, single, double, unguarded = (set(re.findall(r"\b[FD](FMA|ADD)\b", x)) for x in kernels)
    assert (real, unguarded) == ([{"ADD"}] * 3, {"FMA"})
    assert "ADD" in single & double  # the terms within a complex product may fuse


def test_each_kernel_has_launch_bounds(products):
    ptx = compile_cuda(products[1] + "ES_PRODUCT_KERNEL(float)", "sm_90").ptx.decode()
    assert ptx.count(".entry") == ptx.count(".maxntid 256, 1, 1") == 7


@pytest.fixture(scope="module")
def anywhere(tmp_path_factory):
    folder = tmp_path_factory.mktemp("anywhere")
    text = (FAULTS / "older_driver.f90").read_text().replace("k = 1, 8", "k = 1, 3")
    return build_for_gpu(text.replace("300000", "3000"), folder, fp="fast", gpu_archs=DEFAULT_ARCHS)


@pytest.mark.parametrize("capability", [70, 75, 80, 86, 89, 90])
def test_a_default_build_runs_under_an_older_driver(anywhere, capability):
    run = on_gpu(anywhere, capability=capability, driver_version=12080)
    assert (run.output.strip(), run.errors, run.tiers) == ("T", "", {"cuda"})


@pytest.mark.parametrize(
    "settings",
    [{"capability": 100, "driver_version": 12080}, {"fail": "cuMemHostAlloc:2"}],
    ids=str,
)
def test_a_gpu_that_was_only_tried_keeps_no_context(anywhere, settings, tmp_path):
    run = run_with(anywhere, gpu_environment(devices=4, log=tmp_path / "log", **settings))
    assert run.status == 1 and len(run.errors.splitlines()) == 1
    held = [each for each in calls(tmp_path / "log") if "PrimaryCtx" in each[0]]
    steps = ("Retain", "Release")
    assert held == [(f"cuDevicePrimaryCtx{x}", str(gpu)) for gpu in range(4) for x in steps]


def test_a_launch_gets_the_memory_that_the_pool_holds(tmp_path):
    built = build_for_gpu(FAULTS / "launch_out_of_memory.f90", tmp_path)
    run = on_gpu(built, memory=8_100_000, launch_memory=90_000, log=tmp_path / "log")
    assert (run.output.split(), run.errors, run.tiers) == (["T", "T"], "", {"cuda"})
    names = [
        each[0] for each in calls(tmp_path / "log") if each[0][2:] in ("LaunchKernel", "MemFree")
    ]
    assert names[:3] == ["cuLaunchKernel", "cuLaunchKernel", "cuMemFree"]


def on_stand_in(builder):
    """What it prints on each stream, and the tiers that ran."""
    _, tiers = builder.run(**gpu_environment(devices=1))
    done = builder.start("./a.out", **gpu_environment(devices=1))
    return done.stdout.split(), done.stderr, set(tiers.values())


def test_ofast_keeps_the_gpu_and_traps_say_why_they_do_not(tmp_path):
    builder, source = Builder(tmp_path), FAULTS / "ofast_turns_gpu_off.f90"
    builder.ours("-Ofast", source, **FOR_CUDA)
    assert on_stand_in(builder) == (["T"], "", {"cuda"})
    text = source.read_text().replace("program p", "program p\nuse ieee_exceptions")
    builder.write(
        traps_f90=text.replace("b = ", "call ieee_set_halting_mode(ieee_invalid, .true.)\nb = ")
    )
    builder.ours("-Ofast", "traps.f90", **FOR_CUDA)
    _, errors, tiers = on_stand_in(builder)
    assert tiers == {"simd"} and errors.count("exceptions trap") == 1


def test_a_renamed_reader_of_flags(tmp_path):
    source = FAULTS / "renamed_ieee_flag.f90"
    run = on_gpu(build_for_gpu(source, tmp_path))
    assert run.output.split()[0] == gfortran_output(source).split()[0] == "T"
    assert codes(run.built.site("a * huge")) == ["gpu-rounding"]


RENAMING = """module renaming
  use ieee_exceptions, only: keep => ieee_get_status, getf => ieee_get_flag, ieee_overflow
  use ieee_exceptions, only: ieee_status_type
end module
"""
READER = """use renaming
real :: a(9000)
logical :: f
type(ieee_status_type) :: state
a = 3 + command_argument_count()
a = a * huge(1.0)
f = .true.
call READ
print *, f, a(1)
end
"""


@pytest.mark.parametrize(
    ("read", "flag"),
    [
        ("getf(ieee_overflow, f)", "-O2"),
        ("keep(state)", "-O2"),
        ("getf(ieee_overflow, f)", "-static-libgfortran"),
    ],
)
def test_a_reader_of_flags_that_another_file_renames(read, flag, tmp_path):
    builder = Builder(tmp_path)
    builder.write(renaming_f90=RENAMING, reader_f90=READER.replace("READ", read))
    builder.ours("-O2", flag, "renaming.f90", "reader.f90", **FOR_CUDA)
    output, errors, tiers = on_stand_in(builder)
    assert (output, tiers) == (["T", "Infinity"], {"simd"})
    assert errors.count("reads exception flags") == 1


def test_a_forked_child_and_an_exit_handler_find_their_data(tmp_path):
    source = FAULTS / "forks.f90"
    run = on_gpu(build_for_gpu(source, tmp_path), devices=1)
    assert (run.output, run.errors) == (gfortran_output(source), "")
    assert run.tier("a = 2 * a") == run.tier("seen = a + 100") == "cuda"


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    builder = Builder(tmp_path_factory.mktemp("caller"))
    builder.ours("-O2", "-fPIC", "-shared", FAULTS / "library.f90", "-o", "lib.so", **FOR_CUDA)
    folder = library().parent
    builder.theirs(FAULTS / "caller.c", f"-L{folder}", f"-l:{library().name}", "-ldl")
    return builder


def test_a_caller_keeps_its_context_and_may_fork_unload_and_exit(caller, tmp_path):
    done = caller.start("./a.out", "./lib.so", **gpu_environment(devices=2, log=tmp_path / "log"))
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [
        "first: 1 on GPU 1",
        "child: 2 on GPU -1",
        "parent: 2 on GPU 1",
        "opened again: 1 on GPU 1",
        "leaked: 0",
        "at exit: 2",
    ]
    assert [each[0] for each in calls(tmp_path / "log")].count("cuLaunchKernel") == 3


def test_a_fault_is_reported_before_the_caller_goes_on(caller):
    done = caller.start("./a.out", "./lib.so", "fault", **gpu_environment(devices=2))
    assert done.returncode == 2 and "library.f90:15: error: the GPU failed" in done.stderr


MOMENTS = {
    "before the main program": "__attribute__((constructor)) void f(void) { cuInit(0); }",
    "as the program exits": "void f(void) { cuInit(0); }",
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_the_stand_in_refuses_a_call_at_the_wrong_moment(moment, tmp_path):
    builder = Builder(tmp_path)
    main = "int main(void) { atexit(f); }\n"
    builder.write(main_c=f"#include <stdlib.h>\nint cuInit(unsigned);\n{MOMENTS[moment]}\n{main}")
    builder.theirs("main.c", f"-L{library().parent}", f"-l:{library().name}")
    done = builder.start("./a.out", **environment())
    assert done.returncode == 70 and f"cuInit is called {moment}" in done.stderr
