! FINDLOC in each of its forms, and BACK. The large arrays have matches in each stage of a search.
program locations
  use ieee_arithmetic
  implicit none
  integer, parameter :: n = 40000
  integer, allocatable :: v(:), g(:, :), cube(:, :, :)
  integer :: p, q, two, few(5), slots(9)
  real :: x(-3:40), nans(4), plane(5, 7)
  complex :: z(9)
  logical :: back, l(12)
  logical(1) :: chosen(-3:40)
  allocate (v(0:n - 1), g(37, 700), cube(3, 4, 5))
  do p = 1, n
    v(p - 1) = mod(p, 30011)
  end do
  g = reshape(v, shape(g)); cube = mod(reshape(v, shape(cube)), 7); two = 2
  x = mod(v(:43), 5); chosen = mod(v(:43), 3) == 0; plane = mod(reshape(v, shape(plane)), 3)
  z = cmplx(x(1:9), 1); l = chosen(:8); nans = ieee_value(1.0, ieee_quiet_nan); few = [5, 2, 0, 1, 5]
  x(1) = nans(1)

  do q = 0, 1
    back = q == 1
    do p = 1, 8
      call search(v, g, [1, 2048, 2049, 5000, 5001, 9989, 30010, -1], p, back)
    end do
    print *, findloc(x, 2.0, chosen, kind=8, back=back), findloc(x, 2, 1, chosen, back=back) ! simd
    print *, findloc(cube, 3, two, back=back), findloc(plane, 1, 1, plane > 0, back=back) ! simd
    print *, findloc(cube, 3, mask=cube > two, back=back), findloc(plane, 2, 2, plane > 0, back=back) ! simd
    print *, maxloc(x, back=back), minloc(x, 1, chosen, back=back), maxloc(cube, back=back) ! simd
    print *, maxloc(plane, two, back=back), minloc(cube, 1, cube > 1, 2, back) ! simd
    print *, maxloc(nans, back=back), minloc(spread(nans, 2, 2), 1, back=back) ! simd
  end do
  print *, findloc(v, 7, back=.true.), findloc(g, 7, kind=8), findloc(cube, 6, 3, back=.true.) ! simd
  print *, maxloc(v, 1, back=.true.), minloc(plane, back=.true.), maxloc(few, back=.false.) ! simd
  print *, findloc(z, (4.0, 1.0)), findloc(l, .true., 1), findloc(l, .false., l), findloc(x, x(1)) ! simd
  print *, findloc(v(5:4), 0), findloc(g(:0, :), 1), findloc(g(:0, :2), 1, 1), findloc(v, 1, two < 0) ! simd
  print *, findloc(10 / few > 3, .true., 1) ! simd
  slots = slot(v(:8)) ! simd
  print *, slots
  call perhaps(few)
  call perhaps(few, .true.)
contains
  subroutine search(v, g, wanted, p, back)
    integer :: v(:), g(:, :), wanted(:), p
    logical :: back
    print *, findloc(v, wanted(p), 1, back=back), findloc(g, wanted(p), back=back) ! simd
    print *, findloc(v(n:1:-1), wanted(p)), findloc(g + 1, wanted(p), mask=g /= 4999) ! simd
  end subroutine
  elemental integer function slot(key)
    integer, intent(in) :: key
    slot = findloc(few, key, 1) + 10 * findloc(few, key, 1, back=.true.) + 100 * maxloc(few, 1, back=key > 3)
  end function
  subroutine perhaps(a, back)
    integer :: a(:)
    logical, optional :: back
    if (present(back)) print *, findloc(a, 5, back=back) ! simd
  end subroutine
end program
