"""Libraries are opened and closed as gfortran's are, and share one team and one profile."""

import json

import pytest
from dropin_support import Builder
from gpu_support import archs, gpu_environment

PLUG = """\
subroutine work(n, a) bind(c)
  integer, value :: n
  real(8) :: a(n)
  a = sin(a) + VERSION
end subroutine
"""
# Its arguments are steps: oN opens library N, rN runs it, cN closes it, bN builds N anew as the
# third library, and t counts the threads.
HOST = """\
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **steps) {
  void *opened[3];
  while (*++steps) {
    int n = (*steps)[1] - '0', threads = -2;
    char name[20];
    sprintf(name, "./plug%d.so", n);
    double *a = calloc(100000, sizeof *a);
    if (**steps == 'o') opened[n] = dlopen(name, RTLD_NOW | SCOPE);
    if (**steps == 'c') dlclose(opened[n]);
    if (**steps == 'b') rename("plug3.so", name);
    if (**steps == 'r') {
      ((void (*)(int, double *))dlsym(opened[n], "work"))(100000, a);
      printf("%g ", a[99999]);
    }
    if (**steps == 't') {
      for (DIR *tasks = opendir("/proc/self/task"); readdir(tasks);) threads++;
      printf("%d threads ", threads);
    }
  }
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    builder = Builder(tmp_path_factory.mktemp("plugs"))
    builder.write(host_c=HOST)
    for n in (1, 2, 3):
        builder.write(**{f"plug{n}_F90": PLUG})
        builder.ours("-O2", "-fPIC", "-shared", f"-DVERSION={n}", f"plug{n}.F90", "-o", f"{n}.so")
    for scope in ("LOCAL", "GLOBAL"):
        builder.theirs("host.c", f"-DSCOPE=RTLD_{scope}", "-ldl", "-o", scope)
    return builder


@pytest.fixture
def plugs(built):
    for n in (1, 2, 3):
        (built.folder / f"plug{n}.so").unlink(missing_ok=True)
        (built.folder / f"plug{n}.so").hardlink_to(built.folder / f"{n}.so")
    return built


@pytest.mark.parametrize("scope", ["LOCAL", "GLOBAL"])
@pytest.mark.parametrize(
    ("steps", "answers"),
    [
        ("o1 r1 c1 b1 o1 r1 c1", [1, 3]),
        ("o1 o2 r1 r2 c1 r2 b1 o1 r1 r2", [1, 2, 2, 3, 2]),
        ("o1 o2 r1 r2 c2 r1 b2 o2 r2 c1 r2 c2", [1, 2, 1, 3, 3]),
    ],
)
def test_a_rebuilt_library_runs_its_new_code_and_the_profile_keeps_the_old(
    plugs, scope, steps, answers
):
    output, threads = plugs.threads(f"./{scope}", *steps.split())
    assert output.split() == list(map(str, answers))
    assert threads == {f"plug{n}.F90:4": 3 for n in answers}
    sites = json.loads((plugs.folder / "profile.json").read_text())["sites"]
    assert sum(each["calls"] for each in sites) == len(answers)


def test_libraries_share_their_workers(plugs):
    output, _ = plugs.threads("./LOCAL", "o1", "o2", "r1", "r2", "t")
    assert output in ("1 2 3 threads ", "1 2 1 threads ")  # an idle team ends by itself


def test_the_table_is_printed_once_for_all(plugs):
    done = plugs.start("./LOCAL", "o1", "o2", "r1", "c1", "r2", ESHARP_PROFILE="1")
    assert done.stderr.count("esharp profile") == 1
    assert "plug1.F90:4  simd" in done.stderr and "plug2.F90:4  simd" in done.stderr


def test_libraries_for_the_gpu_that_a_c_compiler_links_are_reloaded_too(plugs):
    options = "--target cuda" + "".join(f" --gpu-arch {each}" for each in archs())
    for n in (1, 3):
        plugs.ours("-O2", "-fPIC", "-c", f"-DVERSION={n}", f"plug{n}.F90", ESHARP_OPTIONS=options)
        (plugs.folder / f"plug{n}.so").unlink()
        plugs.succeed("cc", "-shared", f"plug{n}.o", "-lgfortran", "-lm", "-o", f"plug{n}.so")
    steps = ("o1", "r1", "c1", "b1", "o1", "r1", "c1")
    output, _ = plugs.threads("./LOCAL", *steps, **gpu_environment())
    sites = json.loads((plugs.folder / "profile.json").read_text())["sites"]
    assert (output, [each["ran_on"] for each in sites]) == ("1 3 ", ["cuda", "cuda"])
