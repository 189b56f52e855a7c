"""Objects link without esharp: by a C compiler, Meson, CMake and f2py, and by any linker."""

import os
import platform
import re
import shutil
import sys

import pytest
from dropin_support import Builder

ALWAYS = {"ESHARP_OPTIONS": "--target cpu --always-parallel"}
SQUARES = """\
subroutine squares(n, total)
  integer, intent(in) :: n
  real(8), intent(out) :: total
  real(8), allocatable :: a(:)
  a = [(mod(i, 101), i = 1, n)]
  total = sum(anint(exp(log(a * a + 1))) - 1)
end subroutine
"""
# Recursion keeps line 13 on the threads tier.
PRODUCT = """\
module products
contains
  pure recursive integer function halvings(k) result(n)
    integer, intent(in) :: k
    n = 0
    if (k > 1) n = 1 + halvings(k / 2)
  end function
  elemental real function depth(x)
    real, intent(in) :: x
    depth = halvings(int(x))
  end function
  real function multiplied() bind(c)
    real :: a(90, 90) = 8, b(90, 90); b = depth(a)
    a = matmul(b, b)
    multiplied = a(7, 9)
  end function
end module
"""
MAIN = """\
#include <stdio.h>
void squares_(const int *n, double *total);
float multiplied(void);
int main(void) {
  int n = 100000;
  double total;
  squares_(&n, &total);
  printf("%.0f %.0f\\n", total, multiplied());
}
"""
ANSWER = "334966885 810\n"
PLACES = ("squares.f90:6", "product.f90:13", "product.f90:14")
OBJECTS = ("squares.o", "product.o")
LIBRARIES = ("-lgfortran", "-lm")

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    builder = Builder(tmp_path_factory.mktemp("objects"))
    builder.write(squares_f90=SQUARES, product_f90=PRODUCT, main_c=MAIN)
    builder.ours("-O2", "-fPIC", "-c", "squares.f90", "product.f90", **ALWAYS)
    builder.succeed("ar", "rc", "libboth.a", *OBJECTS)
    return builder


@pytest.fixture
def tools(monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    if not all(map(shutil.which, ("cc", "meson", "ninja", "cmake"))):
        pytest.skip("needs a C compiler, Meson, Ninja and CMake")


def assert_parallel(builder, *command, answer=ANSWER, places=PLACES):
    output, threads = builder.threads(*command)
    assert output == answer
    assert [threads[each] for each in places] == [3] * len(places)


def copies_of(symbol, builder, file):
    return len(re.findall(rf" {symbol}\.\w+$", builder.succeed("nm", file), re.MULTILINE))


@needs_cc
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-no-pie",
        "-static",
        "-static-pie",
        "-flto -Wl,--gc-sections,--fatal-warnings",
        "-fuse-ld=gold -Wl,--gc-sections,--fatal-warnings",
        "-fuse-ld=lld -Wl,--gc-sections,--fatal-warnings",
    ],
)
@pytest.mark.parametrize("inputs", [OBJECTS, ("libboth.a",)], ids=["objects", "archive"])
def test_a_c_compiler_links_them_with_one_runtime(objects, inputs, flags):
    if "-static" in flags and platform.machine() == "x86_64":
        flags += " -lgfortran -lquadmath"  # gfortran's own objects need this too
    objects.write(empty_c="int main(void) {}")
    if objects.start("cc", "empty.c", *flags.split(), *LIBRARIES).returncode:
        pytest.skip(f"cc cannot link anything with {flags}")
    objects.succeed("cc", "main.c", *inputs, *flags.split(), *LIBRARIES)
    assert_parallel(objects, "./a.out")
    assert copies_of("es_map", objects, "a.out") == 1


@needs_cc
def test_shared_libraries_that_a_c_compiler_links_export_nothing_of_ours(objects):
    for name in ("squares", "product"):
        objects.succeed("cc", "-shared", "-Wl,-z,defs", f"{name}.o", *LIBRARIES, "-o", f"{name}.so")
    objects.succeed("cc", "main.c", "./squares.so", "./product.so")
    assert_parallel(objects, "./a.out")
    exported = objects.succeed("nm", "-D", "--defined-only", "squares.so").split()[2::3]
    assert [each for each in exported if not each.startswith("_")] == ["squares_"]


@needs_cc
def test_what_esharp_libs_prints_still_links(objects):
    flags = objects.succeed(objects.driver.with_name("esharp"), "libs").split()
    objects.succeed("cc", "main.c", *OBJECTS, "-lgfortran", *flags)
    assert_parallel(objects, "./a.out")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names an x86 CPU")
