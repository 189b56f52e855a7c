! Statements whose trips are independent only by their bounds, their strides or a run-time test.
! A line marked "direct" must run in parallel with no temporary.
module dependences
  implicit none
  integer, parameter :: n = 200
contains
  subroutine show(name, a)
    character(*) :: name
    integer :: a(:, :), i, j
    integer(8) :: hash
    hash = 0
    do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        hash = modulo(hash * 31 + a(i, j), 1000000007_8)
        a(i, j) = mod(i * 7 + j * 13, 101)
      end do
    end do
    print '(a, 1x, i0)', name, hash
  end subroutine

  ! With too few rows declared, the triangles run into each other.
  subroutine mirror(a, rows, m)
    integer :: rows, m, a(rows, *), i, j
    forall (j = 1:m) a(j + 1:m, j) = a(j, j + 1:m) + 1 ! direct
  end subroutine

  subroutine pack_rows(b, rows, m)
    integer :: rows, m, b(*), i, j
    do concurrent (j = 1:m, i = 1:n) ! direct
      b(i + (j - 1) * n) = b(i + (j - 1) * n) + i * j
    end do
  end subroutine

  ! Each store has a column of its own, so the program is lawful if the stride is 0.
  subroutine strided(a, s)
    integer :: a(:, :), s, i
    forall (i = 1:n) a(1 + (i - 1) * s, i) = a(1 + (i - 1) * s, n + 1 - i) + 1
  end subroutine

  subroutine diagonal(a, order)
    integer :: a(:, :), order(:), i, j
    forall (i = 1:n, j = 1:n, i == j) a(order(i), 1) = i
  end subroutine

  subroutine both_branches(a, order, is_chosen)
    integer :: a(:), order(:)
    logical :: is_chosen(:)
    where (is_chosen)
      a(order) = 1
    elsewhere
      a(order) = 2
    end where
  end subroutine
end module

program main
  use dependences
  implicit none
  integer :: a(n, n), order(n), i, j, k
  logical :: is_chosen(n)
  a = 0
  call show("start", a)
  k = n / 2
  a(1:2 * k:2, :) = a(2:2 * k:2, :) + 1 ! direct
  call show("evens to odds", a)
  a(1:n / 2:2, :) = a(n:n / 2 + 1:-2, :) + 1 ! direct
  call show("strided halves", a)
  forall (j = 1:n) ! direct
    forall (i = 1:j - 1) a(i, j) = a(j, i) + 1
  end forall
  call show("triangle", a)
  forall (i = 1:n) a(i, 1) = a(1, i) + 1 ! direct
  call show("row to column", a)
  forall (i = 1:1)
    a(i, 2) = 77
    a(i, 3) = a(1, 2)
  end forall
  call show("one trip", a)
  call mirror(a, n, n)
  call show("mirror", a)
  call mirror(a, n / 2, n)
  call show("mirror past its columns", a)
  call pack_rows(a, n, n)
  call show("packed", a)
  do k = 0, 1
    call strided(a, k)
    call show("strided", a)
  end do
  order = [(mod(i, 7) + 1, i = 1, n)]
  call diagonal(a, order)
  call show("diagonal", a)
  order = [(mod(i, n / 2) + 1, i = 1, n)]
  is_chosen = [(i > n / 2, i = 1, n)]
  call both_branches(a(:, 1), order, is_chosen)
  call show("both branches", a)
  is_chosen = .false.
  forall (i = 1:n, is_chosen(i)) k = 7
  print *, k
end program
