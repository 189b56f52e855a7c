"""Bodies that are not declared pure, or that only a link brings into view, on the GPU."""

from dropin_support import Builder
from gpu_support import agree_on_gpu, archs, assert_promises_kept, gpu_environment
from support import ROOT

LIBRARY = """\
module library
  integer, allocatable, private :: table(:)
  integer :: shift(2000)
  interface
    elemental module integer function looked_up(n)
      integer, intent(in) :: n
    end function
  end interface
contains
  subroutine fill(value)
    integer :: value, i
    table = [(value * i, i = 1, 2000)]
    shift = table / 2
  end subroutine
end module
"""
BODIES = """\
submodule (library) bodies
contains
  module procedure looked_up
    looked_up = table(n) + shift(n)
  end procedure
end submodule
integer function last(a)
  use library
  integer :: a(2000)
  last = a(2000) + shift(7)
end
"""
MAIN = """\
use library
integer :: a(2000), b(2000)
a = [(2001 - i, i = 1, 2000)]
do k = 1, 2
  call fill(k)
  b = looked_up(a)
  shift = shift + b
  b = b + last(b) + last(a)
  print *, sum(b), b(1)
end do
end
"""


def test_undeclared_pure_procedures(tmp_path):
    program = ROOT / "tests" / "programs" / "inferred_purity.f90"
    assert_promises_kept(agree_on_gpu(program, tmp_path, always_parallel=True))


def test_lent_bodies_see_data_that_other_files_left_on_the_gpu(tmp_path):
    builder, files = Builder(tmp_path), ("library.f90", "main.f90", "bodies.f90")
    builder.write(library_f90=LIBRARY, bodies_f90=BODIES, main_f90=MAIN)
    options = "--always-parallel --target cuda" + "".join(f" --gpu-arch {x}" for x in archs())
    builder.ours(*files, ESHARP_OPTIONS=options)
    output, tiers = builder.run(**gpu_environment())
    assert output == builder.expected(*files)
    assert (tiers["main.f90:6"], tiers["main.f90:8"]) == ("cuda", "cuda")
