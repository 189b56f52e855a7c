"""`--kernel NAME=FILE`: a kernel of the user's stands for a pure procedure."""

import shutil
import sys
from pathlib import Path

import pytest
from cli.command_line import User
from gpu_support import archs, gpu_environment, no_gpu_environment, on_gpu, run_with
from opencl_support import on_opencl, opencl_environment, pretending, quick_to_build
from support import ROOT, assert_same, build, gfortran_output

from esharp import EsharpError, Options, explain_program
from esharp.parse.kernel_files import read_kernel_files

EXAMPLE, OWN = ROOT / "examples/own_kernel", Path(__file__).with_name("user_kernels")
BOTH = {"target": "cuda,opencl", "gpu_archs": archs()}


def kernels(folder, stem, *names):
    return read_kernel_files(f"{x}={folder / stem}.{end}" for x in names for end in ("cu", "cl"))


def on_each_kind(built):
    yield "cuda", on_gpu(built)
    yield "opencl", on_opencl(built, 2, **quick_to_build())


def test_the_example_copies_nothing_to_the_host_between_its_three_kernels(tmp_path):
    source = EXAMPLE / "edges.f90"
    built = build(source, tmp_path, kernels=kernels(EXAMPLE, "blur", "blur"), **BOTH)
    for kind, run in on_each_kind(built):
        assert_same(run.output, gfortran_output(source))
        statements = ("picture = min(", "pure subroutine blur", "picture = picture + 0.5")
        assert [run.tier(each) for each in statements] == [kind] * 3
        assert run.to_host == 0
    assert_same(run_with(built, no_gpu_environment()).output, gfortran_output(source))


def test_each_kind_of_argument_reaches_the_kernel(tmp_path):
    source, names = OWN / "arguments.f90", ("scale_up", "doubled", "hit", "fill_inside", "TELL")
    built = build(source, tmp_path, kernels=kernels(OWN, "arguments", *names), **BOTH)
    for kind, run in on_each_kind(built):
        assert_same(run.output, gfortran_output(source))
        heads = [each.line for each in built.sites if each.kind == "procedure"]
        assert [run.profile[line]["ran_on"] for line in heads] == [kind] * len(names)
        assert run.errors == " 1 0 0\n"  # a strided section is left to the Fortran
    assert run_with(built, gpu_environment("auto")).errors == " 1 0 0\n"
    assert run_with(built, gpu_environment("cpu")).errors == " 0 0 0\n"


def test_two_files_share_no_names_and_a_kernel_runs_only_where_it_is_right(tmp_path):
    source, given = OWN / "apart.f90", ()
    for name, number, real in (("once", 1, "float"), ("thrice", 3, "double")):
        for end, words in (("cu", "__device__ __global__ /**/"), ("cl", "/**/ kernel global")):
            helper, kernel, space = words.split()
            (tmp_path / f"{name}.{end}").write_text(f"""
                #ifndef TIMES
                #define TIMES {number}
                #endif
                typedef {real} number;
                {helper} number scaled(number x) {{ return TIMES * x; }}
                #pragma esharp threads(1) block(1)
                {kernel} void {name}({space} const number *u, {space} number *v) {{
                  for (int i = 0; i < 9; i++) v[i] = 1, v[i] += scaled(u[i]);
                }}""")
        given += kernels(tmp_path, name, name)
    built, expected = build(source, tmp_path, kernels=given, **BOTH), gfortran_output(source)
    for kind, run in on_each_kind(built):
        assert_same(run.output, expected)
        assert [run.tier(f"subroutine {each}") for each in ("once", "thrice")] == [kind] * 2
    run = on_opencl(built, **quick_to_build(), **pretending(answers="DEVICE_DOUBLE_FP_CONFIG=0"))
    assert_same(run.output, expected)
    assert run.tier("subroutine once") == "opencl" and "no double precision" in run.errors


SMOOTH = """\
module m
contains
  {head}
    {declarations}
    v = u
  end subroutine
end module
"""
PLAIN = {
    "head": "pure subroutine smooth(n, u, v)",
    "declarations": "intent(in) n, u; intent(out) v; real u(n), v(n)",
}
RIGHT = "__global__ void smooth(int n, const float *u, float *v) {}"


