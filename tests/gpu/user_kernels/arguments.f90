! Each way in which a kernel of the user's gets an argument. Every kernel here stores what its
! procedure does, but `tell` says who ran.
module procedures
  implicit none
  type particle
    real(8) :: x
    integer :: hits
  end type
contains
  pure subroutine scale_up(n, by, shift, a, total)
    integer(2), intent(in) :: n
    real(8), value :: by
    complex, intent(in) :: shift
    real(8), intent(inout) :: a(n)
    integer(8), intent(out) :: total
    a = by * a + real(shift) - aimag(shift)
    total = n
  end subroutine

  pure function doubled(v) result(w)
    real, intent(in) :: v(:)
    real :: w(size(v))
    w = 2 * v
  end function

  subroutine hit(p, wanted)
    type(particle), intent(inout) :: p(:)
    logical(1), intent(in) :: wanted(size(p))
    where (wanted) p%hits = p%hits + 1
  end subroutine

  pure subroutine fill_inside(grid)
    integer, intent(out) :: grid(0:9, 0:6)
    grid(1:8, 1:5) = 7
  end subroutine

  pure integer function tell(v)
    real, intent(in) :: v(:)
    tell = 0 * size(v)
  end function
end module

program arguments
  use procedures
  implicit none
  real(8) :: a(1000)
  real, allocatable :: v(:), none(:)
  type(particle) :: p(500)
  integer :: grid(0:9, 0:6), i, told(3)
  integer(8) :: total

  a = [(i, i = 1, 1000)]
  a = a + 1
  call scale_up(600_2, 2d0, (3.0, 1.0), a(101), total)
  print *, sum(a), a(100), a(101), a(700), a(701), total
  v = real(a)
  v = 1 + doubled(v)
  print *, sum(dble(v)), sum(dble(doubled(v(::2))))
  allocate(none(0))
  print *, size(doubled(none))
  p = particle(1.5d0, 2)
  call hit(p, logical(a(:500) > 300, 1))
  print *, sum(p%hits), sum(p%x)
  grid = 1
  call fill_inside(grid)
  print *, sum(grid)
  do i = 1, 3
    told(i) = tell(v(::i))
  end do
  write (0, "(3i2)") told
end program
