"""Whole programs whose forks and OpenMP threads must not notice a site."""

import sys
from pathlib import Path

from dropin_support import Builder

WORK = """\
subroutine work(n, a) bind(c)
  use iso_c_binding
  integer(c_int), value :: n
  real(c_double) a(n)
  a = exp(sin(a)) + cos(a) * log(a + 3)
end
"""
POOL = """\
import ctypes, multiprocessing, os
lib = ctypes.CDLL("./libwork.so")
N = 3_000_000
def work(_):
    a = (ctypes.c_double * N)()
    lib.work(N, a)
    return a[5], len(os.listdir("/proc/self/task"))
first = work(0)
with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
    assert pool.map_async(work, range(2), 1).get(60) == [first, first]
print(first[1])
"""
UPDATE = """\
module sites
contains
  subroutine update(a)
    real(8) :: a(:)
    a = sin(a) + exp(-a) + cos(a)
  end
end
"""
OWN_THREADS = """\
program own_threads
  use omp_lib
  use sites
  integer, save :: mine = -1
  real(8), save :: room(2000000)
  !$omp threadprivate(mine, room)
  integer :: seen(0:3), k
  real(8), allocatable :: a(:)
  allocate(a(1000000), source=1d0)
  call omp_set_dynamic(.false.)
  !$omp parallel num_threads(4)
  mine = omp_get_thread_num()
  room(1) = mine
  !$omp end parallel
  do k = 1, 3
    call update(a)
    call execute_command_line("true")
  end do
  !$omp parallel num_threads(4)
  seen(omp_get_thread_num()) = mine + room(1)
  !$omp end parallel
  print *, seen
end
"""


def test_a_forked_pool_has_teams_of_its_own(tmp_path: Path) -> None:
    builder = Builder(tmp_path)
    builder.write(work_f90=WORK, pool_py=POOL)
    always = "--target cpu --always-parallel"
    builder.ours("-O2", "-fPIC", "-shared", "work.f90", "-o", "libwork.so", ESHARP_OPTIONS=always)
    assert builder.succeed(sys.executable, "pool.py", ESHARP_NUM_THREADS="3") == "3\n"


def test_threadprivate_values_outlive_a_site(tmp_path: Path) -> None:
    builder = Builder(tmp_path)
    builder.write(update_f90=UPDATE, main_f90=OWN_THREADS)
    builder.ours("-O2", "-fopenmp", "update.f90", "main.f90")
    output, tiers = builder.run(ESHARP_NUM_THREADS="2", OMP_STACKSIZE="20M")
    assert (output.split(), tiers["update.f90:5"]) == (["0", "2", "4", "6"], "simd")
