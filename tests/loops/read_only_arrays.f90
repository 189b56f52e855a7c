! Constants go to procedures that would store to them, but only under conditions that never hold.
module stores
  implicit none
  real, pointer, contiguous :: table(:, :), row(:)
contains
  subroutine down_columns(a, n, m)
    integer :: n, m, i, j
    real :: a(n, m), s
    do j = 1, m  ! simd
      s = 0
      do i = 1, n
        s = s / 2 + a(i, j)
        if (s < 0) a(i, j) = s
      end do
    end do
  end subroutine

  subroutine to_one_element(a, b, n, m)
    integer :: n, m, i, j
    real :: a(n, m), b(m)
    do j = 1, m  ! simd
      do i = 1, n
        if (a(i, j) > b(j)) b(j) = a(i, j) + b(j)
      end do
    end do
  end subroutine

  subroutine to_fields(a, y, m)
    integer :: m, j
    real :: a(5, m), y(m)
    do j = 1, m  ! simd
      y(j) = a(1, j) + a(2, j) + a(3, j) + a(4, j)
      if (y(j) < 0) a(2, j) = 0
      if (y(j) < -1) a(3, j) = 0
    end do
  end subroutine

  subroutine in_tiles(c, a, n)
    integer :: n, i, j, k
    real :: a(n, n), c(n, n)
    do j = 1, n  ! simd
      do k = 1, n
        do i = 1, n
          if (a(i, k) + a(k, j) < c(i, j)) c(i, j) = a(i, k) + a(k, j)
        end do
      end do
    end do
  end subroutine

  subroutine through_pointers(a, b, n, m)
    integer :: n, m, i, j
    real, target :: a(n, m), b(m)
    real :: s
    table => a
    row => b
    do j = 1, m  ! simd
      s = 0
      do i = 1, n
        s = s / 2 + table(i, j)
        if (s < 0) table(i, j) = s
      end do
    end do
    do j = 1, m  ! simd
      do i = 1, n
        if (table(i, j) > row(j)) row(j) = table(i, j) + row(j)
      end do
    end do
  end subroutine

  subroutine by_another_name(a, n, m)
    integer :: n, m, i, j
    real :: a(n, m), s
    associate (same => a)
      do j = 1, m  ! simd
        s = 0
        do i = 1, n
          s = s / 2 + same(i, j)
          if (s < 0) same(i, j) = s
        end do
      end do
    end associate
  end subroutine
end module

program read_only_arrays
  use stores
  implicit none
  real, parameter :: ones(50, 80) = 1, twos(50, 80) = 2
  real :: y(800), a(50, 80), b(50, 80)
  integer :: i
  call down_columns(ones, 50, 80)
  call to_one_element(ones, twos, 50, 80)
  call to_fields(ones, y, 800)
  call in_tiles(ones, twos, 60)
  call through_pointers(ones, twos, 50, 80)
  call by_another_name(ones, 50, 80)
  print *, y(800)

  a = reshape([(modulo(i * 37, 19) - 9, i = 1, size(a))], shape(a))
  b = 1
  call down_columns(a, 50, 80)
  call to_one_element(a, b, 50, 80)
  call to_fields(a, y, 800)
  call in_tiles(b, a, 60)
  print *, sum(nint(a)), sum(nint(b)), sum(nint(y))
end program
