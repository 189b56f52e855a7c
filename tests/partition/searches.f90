! Searches whose match lies in each stage, or nowhere.
module searching
contains
  elemental logical function is_seven(k)
    integer, intent(in) :: k
    is_seven = k == 7
  end function
  subroutine search(v, g, names, wide)
    integer :: v(:), g(:, :)
    character(8) :: names(:)
    real(16) :: wide(:, :)
    logical :: found(5), lines(size(g, 2)), across(size(g, 1))
    integer :: at(2), first, last, in_lines(size(g, 2))
    found(1) = any(v == 7)
    found(2) = all(g /= 7)
    found(3) = any(names == 'seven')
    found(4) = any(is_seven(v))
    found(5) = any(wide > 1)
    first = findloc(v, 7, dim=1)
    last = findloc(names, 'seven', dim=1, back=.true.)
    print *, found, first, last
    at = findloc(g, 7)
    print *, at
    at = maxloc(g, mask=g > 0)
    lines = any(g == 7, dim=1)
    across = all(g /= 7, dim=2)
    in_lines = findloc(g, 7, dim=1)
    print *, at, count(lines), count(across), sum(in_lines)
  end subroutine
end module

program main
  use searching
  integer, parameter :: places(*) = [0, 1, 999, 1000, 1001, 2001, 16000, 16001, 150000, 299999]
  integer, allocatable :: v(:), g(:, :)
  character(8), allocatable :: names(:)
  real(16), allocatable :: wide(:, :)
  allocate (v(300000), g(300, 1000), names(300000), wide(300, 1000))
  do k = 1, size(places)
    do i = 1, size(v)
      v(i) = merge(7, 0, places(k) > 0 .and. (i == places(k) .or. i == 2 * places(k)))
      names(i) = merge('seven', 'other', v(i) == 7)
      g(mod(i - 1, 300) + 1, (i - 1) / 300 + 1) = v(i)
      wide(mod(i - 1, 300) + 1, (i - 1) / 300 + 1) = v(i)
      if (v(i) < 0) print *, i
    end do
    call search(v, g, names, wide)
  end do
end program
