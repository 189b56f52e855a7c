"""Bindings reach other files through summaries, and a type in no summary is an unknown target."""

BASE = """\
module base
  implicit none
  private
  type, public :: spring
    integer, private :: k = 3
  contains
    procedure :: force => linear
    procedure, private :: add
    generic :: operator(+) => add
    procedure :: apply
  end type
contains
  elemental integer function linear(self, x)
    class(spring), intent(in) :: self
    integer, intent(in) :: x
    linear = self%k * x
  end function
  elemental integer function add(self, x)
    class(spring), intent(in) :: self
    integer, intent(in) :: x
    add = self%force(x) + 1
  end function
  subroutine apply(self, x)
    class(spring), intent(in) :: self
    integer, intent(inout) :: x(:)
    x = mod(self%force(x), 1000)
  end subroutine
end module
"""
STIFF = """\
module stiff_springs
  use base
  type, extends(spring) :: stiff
    integer :: extra = 7
  contains
    procedure :: force => squared
  end type
contains
  elemental integer function squared(self, x)
    class(stiff), intent(in) :: self
    integer, intent(in) :: x
    squared = self%spring%force(x) + self%extra * x * x
  end function
end module
"""
USER = """\
use stiff_springs
class(spring), allocatable :: s
integer :: x(100000), i
x = [(mod(i, 11), i = 1, size(x))]
allocate (stiff :: s)
x = s + x
call s%apply(x)
print *, sum(x)
end
"""


def test_a_site_has_kernels_for_the_types_that_its_file_can_see(builder):
    builder.write(base_f90=BASE, stiff_f90=STIFF, user_f90=USER)
    files = ("base.f90", "stiff.f90", "user.f90")
    for each in files:
        builder.ours("-c", each)
    builder.ours(*(each.replace(".f90", ".o") for each in files))
    output, tiers = builder.run()
    assert output == builder.expected(*files)
    assert (tiers["user.f90:6"], tiers["base.f90:26"]) == ("simd", "serial")
    assert builder.site("base.f90:26").cpu == "simd"
