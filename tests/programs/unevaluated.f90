! Each statement has an operand that would stop the program if it were evaluated.
module unevaluated
  implicit none
  integer, parameter :: n = 9001
  type holder
    integer, allocatable :: values(:)
  end type
contains
  pure integer function checked(k)
    integer, intent(in) :: k
    if (k == 0) error stop 7
    checked = k
  end function

  pure integer function endless(k)
    integer, intent(in) :: k
    endless = 1
    do while (endless < 5)
      endless = endless + k
    end do
  end function

  pure integer function capped(row, by)
    integer, intent(in) :: row(3), by
    integer :: copy(3)
    copy = row
    where (copy > 5 - by) copy = 60 / by
    capped = sum(copy)
  end function

  elemental integer function weighted(x, weight, uses_weight)
    integer, intent(in) :: x, weight
    logical, intent(in) :: uses_weight
    weighted = x
    if (.not. uses_weight) return
    weighted = x * weight
  end function

  elemental logical function is_large(k)
    integer, intent(in) :: k
    if (k == 0) error stop 8
    is_large = k > 2
  end function

  subroutine show(a)
    integer :: a(n)
    print *, a(1), a(n / 2), a(n), sum(a)
  end subroutine

  subroutine masks(a, b, zero, far, short)
    integer :: a(n), b(n), zero, far, short(1), g(3, n), i
    integer, pointer :: nowhere
    character(3) :: names(n), table(2)
    nowhere => null()
    where (b > 9) a = n / zero
    where (b > 9) a = checked(zero) + endless(zero)
    where (b > 9) a = b(far) + nowhere
    where (b == 3) a = short(zero + 2) + checked(zero + 4)
    call show(a)
    where (b == 4) a = short(zero + 3)
    where (b < 9)
      a = a + 1
    elsewhere (b > 20)
      a = mod(n, zero)
    elsewhere
      a = b(far)
    end where
    call show(a)
    where (b >= 0)
      a = 1
      where (a /= 1) a = far / zero
      where (b == 1) a = far / (zero + 1000000)
    end where
    call show(a)
    g = 2
    forall (i = 1:n)
      where (g(:, i) > 2) g(:, i) = i / zero
    end forall
    forall (i = 1:n)
      where (g(:, n + 1 - i) > 1 + mod(i, 2)) g(:, i) = 7 / (1 - mod(i, 2))
    end forall
    forall (i = 1:n) a(i) = capped(g(:, i) - 2, mod(i, 2) * 4)
    call show(a)
    names = 'old'
    table = 'new'
    where (b > 9) names = table(far)
    where (b == 1) names = table(zero + 1)
    print *, names(:3)
  end subroutine

  subroutine merges(a, b, zero, far)
    integer :: a(n), b(n), zero, far
    integer, allocatable :: none(:), some(:), r(:)
    integer, pointer :: nowhere, unset(:)
    nowhere => null()
    unset => null()
    allocate (none(3 * n))
    deallocate (none)
    some = b + 1
    a = merge(none, b, allocated(none))
    call show(a)
    r = merge(none, some, allocated(none))
    print *, size(r), sum(merge(none * 2, 3, allocated(none)) * some)
    a = merge(some, unset, .not. associated(unset)) + merge(n / zero, b, zero /= 0)
    call show(a)
    a = merge(b + nowhere, b(n:1:-1), associated(nowhere)) + merge(b(far), 2, far < n)
    call show(a)
    a = b + merge(checked(zero), 1, zero /= 0) + merge(b / zero, 1, b > 9)
    call show(a)
    print *, maxval(b + n / zero, mask=zero /= 0) < 0, sum(none, mask=allocated(none))
  end subroutine

  subroutine calls(a, b, far)
    integer :: a(n), b(n), far, places(n), i
    integer, allocatable :: none(:)
    allocate (none(n))
    deallocate (none)
    a = weighted(b + 1, none, b > 9)
    call show(a)
    places = merge(3, far, b > 2)
    forall (i = 1:n) a(i) = weighted(2, b(places(i)), b(i) > 2)
    call show(a)
    print *, any(12 / b == 4), all(mod(7, b) == 0), any(12 / (b + 1) == 5)
    print *, any(is_large(b))
  end subroutine

  subroutine empties(a, b, zero)
    integer :: a(n), b(n), zero, i
    type(holder), pointer :: nobody
    nobody => null()
    a(:zero) = b(:zero) + n / zero
    print *, sum(b(:zero) * mod(n, zero))
    forall (i = 1:zero) a(i) = nobody%values(i)
    call show(a)
  end subroutine
end module

program main
  use unevaluated
  implicit none
  integer :: a(n), b(n), i, zero
  zero = command_argument_count()
  do i = 1, n
    a(i) = 0
    b(i) = mod(i, 7)
  end do
  call masks(a, b, zero, 2000000000 + zero, [5, 6, 8])
  call merges(a, b, zero, 2000000000 + zero)
  call empties(a, b, zero)
  call calls(a, b, 2000000000 + zero)
end program
