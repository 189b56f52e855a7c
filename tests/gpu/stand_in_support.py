"""Compiles CUDA with NVRTC, and drives a private copy of the stand-in driver through ctypes."""

import ctypes
import functools
import os
import shutil
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p
from importlib.metadata import distribution
from pathlib import Path
from unittest import mock

import numpy as np
from stand_in_driver import environment, library

KERNEL = 'extern "C" __global__ void'
PRELUDE = f"#define KERNEL {KERNEL}\n#define I (blockIdx.x * blockDim.x + threadIdx.x)\n"


@functools.cache
def nvrtc():
    folder = Path(distribution("nvidia-cuda-nvrtc-cu12").locate_file("nvidia/cuda_nvrtc/lib"))
    ctypes.CDLL(str(next(folder.glob("libnvrtc-builtins.so.*"))), ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(str(folder / "libnvrtc.so.12"))


@functools.cache
def ptx_of(source, *options, arch=90):
    """The source may use KERNEL to start a kernel, and I for the thread's index in the grid."""
    program, size = c_void_p(), c_size_t()
    nvrtc().nvrtcCreateProgram(byref(program), (PRELUDE + source).encode(), b"k.cu", 0, None, None)
    words = [word.encode() for word in (f"-arch=compute_{arch}", *options)]
    failed = nvrtc().nvrtcCompileProgram(program, len(words), (c_char_p * len(words))(*words))
    getter = "nvrtcGetProgramLog" if failed else "nvrtcGetPTX"
    getattr(nvrtc(), f"{getter}Size")(program, byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc(), getter)(program, text)
    nvrtc().nvrtcDestroyProgram(byref(program))
    assert not failed, text.value.decode()
    return text.value


class CudaError(Exception):
    @property
    def code(self):
        return self.args[1]


class Driver:
    """A driver with state and settings of its own. `driver.cuInit(0)` raises CudaError."""

    def __init__(self, folder, visible=None, **settings):
        copy = folder / f"libcuda-{len(os.listdir(folder))}.so"
        self.raw = ctypes.CDLL(str(shutil.copy(library(), copy)))
        variables = environment(**settings)
        if visible is not None:
            variables["CUDA_VISIBLE_DEVICES"] = visible
        with mock.patch.dict(os.environ, variables, clear=True):
            self.cuGetErrorName(0, byref(c_char_p()))  # the first call reads the settings

    def __getattr__(self, name):
        def call(*arguments):
            if code := getattr(self.raw, name)(*arguments):
                raise CudaError(name, code)

        return call

    def get(self, kind, name, *arguments):
        """What a function gives through its first argument."""
        result = kind()
        getattr(self, name)(byref(result), *arguments)
        return result

    def open(self, device=0):
        self.cuInit(0)
        self.context = self.get(c_void_p, "cuDevicePrimaryCtxRetain", device)
        self.cuCtxSetCurrent(self.context)
        return self

    def allocate(self, size):
        return self.get(c_uint64, "cuMemAlloc_v2", c_size_t(size))

    def upload(self, array):
        address = self.allocate(array.nbytes)
        self.cuMemcpyHtoD_v2(address, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        return address

    def download(self, address, array):
        self.cuMemcpyDtoH_v2(c_void_p(array.ctypes.data), address, c_size_t(array.nbytes))
        return array

    def load(self, ptx):
        return self.get(c_void_p, "cuModuleLoadData", ptx)

    def kernel(self, ptx, name="k"):
        return self.get(c_void_p, "cuModuleGetFunction", self.load(ptx), name.encode())

    def launch(self, kernel, grid, block, *arguments, shared=0):
        grid, block = ((*np.atleast_1d(shape).tolist(), 1, 1)[:3] for shape in (grid, block))
        pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        self.cuLaunchKernel(kernel, *grid, *block, shared, None, pointers, None)

    def run(self, kernel, grid, block, *arguments, shared=0):
        """Copies the arrays in, launches, and copies them back. Gives the first."""
        given = [self.upload(each) if isinstance(each, np.ndarray) else each for each in arguments]
        self.launch(kernel, grid, block, *given, shared=shared)
        for address, array in zip(given, arguments, strict=True):
            if isinstance(array, np.ndarray):
                self.download(address, array)
                self.cuMemFree_v2(address)
        return arguments[0]
