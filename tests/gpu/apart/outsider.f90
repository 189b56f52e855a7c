! Always compiled by gfortran alone. It uses data directly, and calls back in with its own.
subroutine outsider(u)
  use solver
  real :: u(n)
  real, allocatable :: own(:)
  type(grid) :: g
  integer :: round
  do round = 1, 2
    own = u + field
    g%cells = own
    call remake(g, own)
    field(5) = own(9) + g%cells(3)
    call grow()
    u(7) = field(5) + field(6)
  end do
end subroutine
