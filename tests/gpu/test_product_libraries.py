"""`matmul` on a device calls cuBLAS or CLBlast, where it can."""

import ctypes.util
import functools
import os
import re
import subprocess
from pathlib import Path

import pytest
import stand_in_driver
from gpu_support import archs, gpu_environment, on_gpu, run_with
from opencl_support import is_pocl, on_opencl, quick_to_build
from support import assert_same, build, gfortran_output

from esharp.toolchain.gpus import local_gpus
from esharp.toolchain.runtime import DEVICE_SOURCES

OWN = Path(__file__).with_name("libraries")
ELEMENTS = {"S": "real(4)", "D": "real(8)", "C": "complex(4)", "Z": "complex(8)"}
# Transposes, m, n, k and the leading dimensions. A result of 130 columns has tiles of 128 and 2.
CALLS = [
    f"{transposes} 70 {columns} {rest}"
    for transposes, rest in (("NN", "40 70 40 70"), ("TN", "40 40 40 70"), ("NN", "39 70 40 75"))
    for columns in (128, 2)
]


def source_for(letter):
    text = (OWN / "products.f90").read_text()
    return text.replace("ELEMENT ::", f"{ELEMENTS[letter]} ::").replace(
        "ELEMENT,", f"{ELEMENTS[letter]},"
    )


@pytest.fixture(scope="module")
def built_for(tmp_path_factory):
    @functools.cache
    def built(letter):
        folder = tmp_path_factory.mktemp(letter)
        return build(source_for(letter), folder, target="cuda,opencl", gpu_archs=archs())

    return built


@pytest.fixture(scope="module")
def with_mock(tmp_path_factory):
    """Gives the variables for the stand-in, with our cuBLAS."""
    beside_pycuda = Path(os.environ.get("ESHARP_PYCUDA_PYTHON", "/")).parent.parent
    roots = (beside_pycuda, Path("/usr/local/cuda"))
    header = next((x for root in roots for x in root.glob("targets/*/include/cublas_v2.h")), None)
    if header is None:
        pytest.skip("NVIDIA's cublas_v2.h is not here; see scripts/pycuda-env")
    folder = tmp_path_factory.mktemp("cublas")
    flags = ["-shared", "-fPIC", "-O1", "-iquote", DEVICE_SOURCES, "-isystem", header.parent]
    files = [OWN / "mock_cublas.c", "-L", stand_in_driver.library().parent, "-l:libcuda.so.1"]
    out = folder / "libcublas.so.13"
    subprocess.run([stand_in_driver.c_compiler(), *flags, *files, "-o", out], check=True)

    def variables(**settings):
        given = gpu_environment(**{"devices": 1} | settings) | {"ESHARP_DEVICE_BLAS": ""}
        return given | {"LD_LIBRARY_PATH": f"{folder}:{given['LD_LIBRARY_PATH']}"}

    return variables


@pytest.mark.parametrize("letter", ELEMENTS)
def test_cublas_gets_the_right_arguments(built_for, with_mock, letter):
    built, expected = built_for(letter), gfortran_output(source_for(letter))
    run = run_with(built, with_mock())
    assert_same(run.output, expected)
    assert run.errors.splitlines() == [f"{letter} {each}" for each in CALLS]
    assert run.tier("c = matmul(a(m:1:-1, :), b)") == run.tier("c = matmul(a, b)") == "cuda"
    if local_gpus():  # with the real cuBLAS, if the machine has one
        assert_same(on_gpu(built).output, expected)


def test_two_devices_and_streaming_call_cublas_too(built_for, with_mock):
    built, expected = built_for("D"), gfortran_output(source_for("D"))
    two = run_with(built, with_mock(devices=2) | {"ESHARP_DEVICES": "all"})
    assert_same(two.output, expected)
    assert two.errors.splitlines() == [f"D {each}" for each in CALLS]  # and so the same bits
    streamed = run_with(built, with_mock() | {"ESHARP_DEVICE_MEMORY": "100K"})
    assert_same(streamed.output, expected)
    assert streamed.errors.count("D NN") > len(CALLS)


@pytest.mark.parametrize("setting", [{"MOCK_CUBLAS_FAILS": "1"}, {"ESHARP_DEVICE_BLAS": "off"}])
def test_our_own_kernel_does_without_cublas(built_for, with_mock, setting):
    run = run_with(built_for("D"), with_mock() | setting)
    assert_same(run.output, gfortran_output(source_for("D")))
    assert (run.errors, run.tier("c = matmul(a, b)")) == ("", "cuda")


@pytest.mark.parametrize("letter", ["C", "Z"])
def test_clblast_makes_the_products_on_opencl(built_for, letter):
    if not ctypes.util.find_library("clblast"):
        pytest.skip("CLBlast is not installed")
    variables = {"ESHARP_DEVICE_BLAS": "auto", "POCL_DEBUG": "general", **quick_to_build()}
    run = on_opencl(built_for(letter), **variables)
    assert_same(run.output, gfortran_output(source_for(letter)))
    assert run.tier("c = matmul(a, b)") == "opencl"
    if is_pocl():  # which says what it launches
        launched = re.findall(r"Preparing kernel (XgemmDirect|esharp_product)", run.errors)
        assert launched == ["XgemmDirect"] * len(CALLS) + ["esharp_product"] * 2
