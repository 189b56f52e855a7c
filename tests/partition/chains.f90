! Loops that wait in the queue, and each way in which the host may come to need their work.
! A line that ends in "chained" must be a site that may wait.
module steps
  implicit none
  integer, parameter :: nx = 37, ny = 41, shift(3) = [1, -2, 0]
  type field
    integer, allocatable :: u(:, :)
    integer :: level = 2
  end type field
  integer :: kept(nx, ny)

contains

  subroutine smooth(a, b, weight)
    integer, intent(inout) :: a(:, :)
    integer, intent(in) :: b(:, :), weight
    a(2:nx-1, :) = mod(b(1:nx-2, :) + weight * b(3:nx, :), 1009)            ! chained
    if (weight == 3) return
    a(:, 2:ny-1) = mod(a(:, 1:ny-2) + a(:, 3:ny) + weight, 1013)            ! chained
  end subroutine smooth

  ! The caller passes an element of `a` for `x`.
  subroutine sees_its_own_store(a, b, x)
    integer :: a(nx, ny), b(nx, ny), x
    a = cshift(b, 1, 2) + 1                                                 ! chained
    if (mod(x, 2) == 0) b(1, :) = 5
    b(:, 2:) = a(:, :ny-1) + x                                              ! chained
  end subroutine sees_its_own_store

  subroutine has_own_array(a)
    integer, intent(inout) :: a(nx, ny)
    integer :: own(nx, ny)
    own = cshift(a, -1, 2)                                                  ! chained
    a = mod(own + cshift(own, 2, 2), 1019)                                  ! chained
  end subroutine has_own_array

  subroutine calls_out(a, other)
    integer, intent(inout) :: a(nx, ny)
    interface
      subroutine other(a)
        integer, intent(inout) :: a(37, 41)
      end subroutine other
    end interface
    kept = cshift(a, 1, 2)                                                  ! chained
    a = cshift(kept, 1, 1) + 1                                              ! chained
    call other(a)
  end subroutine calls_out

  ! It has no chain of its own, and so takes `smooth` to be done when that returns.
  subroutine knows_of_no_queue(a)
    integer, intent(inout) :: a(nx, ny)
    block
      call smooth(kept, a, 2)
      a(3, 3) = kept(5, 5)
    end block
  end subroutine knows_of_no_queue

  subroutine in_a_structure(f)
    type(field), intent(inout) :: f
    f%u(:, 2:) = mod(f%u(:, :ny-1) + f%level, 997)                          ! chained
    f%level = f%level + 1
  end subroutine in_a_structure

  integer function of_a_chain(a)
    integer, intent(inout) :: a(nx, ny)
    kept = eoshift(a, 1, dim=2)                                             ! chained
    a = mod(a + cshift(kept, 1, 2), 991)                                    ! chained
    of_a_chain = 1
  end function of_a_chain

  ! These two are called while loops wait.
  integer function with_own_chain(k)
    integer, intent(in) :: k
    integer :: own(nx, ny), other(nx, ny)
    other = k
    own = eoshift(other, 1, dim=2)                                          ! chained
    other = own + cshift(own, 2, 2)                                         ! chained
    with_own_chain = other(1, ny)
  end function with_own_chain

  integer function lends_own_arrays(k)
    integer, intent(in) :: k
    integer :: own(nx, ny), other(nx, ny)
    block
      own = 0
      other = k
      call smooth(own, other, 2)
      lends_own_arrays = own(5, 5)
    end block
  end function lends_own_arrays

  subroutine sized_by_an_element(a)
    integer :: rows
    common /sizes/ rows
    integer :: a(rows, ny)
    a(:, 2:) = a(:, :ny-1) + with_own_chain(rows)
    a(:, 2:) = a(:, :ny-1) + 1                                              ! chained
  end subroutine sized_by_an_element

  subroutine calls_functions(a, step)
    integer :: a(nx, ny), step, k, sizes(nx, ny)
    common /sizes/ sizes
    kept = cshift(a, 1, 2)                                                  ! chained
    k = with_own_chain(step)
    a = cshift(kept, 1, 2) + k                                              ! chained
    k = lends_own_arrays(step)
    kept = cshift(a, 1, 2) + k                                              ! chained
    sizes = 20 + mod(cshift(kept, 1, 2), 7)                                 ! chained
    call sized_by_an_element(a)
  end subroutine calls_functions

end module steps

program chains
  use steps
  implicit none
  integer :: a(nx, ny), b(nx, ny), planes(nx, ny, 3), next(nx, ny, 3), history(12), list(nx)
  integer, allocatable :: grows(:, :)
  real :: heat(nx, ny), total
  type(field) :: f
  integer :: i, k, step

  a = reshape([(mod(i * i, 101), i = 1, nx * ny)], [nx, ny])
  b = 1
  planes = spread(a, 3, 3)
  list = [(mod(7 * i, nx) + 1, i = 1, nx)]
  f%u = a
  heat = a

  do step = 1, 9
    call smooth(b, a, step)
    b(1, :) = b(nx-1, :)                                                    ! chained
    b(:, 1) = b(:, ny)                                                      ! chained
    call smooth(a(nx:1:-1, :), b, 2)
    call in_a_structure(f)
    if (mod(step, 4) == 0) print *, a(4, 4), sum(f%u)
    if (step == 7) cycle
    history(step) = step
    if (step > 5) a(step, 20) = b(step, 21)
  end do
  print *, sum(a), sum(b), sum(f%u), history(:6)

  step = 0
  do while (a(9, 9) /= -1 .and. step < 4)
    step = step + 1
    call sees_its_own_store(a, b, a(2, 2))
    call has_own_array(b)
    call calls_out(b, knows_of_no_queue)
    k = of_a_chain(b)
    a(9, :) = merge(-1, 7, step == 3)
  end do
  print *, step, sum(a), sum(b), sum(kept)

  do step = 1, 3
    call calls_functions(a, step)
  end do
  print *, sum(a)

  do step = 1, 5
    do k = 1, 3
      next(:, :, k) = cshift(cshift(planes(:, :, 4 - k), shift(k), 1), -shift(k), 2)
    end do
    planes = mod(next + spread(a, 3, 3), 983)                               ! chained
    a = sum(planes, 3)                                                      ! chained
    b = a(list, :)                                                          ! chained
    grows = b(:, :ny - mod(step / 2, 2))                                    ! chained
    a(:, 2:30) = mod(grows(:, 1:29), 977)                                   ! chained
    if (step == 4) exit
  end do
  print *, sum(a), sum(b), sum(grows), sum(planes)

  total = 0
  do step = 1, 30
    heat(2:nx-1, 2:ny-1) = 0.25 * (heat(2:nx-1, :ny-2) + heat(2:nx-1, 3:)) + 0.5 * heat(3:, 2:ny-1)  ! chained
    heat(:, 1) = heat(:, ny-1)                                              ! chained
    if (mod(step, 14) == 0) total = total + maxval(heat)                    ! chained
    if (step == 29) go to 10
  end do
10 print *, total, heat(5, :)
end program chains
