"""Runs under a Python that has PyCUDA: `cases.py EXECUTABLE PRINTED CASE...`.

PRINTED holds gfortran's output for library.f90. Prints JSON: each case's traceback, or null.
"""

import json
import os
import re
import shutil
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda.gpuarray import GPUArray, empty, to_gpu

import esharp.cuda
from esharp import EsharpError

EXECUTABLE = Path(sys.argv[1])
PRINTED = dict(line.split() for line in Path(sys.argv[2]).read_text().splitlines())
program = esharp.cuda.load(EXECUTABLE)


def printed(name, dtype="f8"):
    return np.frombuffer(bytes.fromhex(PRINTED[name]), dtype).copy()


X, Y, COUNTS, AXPY = printed("x"), printed("y"), printed("counts", "i4"), printed("axpy")
x, y, counts = map(to_gpu, (X, Y, COUNTS))


def same(array, expected):
    assert isinstance(array, GPUArray)
    np.testing.assert_array_equal(array.get(), expected, strict=True)


@contextmanager
def refused(kind, pattern):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), error
    else:
        raise AssertionError(f"no {kind.__name__}: {pattern}")


def case_names_and_keywords():
    same(program.axpy(0.3, x, y), AXPY)
    same(program["AxPy"](np.float64(0.3), Y=y, x=x), AXPY)
    same(esharp.cuda.load(f"{EXECUTABLE}.esharp")["library.axpy"](0.3, x, y), AXPY)
    same(program["shapes.twin"](counts), COUNTS + 1)
    same(program[".twin"](counts), COUNTS + 2)
    assert "AXPY" in program and "axpy" in dir(program) and "show" not in program
    with refused(KeyError, "shapes.twin"):
        program["twin"]
    with refused(AttributeError, "no elemental procedure apxy. It has axpy, deep"):
        program.apxy()


def case_out_and_streams():
    out, stream = empty(300, "f8"), cuda.Stream()
    assert program.axpy(0.3, x, y, out=out, stream=stream) is out
    stream.synchronize()
    same(out, AXPY)
    points = np.array([(1, 2), (3, 4)], program.swapped.result_dtype)
    array = to_gpu(points)
    assert program.swapped(array, out=array).get().tolist() == [(2, 1), (4, 3)]


def case_scalars():
    same(program.axpy(to_gpu(np.array(0.3)), x, y), AXPY)
    same(program.axpy(0.3, X[4], Y[4]), np.array(AXPY[4]))
    same(program.axpy(2, 3, np.float32(1), out=empty(4, "f8")), np.full(4, 7.0))
    assert program.swapped((1, 2)).get().tolist() == (2, 1)
    results = [program.axpy(n, 2, 1) for n in range(1100)]  # more than are kept on the device
    assert [float(each.get()) for each in results] == list(range(1, 2200, 2))


def case_subroutine():
    whole, is_odd, out = empty(300, "i8"), empty(300, bool), to_gpu(Y)
    assert program.split(x, whole, is_odd, out=out) is None
    same(whole, printed("whole", "i8"))
    same(is_odd, printed("is_odd", "i4") != 0)
    same(out, printed("split"))


def case_kinds():
    flags, z = program.is_large(x), to_gpu(printed("z", "c8"))
    same(flags, X > 3)
    shorts = to_gpu(COUNTS.astype("i2"))
    same(program.mixed(3, shorts, z, flags), printed("mixed", "c8"))
    same(shorts, COUNTS.astype("i2"))
    same(program.mixed(1, 1, 1 + 2j, True), np.array(2 + 4j, "c8"))


def case_derived_types():
    dtype = program.kick.dtypes["b"]
    bodies = to_gpu(printed("bodies", dtype))
    program.kick(bodies, 0.25)
    same(bodies, printed("kicked", dtype))
    first = bodies.get()[0]
    assert (first["label"], first["grid"][0, 1], first["at"]["x"]) == (b"abc", 2, 1.5)


