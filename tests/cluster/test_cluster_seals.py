"""A call of C leaves the data on the ranks only if it can reach none of it."""

import json

import pytest
from cluster_support import MPICH, esharp, run
from dropin_support import Builder

STEPS, ELEMENTS = 10, 200_000
MAIN = f"""\
module grid
  use iso_c_binding
  real(8), target, bind(c) :: u({ELEMENTS})
  interface
    subroutine tock(step) bind(c, name="Tock")
      import
      integer(c_int), value :: step
    end
  end interface
end
program main
  use grid
  real(8) :: t, loc(1) = 0
  integer(8) :: handle = 0
  u = 1
  FIRST
  do k = 1, {STEPS}
    u = u + 1
    call tick(t, handle)
    call tock(k + 1)
    loc(1) = loc(1) + t
  end do
  print *, loc, sum(u)
end
"""
SPREAD_LINE = 18
LAST = f"[{ELEMENTS - 1}]"
C_FILE = """\
#include <sys/time.h>
static double *kept, ticks;
void keep_(double *array) { kept = array; }
void Tock(int step) { ticks += step; }
void tick_(double *t, double **handle) { gettimeofday(&(struct timeval){0}, 0); %s; }
"""
WAYS_IN = {
    "a name": ("", f"extern double u[]; *t = u{LAST}++"),
    "a kept address": ("call keep(u)", f"*t = kept{LAST}++"),
    "a handle": ("handle = transfer(c_loc(u), handle)", f"*t = (*handle){LAST}++"),
}


def outcome(job, whole=False, first="", body="*t = ticks"):
    """Gives the bytes that came to rank 0, once the output is known to be gfortran's."""
    job.write(main_f90=MAIN.replace("FIRST", first), clock_c=C_FILE % body)
    job.theirs("-O2", "-c", "clock.c")
    if whole:
        words = "--distribute", "--always-parallel", "main.f90", "clock.o", "-o", "a.out"
        assert esharp("compile", *words, cwd=job.folder, env=MPICH.settings).returncode == 0
    else:
        options = "--distribute --always-parallel"
        job.ours("-O1", "main.f90", "clock.o", **MPICH.settings, ESHARP_OPTIONS=options)
    profile = job.folder / "profile.json"
    settings = {"ESHARP_POISON": "1", "ESHARP_PROFILE": str(profile)}
    output = run(job.folder / "a.out", MPICH, 2, env=settings).stdout
    assert output == job.expected("main.f90", "clock.o")
    sites = json.loads(profile.read_text())["sites"]
    assert {each["places"] for each in sites if each["line"] == SPREAD_LINE} == {2}
    return sum(each["bytes_to_host"] for each in sites)


@pytest.mark.parametrize("whole", [False, True])
def test_a_timer_fetches_nothing(tmp_path, whole):
    assert outcome(Builder(tmp_path), whole) <= 4 * ELEMENTS  # at the end, for exit handlers


@pytest.mark.parametrize("way", WAYS_IN)
def test_c_finds_an_array_that_it_can_reach(tmp_path, way):
    assert outcome(Builder(tmp_path), False, *WAYS_IN[way]) > 3 * STEPS * ELEMENTS
