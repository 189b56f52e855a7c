"""`esharp.cuda`, and the kernels and the description that it loads."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import stand_in_driver
from support import ROOT, SECONDS, agree, build, gfortran_output, translated

from esharp.emit_device.files import DeviceFiles
from esharp.toolchain.gpus import local_gpus

FOLDER = Path(__file__).parent / "pycuda_cases"
LIBRARY = FOLDER / "library.f90"
CASES = re.findall(r"^def (case_\w+)", (FOLDER / "cases.py").read_text(), re.MULTILINE)
PYTHON = os.environ.get("ESHARP_PYCUDA_PYTHON") or (
    sys.executable if importlib.util.find_spec("pycuda") else None
)
SMALL = """
module m
  {declarations}
contains
  elemental real(8) function f(i)
    integer, intent(in) :: i
    f = {value}
  end function
end module
use m
print *, f(2)
end
"""


@pytest.mark.skipif(not PYTHON, reason="needs PyCUDA: see ESHARP_PYCUDA_PYTHON in docs/testing.md")
def test_procedures_on_gpuarrays_give_gfortrans_results(tmp_path):
    """One build and one process serve all the cases."""
    archs = tuple({"sm_90", *(gpu.arch for gpu in local_gpus())})
    built = build(LIBRARY, tmp_path, target="cuda", fp="strict", gpu_archs=archs)
    (tmp_path / "printed").write_text(gfortran_output(LIBRARY))
    stand_in = stand_in_driver.environment(log=tmp_path / "log")
    runs = [(CASES, stand_in)]
    if local_gpus():
        runs = [
            ([c for c in CASES if c != "case_no_host_copy"], {}),
            (["case_no_host_copy"], stand_in),
        ]
    for cases, variables in runs:
        done = subprocess.run(
            [PYTHON, FOLDER / "cases.py", built.executable, tmp_path / "printed", *cases],
            env={**os.environ, **variables, "PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
            timeout=SECONDS,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        outcomes = json.loads(done.stdout)
        assert cases and list(outcomes) == cases
        assert not any(outcomes.values()), "\n".join(filter(None, outcomes.values()))


def described(source, **options):
    code = translated(source, target="cuda", **options).device
    return json.loads(code.procedures), code.kernels


def test_each_elemental_procedure_has_kernels_or_a_reason():
    description, kernels = described(LIBRARY)
    assert description["format"] == 1
    listed = {(each["module"], each["name"]): each for each in description["procedures"]}
    reasons = {
        name: each["reason"]["code"] for (_, name), each in listed.items() if "reason" in each
    }
    assert reasons == {"total": "pointer", "width": "character"}
    assert {(None, "twin"), ("shapes", "twin")} < listed.keys()
    symbols = [k["symbol"] for each in listed.values() for k in each.get("kernels", ())]
    assert symbols == re.findall(r"ES_KERNEL void (\w+_entry\d+)\(", kernels)
    absent = [each["absent"] for each in listed["library", "shifted"]["kernels"]]
    assert absent == [[], ["by"], ["times"], ["by", "times"]]
    outputs = [each["is_output"] for each in listed["library", "split"]["arguments"]]
    assert outputs == [False, True, True, True]
    specifics = [description["procedures"][n]["name"] for n in description["generics"]["half"]]
    assert specifics == ["half_real", "half_double", "half_integer"]


CONSTANTS = [
    ("real", "[0.1, 1e-3, 1. / 3, 2. ** 0.3, 1.1 ** (-7), exp(1.7), gamma(2.5), real(1d-1)]"),
    ("real(8)", "[real(8) :: 0.1, 7 / 2, -7 / 2, 2 ** (-1), acos(-1d0), log(3d0), huge(1.)]"),
    ("real(8)", "[(sqrt(i + 0.5d0) * tanh(0.1d0 * i), i = 9, 1, -2), sum([0.1d0, 0.2d0])]"),
    ("real(8)", "[t(2, :), t(:, 1), t(1, [2, 0]), maxval(t), sign(2d0, -t(1, 0)), transpose(t)]"),
    (
        "real(8)",
        "[spread(t(1, 0), 1, 2), merge(t, -t, t > 0.5), reshape(t, [3, 2], order=[2, 1])]",
    ),
    ("integer(2)", "[nint([2.5, -2.5, 0.49]), int(-1.9), modulo([7, -7], 3), mod([7, -7], 3)]"),
    ("integer", "[[7, -7] / 2, [2, -1] ** (-3), floor(-0.5), ieor([5], 3), p%a(2, 1), p%a]"),
    ("complex(8)", "[(1d0, 2d0) / (3, 0.7d0), exp((0d0, 1d0)), cmplx(1, 0.1, 8), conjg((1d0, 1))]"),
    ("logical", "[1 < 2.5, .not. .true., t(1, :) > 0.4 .neqv. .true.]"),
]


def test_initial_values_have_gfortrans_bits():
    numbers = range(len(CONSTANTS))
    lines = [
        "real(8), parameter :: t(2, 0:2) = reshape([(i / 7d0, i = 1, 6)], [2, 3])",
        "type pair; integer :: a(2, 2); end type",
        "type(pair), parameter :: p = pair(reshape([1, 2, 3, 4], [2, 2]))",
    ]
    for n, (kind, value) in enumerate(CONSTANTS):
        lines += [f"{kind}, parameter :: c{n}(*) = {value}", f"{kind} :: v{n}(size(c{n})) = c{n}"]
    value = " + &\n".join(
        f"merge(1, 0, v{n}(i))" if CONSTANTS[n][0] == "logical" else f"v{n}(i)" for n in numbers
    )
    prints = "\n".join(f"print '(*(z2.2))', transfer(v{n}, [0_1])" for n in numbers)
    source = SMALL.format(declarations="\n".join(lines), value=value)
    source = source.replace("print *, f(2)", prints)
    (function,) = described(source)[0]["procedures"]
    initial = [function["variables"][f"v{n}"]["initial"] for n in numbers]
    assert initial == gfortran_output(source).lower().split()


def test_a_large_array_with_one_initial_value_is_described_by_one_element():
    source = SMALL.format(declarations="integer :: big(10000000) = 7", value="big(i)")
    assert described(source)[0]["procedures"][0]["variables"]["big"]["initial"] == "07000000"


def test_of_many_optional_arguments_only_the_last_may_be_absent():
    source = SMALL.format(declarations="", value="i").replace("f(i)", "f(i, a, b, c, d)")
    source = source.replace(":: i", ":: i; real, intent(in), optional :: a, b, c, d")
    kernels = described(source)[0]["procedures"][0]["kernels"]
    assert ["".join(each["absent"]) for each in kernels] == ["", "d", "cd", "bcd", "abcd"]


def test_a_constant_that_only_gfortran_can_work_out_is_a_reason():
    declaration = "real, parameter :: c(2) = bessel_j0([1., 2.])"
    description, kernels = described(SMALL.format(declarations=declaration, value="c(i)"))
    assert "bessel_j0" in description["procedures"][0]["reason"]["message"]
    assert "ES_KERNEL" not in kernels


def test_a_fault_in_an_entry_does_not_fail_the_compile(tmp_path, monkeypatch):
    source, printed = SMALL.format(declarations="", value="i"), DeviceFiles.kernels_text

    def spoiled(self):
        sites, start, entries = printed(self).partition("namespace procedures")
        return sites + start + entries.replace("es_turns_along", "no_such_function")

    monkeypatch.setattr(DeviceFiles, "kernels_text", spoiled)
    built = agree(source, tmp_path, target="cuda", gpu_archs=("sm_90",), threads=[1]).built
    assert "no_such_function" in built.generated("kernels.cu").read_text()
    monkeypatch.delenv("ESHARP_DEBUG", raising=False)
    monkeypatch.setattr("esharp.residency.procedures.entry_of", None)
    assert described(source)[0]["procedures"][0]["reason"]["code"] == "internal"


def test_the_pycuda_extra_is_off_the_compile_path_and_names_itself():
    script = """
import sys, esharp, esharp.pipeline, esharp.cli.main
assert "esharp.cuda" not in sys.modules and "pycuda" not in sys.modules
sys.modules["pycuda"] = None
try:
    import esharp.cuda
except ImportError as error:
    print(error)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert "pip install '.[pycuda]'" in done.stdout
