! Each case leaves arrays newer on the device, and then goes past a declared bound, on the host or
! in a kernel, or passes one array twice, or passes one that is not aligned.
module store
  integer :: field(3000)
end module

program false_bounds
  use store
  integer, parameter :: n = 3000
  integer :: a(n), b(n), c(n), grid(100, 30), at(n), picked(n), work(2 * n + 2), pairs(4 * n + 2)
  logical :: odd(n)
  common /fields/ a, b, c
  integer :: i, k, total, far
  external :: walk_one, walk_ten, walk_star, walk_told, doubles, complexes

  far = n + 7 + command_argument_count()
  do i = 1, n
    a(i) = i
    at(i) = n + 1 - i
    odd(i) = mod(i, 2) == 1
  end do
  grid = reshape(a, shape(grid))
  field = a

  b = a + 1; c = b + 1
  call walk_one(a, 3 * n)
  b = b + 1; c = c + b
  call walk_ten(a(5), 3 * n - 4)
  b = b + 1; c = c + b
  call walk_star(a, 3 * n)
  b = b + 1; c = c + b
  call walk_told(a, n, 3 * n)
  b = b + 1; c = c + b
  call print_told(a, n, far)
  b = b + 1; c = c + b
  call clear_one(a(n), 5)
  print *, 'cleared', sum(b)

  grid = grid + 1
  call walk_one(grid(:, 2), 500)
  grid = grid + 1
  call walk_column(grid, 100, 30, 700)

  ! Kernels that go past the end.
  b = b + 1
  call add_told(a, n, 2 * n)
  print *, 'added', sum(a), sum(b), b(9)
  grid = grid + 1
  call add_column(grid, 100, 30, 700)
  print *, 'column', sum(grid), grid(5, 3)
  b = b + 1
  call add_where(a(n - 499), 1000, n, odd)
  print *, 'masked', sum(a), sum(b), b(601)
  do k = 1, 2
    picked = at
    b = b + 1
    call gather(picked, a, n, at, 0)
    print *, 'within', sum(picked)
    call gather_far(picked, a, n, at, 1500)
    print *, 'beyond', sum(picked)
  end do

  b = b + 1
  print *, b(1)
  picked = picked + 3 * a(at + 1500)
  print *, 'next member', sum(picked)
  grid = grid + 1
  print *, grid(1, 1)
  picked = picked + grid(at / 2 + 1, 2)
  print *, 'next column', sum(picked)

  ! One storage under two names.
  field = field + 1
  call twice(field, field, n)
  call with_module(field, n)
  print *, 'twice', sum(field), field(7)

  ! One of each two is misaligned.
  do k = 1, 2
    call apply(doubles, work(k), n)
    call apply(complexes, pairs(k), n)
  end do
end program

subroutine walk_one(v, m)
  integer :: v(1), total
  total = 0
  do i = 1, m
    total = total + v(i)
  end do
  print *, 'one', total
end

subroutine walk_ten(v, m)
  integer :: v(10), total
  total = 0
  do i = 1, m
    total = total + v(i)
  end do
  print *, 'ten', total
end

subroutine walk_star(v, m)
  integer :: v(*), total
  total = 0
  k = 0
  do while (k < m)
    k = k + 1
    total = total + v(k)
  end do
  print *, 'star', total
end

subroutine walk_told(v, n, m)
  integer :: v(n), total
  total = 0
  k = 0
  do i = 1, m
    k = k + 1
    total = total + v(k)
  end do
  print *, 'told', total
end

subroutine print_told(v, n, far)
  integer :: v(n), far
  print *, 'vector', v([far, 2 * far])
end

subroutine clear_one(v, m)
  integer :: v(1)
  do i = 1, m
    v(i) = 0
  end do
end

subroutine walk_column(g, n1, n2, m)
  integer :: g(n1, n2), total
  total = 0
  k = 0
  do i = 1, m
    k = k + 1
    total = total + g(k, 2)
  end do
  print *, 'down', total
end

subroutine add_told(v, n, m)
  integer :: v(n)
  v(1:m) = v(1:m) + 2
end

subroutine add_column(g, n1, n2, m)
  integer :: g(n1, n2)
  g(1:m, 2) = g(1:m, 2) + 3
end

subroutine add_where(v, n, m, odd)
  integer :: v(n)
  logical :: odd(m)
  where (odd) v(1:m) = v(1:m) + 4
end

subroutine gather(picked, v, n, at, offset)
  integer :: picked(n), v(n), at(n), offset
  picked = picked + v(at + offset)
end

subroutine gather_far(picked, v, n, at, offset)
  integer :: picked(n), v(n), at(n), offset
  picked = picked + 2 * v(n + 1 - at + offset)
end

subroutine twice(x, y, n)
  integer :: x(n), y(n)
  x = y + 5
  print *, 'other name', y(9)
end

subroutine with_module(x, n)
  use store
  integer :: x(n)
  x = x + 6
  print *, 'module', field(9)
  field(10) = 0
  x = x + 7
end

subroutine apply(routine, w, n)
  external :: routine
  integer :: w(*)
  call routine(w, n)
end

subroutine doubles(x, n)
  real(8) :: x(n)
  x = 1.5d0
  print *, 'doubles', sum(x)
end

subroutine complexes(z, n)
  complex(8) :: z(n)
  z = (1d0, 2d0)
  print *, 'complexes', sum(z)
end
