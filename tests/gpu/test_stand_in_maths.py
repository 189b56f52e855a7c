"""CUDA's own maths library, run on the stand-in driver, against glibc."""

import ctypes
import math

import numpy as np
import pytest
from stand_in_support import Driver, ptx_of

COUNT = 1024
LIBM = ctypes.CDLL("libm.so.6")
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -2.5, np.inf, -np.inf, np.nan, 1e-40, 1e-310]

# The most ulps that CUDA's programming guide allows, in single and double precision.
ULPS = {
    **{"exp": (2, 1), "log": (1, 1), "log10": (2, 1), "pow": (4, 2), "sqrt": (0, 0)},
    **{"sin": (2, 2), "cos": (2, 2), "tan": (4, 2), "asin": (2, 2), "acos": (2, 2)},
    **{"atan": (2, 2), "atan2": (3, 2), "sinh": (3, 2), "cosh": (2, 1), "tanh": (2, 1)},
    **{"asinh": (3, 3), "acosh": (4, 3), "atanh": (3, 2), "erf": (2, 2), "erfc": (4, 5)},
    **{"erfcx": (4, 4), "tgamma": (5, 10), "lgamma": (6, 4), "hypot": (3, 2)},
    **dict.fromkeys(["j0", "j1", "y0", "y1"], (9, 7)),
    **dict.fromkeys(["fmod", "frexp", "scalbn", "nextafter"], (0, 0)),
    **dict.fromkeys(["round", "trunc", "floor", "ceil"], (0, 0)),
}
BINARY = ("pow", "atan2", "hypot", "fmod", "nextafter")
BESSEL_ERROR = (2.2e-6, 5e-12)  # absolute; the guide gives it for arguments from 8 on


def kernel_source(name, suffix, kind):
    call = f"{name}{suffix}(x[I], y[I])" if name in BINARY else f"{name}{suffix}(x[I])"
    if name == "scalbn":
        call = f"scalbn{suffix}(x[I], (int)I - 512)"
    if name == "frexp":
        call = f"frexp{suffix}(x[I], &e); y[I] = e"
    return f"KERNEL k_{name}({kind} *out, {kind} *x, {kind} *y) {{ int e; out[I] = {call}; }}\n"


class LongDouble(ctypes.c_longdouble):
    """ctypes leaves a subclass as it is, and does not round it to a Python float."""


def glibc(name, *columns):
    function = getattr(LIBM, f"{name}l")
    function.restype = LongDouble
    rows = zip(*(map(LongDouble, column.tolist()) for column in columns), strict=True)
    return np.frombuffer(b"".join(bytes(function(*row)) for row in rows), np.longdouble)


def expected_of(name, x, y):
    if name == "erfcx":
        wide = x.astype(np.longdouble)
        high = x.astype(np.float32).astype(np.longdouble)  # so that the square is exact
        return np.exp(high * high) * np.exp((wide - high) * (wide + high)) * glibc("erfc", x)
    if name == "scalbn":
        return np.ldexp(x, np.arange(COUNT) - 512)
    if name == "frexp":
        return np.frexp(x)[0]
    if name == "nextafter":
        return np.nextafter(x, y)
    return glibc(name, x, y) if name in BINARY else glibc(name, x)


def samples(seed, dtype):
    """Special values, small ones, middling ones, and ones of every size."""
    random, quarter = np.random.default_rng(seed), COUNT // 4
    decades = math.log10(np.finfo(dtype).max)
    sizes = 10 ** random.uniform(-decades, decades, quarter) * random.choice([-1, 1], quarter)
    special = random.choice(SPECIAL, quarter)
    values = [special, random.uniform(-1, 1, quarter), random.uniform(-30, 30, quarter), sizes]
    return random.permutation(np.concatenate(values)).astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "arch", "fmad"),
    [("f4", 90, "true"), ("f8", 90, "false"), ("f4", 70, "false"), ("f8", 70, "true")],
)
@np.errstate(all="ignore")
def test_libdevice_is_within_its_documented_error(tmp_path, dtype, arch, fmad):
    double = dtype == "f8"
    spelling = ("", "double") if double else ("f", "float")
    source = "".join(kernel_source(name, *spelling) for name in ULPS)
    ptx = ptx_of(source, f"--fmad={fmad}", arch=arch)
    driver = Driver(tmp_path).open()
    wrong = []
    for name, ulps in ULPS.items():
        x, y = samples(1, dtype), samples(2, dtype)
        if name == "erfcx":  # the reference overflows beyond this
            x = np.clip(x, -100, 100)
        if name == "lgamma":  # the guide's bound leaves out the zeros in this range
            x[(x > -23.001) & (x < -2.26)] *= -1
        exact = expected_of(name, x, y)
        actual = driver.run(driver.kernel(ptx, f"k_{name}"), 8, 128, np.zeros_like(x), x, y)
        expected = exact.astype(dtype)
        allowed = ulps[double] * np.abs(np.spacing(expected))
        if name in ("j0", "j1", "y0", "y1"):
            allowed = np.where(np.abs(x) < 8, allowed, BESSEL_ERROR[double])
        right = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        right |= np.abs(actual - expected) <= allowed
        if name == "frexp":
            right &= (y == np.frexp(x)[1]) | ~np.isfinite(x)
        wrong += [(name, x[at], y[at], actual[at], expected[at]) for at in np.where(~right)[0][:3]]
    assert not wrong, "\n".join(" ".join(map(str, row)) for row in wrong)
