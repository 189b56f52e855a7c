module fields
  implicit none
  integer, parameter :: n = 4096
  real, allocatable :: field(:)
  real :: table(n)
contains
  subroutine fill()
    integer :: i
    allocate(field(n))
    field = [(mod(i, 7), i = 1, n)]
    table = 2 * field
  end subroutine
  pure real function entry_at(i)
    integer, intent(in) :: i
    entry_at = table(i) + field(i)
  end function
end module