@pytest.mark.parametrize(
    ("fortran", "kernel", "message"),
    [
        ({}, RIGHT.replace(", float *v", ""), r"k.cu:1: .* has 2 parameters, and needs 3"),
        ({}, "\n" + RIGHT.replace("float *v", "double *v"), r"k.cu:2: .*`double \*v` in place of"),
        ({}, RIGHT.replace("const ", ""), r"must take \(int n, const float \*u, float \*v\)"),
        ({}, RIGHT.replace("int n", "int *n"), r"`int \*n` in place of `int n`"),
        ({}, RIGHT.replace("smooth", "other"), r"does not define `__global__ void smooth"),
        ({}, RIGHT.replace("{}", "{\n v[0] = w; }"), r'k.cu:2: identifier "w" is undefined'),
        ({}, f"#include <math.h>\n{RIGHT}", r"k.cu:1: .* cannot include"),
        ({}, RIGHT.replace("{}", "{\nextern __shared__ int s[]; }"), r"k.cu:2: .* a fixed size"),
        ({}, f"#pragma esharp threads(u)\n{RIGHT}", r"k.cu:1: `u` cannot count threads"),
        ({}, f"#pragma esharp threads(n / n)\n{RIGHT}", r"`n / n` cannot count threads"),
        ({}, f"#pragma esharp block(64, 64)\n{RIGHT}", r"for 1 to 1024 threads"),
        ({}, f"#pragma esharp grid(n)\n{RIGHT}", r"expected `#pragma esharp threads"),
        ({}, RIGHT.replace("{}", "{\n#pragma esharp block(8)\n}"), r"k.cu:2: .* just before a"),
        (
            {"declarations": "intent(in) n, u; intent(out) v; real u(1), v(1)"},
            RIGHT,
            r"m.f90:3: .* the size of u is not known",
        ),
        ({"head": "pure subroutine other(n, u, v)"}, RIGHT, r"no procedure of that name"),
        (
            {"head": "subroutine smooth(n, u, v)", "declarations": "real u(n), v(n); print *"},
            RIGHT,
            r"m.f90:3: no kernel can stand for smooth: smooth is not pure",
        ),
        (
            {"declarations": "intent(in) n, u; intent(out) v; real u(n); allocatable v(:)"},
            RIGHT,
            r"m.f90:3: .* v is allocatable",
        ),
    ],
)
def test_a_kernel_that_does_not_suit_is_an_error(tmp_path, fortran, kernel, message):
    (tmp_path / "m.f90").write_text(SMOOTH.format(**PLAIN | fortran))
    (tmp_path / "k.cu").write_text(kernel)
    with pytest.raises(EsharpError, match=message):
        given = read_kernel_files([f"smooth={tmp_path / 'k.cu'}"])
        explain_program([tmp_path / "m.f90"], Options(gpu_archs=("sm_90",), kernels=given))


def test_verify_finds_a_kernel_that_differs_from_its_procedure(tmp_path):
    user = User(tmp_path)
    text = (EXAMPLE / "blur.cl").read_text()
    odd_start = b"\xef\xbb\xbf// \xe9\r\n"
    (tmp_path / "wrong one.cl").write_bytes(odd_start + text.replace("0.25f", "0.5f").encode())
    variables = opencl_environment() | quick_to_build() | {"ESHARP_DEVICE": ""}
    done = user.esharp(
        "verify", EXAMPLE / "edges.f90", "--kernel", "blur=wrong one.cl", **variables
    )
    assert done.returncode == 1 and "bright points" in done.stdout, done.stdout + done.stderr


def test_a_makefile_gives_it_in_the_options(tmp_path):
    user, driver = User(tmp_path), (sys.executable, "-m", "esharp.cli.dropin")
    module, main = (OWN / "arguments.f90").read_text().split("\nprogram ")
    user.write("procedures.f90", module)
    user.write("main.f90", f"program {main}")
    shutil.copy(OWN / "arguments.cl", tmp_path / "my kernels.cl")
    options = "--kernel 'tell=my kernels.cl'"
    done = user.start(*driver, "-O2", "procedures.f90", "main.f90", ESHARP_OPTIONS=options)
    assert done.returncode == 0, done.stderr
    run = user.start("./a.out", **opencl_environment(), **quick_to_build())
    assert (run.stdout, run.stderr) == (gfortran_output(OWN / "arguments.f90"), " 1 0 0\n")

    user.write("my kernels.cl", "kernel void tell(int n) {}")
    done = user.start(*driver, "-c", "procedures.f90", ESHARP_OPTIONS=options)
    assert done.returncode == 1 and "my kernels.cl:1: the kernel tell has 1" in done.stderr
    assert not (tmp_path / "procedures.o").exists()


def test_each_work_group_has_local_memory_of_its_own(tmp_path):
    """With so many groups, some run at once. PoCL let those share the arrays of a called kernel."""
    source = (EXAMPLE / "edges.f90").read_text().replace("n = 200, m = 150", "n = 2000, m = 1000")
    given = read_kernel_files([f"blur={EXAMPLE / 'blur.cl'}"])
    run = on_opencl(build(source, tmp_path, kernels=given, target="opencl"), **quick_to_build())
    assert_same(run.output, gfortran_output(source))
    assert run.tier("pure subroutine blur") == "opencl"