def case_ranks_and_orders():
    for shape in ((20, 15), (5, 6, 10), (1, 300, 1)):
        for orders in ("CC", "FF", "CF", "FC"):
            pairs = zip((X, Y), orders, strict=True)
            arrays = [to_gpu(each.reshape(shape).copy(order)) for each, order in pairs]
            result = program.axpy(0.3, *arrays)
            same(result, AXPY.reshape(shape))
            assert result.flags.c_contiguous == arrays[0].flags.c_contiguous


def case_views():
    for shape, cut in (
        (300, np.s_[::-1]),
        (300, np.s_[5:200:3]),
        ((20, 15), np.s_[:, 3]),
        ((5, 6, 10), np.s_[1:4, ::-2, 2:9]),
    ):
        left, right, wanted = x.reshape(shape)[cut], y.reshape(shape)[cut], AXPY.reshape(shape)
        same(program.axpy(0.3, left, right), wanted[cut])
        out, expected = to_gpu(np.zeros(shape)), np.zeros(shape)
        program.axpy(0.3, left, right, out=out[cut])
        expected[cut] = wanted[cut]
        same(out, expected)
    bodies = to_gpu(printed("bodies", program.kick.dtypes["b"]))
    start = int(bodies.gpudata) + bodies.dtype.fields["mass"][1]
    masses = GPUArray(300, "f8", base=bodies, gpudata=start, strides=bodies.strides)
    same(program.axpy(0.3, masses, y), AXPY)


def case_empty_arrays():
    nothing = empty((3, 0), "f8")
    assert program.axpy(0.3, nothing, nothing).shape == (3, 0)
    assert program.axpy(0.3, nothing, 1, out=nothing) is nothing


def case_optional_arguments():
    same(program.shifted(x), X)
    same(program.shifted(x, y), printed("shifted_by"))
    same(program.shifted(x, times=3), printed("shifted_times"))
    same(program.shifted(x, None, 3), printed("shifted_times"))
    same(program.shifted(x, y, counts), printed("shifted_both"))


def case_generic_names():
    same(program.half(counts), printed("half", "i4"))
    same(program.half(x), X / 2)
    for given, dtype in ((5, "i4"), (5.0, "f8"), (np.float32(5), "f4")):
        same(program.half(given), np.array(2.5).astype(dtype))
    with refused(TypeError, "half_real: x must have dtype float32, not int16"):
        program.half(empty(3, "i2"))


def case_named_constants():
    same(program.looked_up(counts), printed("looked_up"))


def case_module_variables():
    tuned, curve = program.tuned, np.array([1, 4, 9, 16], "f4")
    assert tuned.variables["gain"] == np.float32(2.1) and tuned.variables["offset"] is None
    for given in (curve, to_gpu(curve)):
        same(tuned(counts, offset=0.7, curve=esharp.cuda.Bounded(given, 0)), printed("tuned", "f4"))
    weights = np.array([[1, 3, 5], [2, 4, 6]], "f4")
    others = {"offset": 0.7, "GAIN": -1, "origin": (0, 8), "is_on": False, "curve": curve}
    for given in (weights, to_gpu(np.asfortranarray(weights))):
        same(tuned(counts, weights=given, **others), printed("retuned", "f4"))
    with refused(TypeError, "module variable offset"):
        tuned(counts, curve=curve)
    with refused(ValueError, r"weights must have shape \(2, 3\)"):
        tuned(counts, weights=weights.T, **others)
    with refused(ValueError, "Fortran order"):
        tuned(counts, weights=to_gpu(weights), **others)


def case_large_locals():
    same(program.deep(counts[:40], depth=5), printed("deep", "i4"))


def case_overlap():
    both = to_gpu(np.stack([X, Y], axis=1))
    program.axpy(0.3, both[:, 0], y, out=both[:, 1])
    same(both, np.stack([X, AXPY], axis=1))
    for out, source in ((x[1:], x[:-1]), (x[::-1], x), (x, x[7])):
        with refused(ValueError, "out is changed, so it must not overlap x"):
            program.axpy(0.3, source, 1, out=out)
    with refused(ValueError, "must not overlap x"):
        program.split(x, empty(300, "i8"), empty(300, bool), x)
    with refused(ValueError, "its elements must not overlap"):
        program.axpy(0.3, x, y, out=GPUArray(300, "f8", gpudata=both.gpudata, strides=(0,)))
    table = empty(300, "f4")
    with refused(ValueError, "must not overlap curve"):
        program.tuned(counts, offset=0, curve=table, out=table)
    same(x, X)