def test_objects_for_other_cpus_and_of_other_gfortrans_share_the_runtime(objects):
    other = {"ESHARP_FC": shutil.which("gfortran") or objects.real}
    objects.ours("-march=x86-64", "-fPIC", "-c", "product.f90", "-o", "other.o", **ALWAYS, **other)
    objects.ours("main.c", "squares.o", "other.o")
    assert_parallel(objects, "./a.out")
    assert copies_of("es_map", objects, "a.out") == 1


def test_a_c_program_keeps_its_malloc_and_is_only_warned_of_a_bad_setting(objects):
    objects.ours("main.c", *OBJECTS)
    assert not re.search(r" [tTwW] [mc]alloc$", objects.succeed("nm", "a.out"), re.MULTILINE)
    done = objects.start("./a.out", ESHARP_NUM_THREADS="many")
    assert (done.stdout, done.stderr.count("warning: ESHARP_NUM_THREADS")) == (ANSWER, 1)


def test_a_fortran_program_is_stopped_by_a_bad_setting(objects):
    objects.write(caller_f90="real(8) total\ncall squares(9, total)\nend\n")
    objects.ours("-flto", "caller.f90", "-L.", "-lboth")
    done = objects.start("./a.out", ESHARP_NUM_THREADS="many")
    assert done.returncode == 1 and done.stderr.startswith("esharp: ESHARP_NUM_THREADS must")


def test_a_gfortran_that_adds_a_library_to_every_link(builder):
    """As mpif90 does."""
    wrapper = {**builder.spy, "ADDED": "-lgfortran -lgcc_s"}
    builder.write(p_f90="real :: a(100000) = 1\na = a / 2\nprint '(f3.1)', a(9)\nend\n")
    esharp = builder.driver.with_name("esharp")
    builder.succeed(esharp, "compile", "p.f90", "--always-parallel", **wrapper)
    assert_parallel(builder, "./p", answer="0.5\n", places=["p.f90:2"])


def test_meson_with_a_c_main_program(builder, tools):
    project = (
        "project('p', 'c', 'fortran')\nexecutable('p', 'main.c', 'squares.f90', 'product.f90')"
    )
    builder.write(squares_f90=SQUARES, product_f90=PRODUCT, main_c=MAIN, meson_build=project)
    builder.succeed("meson", "setup", "out", FC=str(builder.driver))
    builder.succeed("ninja", "-C", "out", **ALWAYS)
    assert_parallel(builder, "out/p")


def test_cmake_with_a_c_main_program(builder, tools):
    lists = """\
        cmake_minimum_required(VERSION 3.20)
        project(p C Fortran)
        add_executable(p main.c squares.f90 product.f90)
        set_target_properties(p PROPERTIES LINKER_LANGUAGE C)
    """
    builder.write(squares_f90=SQUARES, product_f90=PRODUCT, main_c=MAIN, CMakeLists_txt=lists)
    builder.succeed("cmake", "-B", "out", FC=str(builder.driver))
    builder.succeed("cmake", "--build", "out", **ALWAYS)
    assert_parallel(builder, "out/p")


def test_f2py(builder, tools):
    builder.write(squares_f90=SQUARES)
    f2py = (sys.executable, "-m", "numpy.f2py", "-c", "--backend", "meson")
    builder.succeed(*f2py, "-m", "wrapped", "squares.f90", FC=str(builder.driver))
    command = (sys.executable, "-c", "import wrapped; print(wrapped.squares(100000))")
    assert_parallel(builder, *command, answer="334966885.0\n", places=PLACES[:1])


def test_cmake_with_interprocedural_optimisation(builder, tools):
    lists = """\
        cmake_minimum_required(VERSION 3.20)
        project(p Fortran)
        set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
        add_library(both STATIC squares.f90 relay.f90)
        add_executable(p caller.f90)
        target_link_libraries(p both)
    """
    # It has no site, so only the plug-in can tell the archiver what it defines.
    relay = (
        "subroutine relay(n)\nreal(8) total\ncall squares(n, total)\nprint '(i0)', int(total)\nend"
    )
    caller = "call relay(100000)\nend\n"
    builder.write(CMakeLists_txt=lists, squares_f90=SQUARES, relay_f90=relay, caller_f90=caller)
    compiler = f"-DCMAKE_Fortran_COMPILER={builder.driver}"
    builder.succeed("cmake", "-B", "out", compiler, "-DCMAKE_BUILD_TYPE=Release")
    builder.succeed("cmake", "--build", "out")
    assert b".gnu.lto_" in (builder.folder / "out/libboth.a").read_bytes()
    assert "T relay_" in builder.succeed(builder.driver.with_name("esharp-gcc-nm"), "out/libboth.a")
    assert_parallel(builder, "out/p", answer="334966885\n", places=PLACES[:1])
