module solver
  use fields
  implicit none
  type :: grid
    real, allocatable :: cells(:)
  end type
  real, private :: hidden(n) = 1
contains
  elemental real function twice(x)
    real, intent(in) :: x
    twice = 2 * x
  end function
  pure real function hidden_at(i)
    integer, intent(in) :: i
    hidden_at = hidden(i)
  end function
  subroutine relax(u, w)
    real, intent(inout) :: u(:)
    real, intent(in) :: w(:)
    u = u + w
    if (u(1) > 20) return
    u(2) = u(2) + 1
  end subroutine
  subroutine grow()
    field = field + 1
  end subroutine
  subroutine spin(v, rounds)
    real, intent(inout) :: v(n)
    integer :: rounds
10  v = v + 3
    rounds = rounds - 1
    if (rounds > 0) goto 10
    hidden = hidden + v
  end subroutine
  subroutine remake(g, a)
    type(grid), intent(inout) :: g
    real, allocatable, intent(inout) :: a(:)
    g%cells = g%cells + a
    deallocate(a)
    allocate(a(n))
    a = g%cells - table
  end subroutine
  subroutine by_hand(u)
    real, intent(inout) :: u(n)
    integer :: i
    do i = 2, n, 2
      u(i) = u(i - 1) + field(i)
    end do
  end subroutine
  subroutine beside(first, rest)
    real, intent(inout) :: first, rest(:)
    rest = rest + 1
    first = first + 1
    rest = rest + first
  end subroutine
  subroutine sized(counts)
    integer, intent(in) :: counts(:)
    real :: work(counts(1))
    work = 1
    print *, size(work), sum(work)
  end subroutine
  subroutine through(action, u)
    external :: action
    real, intent(inout) :: u(n)
    u = u + table
    call action(u)
    u = u - field
  end subroutine
end module