def case_bad_arguments():
    axpy, askew = program.axpy, GPUArray(9, "f8", gpudata=int(x.gpudata) + 4)
    for kind, pattern, call in (
        (TypeError, "x must have dtype float64, not int32", lambda: axpy(1, counts, y)),
        (TypeError, "x is a host array", lambda: axpy(1, X, y)),
        (TypeError, "x is a list", lambda: axpy(1, [1.0], y)),
        (TypeError, "a must have dtype float64", lambda: axpy("1", x, y)),
        (TypeError, "needs the argument y", lambda: axpy(1, x)),
        (TypeError, "takes 3 arguments, but 4", lambda: axpy(1, x, y, y)),
        (TypeError, "two values for a", lambda: axpy(1, x, y, A=2)),
        (TypeError, "has no b. It takes a, x, y, out, stream", lambda: axpy(1, x, y, b=2)),
        (TypeError, "out is changed, so it must be a GPUArray", lambda: axpy(1, x, y, out=X)),
        (TypeError, "must be a pycuda.driver.Stream", lambda: axpy(1, x, y, stream=3)),
        (TypeError, "i must have dtype int32, not float64", lambda: program.looked_up(1.5)),
        (ValueError, "out of the range of int8", lambda: program.mixed(300, 1, 0, True)),
        (ValueError, "out of the range of int32", lambda: program.looked_up(10**30)),
        (ValueError, r"x has \(300,\), y has \(9,\)", lambda: axpy(1, x, y[:9])),
        (ValueError, r"out has \(\)", lambda: axpy(1, x, y, out=empty((), "f8"))),
        (ValueError, "not aligned to 8", lambda: axpy(1, askew, 1)),
        (EsharpError, "width cannot run on a GPU: text is a string", lambda: program.width(x)),
    ):
        with refused(kind, pattern):
            call()


def case_bad_programs():
    folder = shutil.copytree(f"{EXECUTABLE}.esharp", EXECUTABLE.with_name("copy.esharp"))
    for each in folder.glob("kernels.sm_*"):
        each.unlink()
    with refused(EsharpError, "cannot load the kernels .* --gpu-arch sm_"):
        esharp.cuda.load(folder).axpy(1, x, y)
    for text, pattern in (
        ('{"format": 2}', "has format 2, .* reads format 1"),
        ("{", "cannot read"),
    ):
        (folder / "procedures.json").write_text(text)
        with refused(EsharpError, pattern):
            esharp.cuda.load(folder)
    with refused(EsharpError, "--target cuda"):
        esharp.cuda.load(folder / "missing")
    cuda.Context.pop()
    try:
        with refused(EsharpError, "no CUDA context"):
            program.axpy(1, x, y)
    finally:
        pycuda.autoinit.context.push()


def calls_of(action):
    """What the stand-in logs of launches and copies."""
    log = Path(os.environ["STAND_IN_LOG"])
    before = len(log.read_text().splitlines())
    action()
    calls = [line.split() for line in log.read_text().splitlines()[before:]]
    return [each[:2] for each in calls if each[0].startswith(("cuMemcpy", "cuLaunch"))]


def case_no_host_copy():
    def steps():
        program.axpy(x, program.axpy(x, x, y), y)
        for _ in range(2):
            program.axpy(0.123, x.reshape(20, 15), y.reshape(20, 15))

    calls = calls_of(steps)
    assert [each for each in calls if each[0] != "cuLaunchKernel"] == [["cuMemcpyHtoDAsync", "8"]]
    assert len(calls) == 5, calls
    assert calls_of(x.get) == [["cuMemcpyDtoH", "2400"]]


def outcome(case):
    try:
        return case()
    except Exception:
        return traceback.format_exc()


if __name__ == "__main__":
    print(json.dumps({name: outcome(globals()[name]) for name in sys.argv[3:]}))
