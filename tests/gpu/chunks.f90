! Loops of many shapes, to be cut into chunks. Several places share a line that says `shared`, and a
! device with a tenth of the room runs one that says `rows`. Both are true of one that says `streams`.
module checks
  implicit none
  integer, parameter :: nx = 40, ny = 700, n = nx * ny
contains
  ! Depends on every bit, and on where it is.
  subroutine show(x, count)
    integer, intent(in) :: count
    real(8), intent(in) :: x(count)
    integer(8) :: hash
    integer :: i
    hash = 0
    !esharp serial
    do i = 1, count
      hash = ieor(ishftc(hash, 7), transfer(x(i), hash))
    end do
    print "(z16)", hash
  end subroutine

  subroutine flat(from, to, mx, my)
    integer, intent(in) :: mx, my
    real(8), intent(in) :: from(mx * my)
    real(8), intent(inout) :: to(mx * my)
    integer :: i, j
    do j = 2, my - 1 ! streams
      do i = 1, mx
        to(i + (j - 1) * mx) = from(i + (j - 2) * mx) - from(i + j * mx)
      end do
    end do
  end subroutine

  subroutine by_rows(matrix, least)
    real(8), intent(in) :: matrix(:, :)
    real(8), intent(out) :: least(:)
    least = minval(matrix, dim=2) ! rows
  end subroutine
end module

program chunks
  use checks
  implicit none
  type point
    real(8) :: x, y
  end type
  type mesh
    integer :: columns
    real(8), allocatable :: cells(:, :)
  end type
  type bag
    real(8), allocatable :: items(:)
  end type
  real(8), allocatable :: a(:), b(:), u(:, :), v(:, :), levels(:, :, :), cube(:, :, :), tall(:, :)
  real(8), allocatable :: p(:, :), q(:, :), r(:, :), flipped(:, :)
  type(point), allocatable :: points(:)
  type(mesh) :: field
  type(bag) :: bags(300)
  integer, allocatable :: order(:)
  real(8) :: table(50), total
  integer :: i, j, k, after, old, new
  allocate(a(n), b(n), u(nx, ny), v(nx, ny), levels(nx, ny, 2), cube(20, 14, 100), tall(n / 2, 3))
  allocate(points(n), order(n), p(130, 60), q(60, 140), r(130, 140))
  !esharp serial
  do i = 1, n
    a(i) = 1d0 / (1 + mod(i * 37, 101))
    order(i) = 1 + mod(i * 7919, n)
    points(i) = point(i, 0)
    table(1 + mod(i, 50)) = a(i)
  end do
  u = reshape(a, [nx, ny])
  call show(u, n)
  v = 0 ! streams
  call show(v, n)

  b = a * a + 1 ! streams
  call show(b, n)
  b = b / 3 + a ! streams
  a = a - b / 8 ! streams
  call show(a, n)
  b(n:1:-1) = a ! streams
  call show(b, n)
  b(1:n:2) = a(:n / 2) - a(n / 2 + 1:) ! streams
  call show(b, n)
  a(2:n - 1) = (a(:n - 2) + a(3:)) / 2 ! streams
  call show(a, n)
  points%y = points%x * a ! streams
  print *, points(1)%y, points(n)%y, points(n / 2 + 1)%y
  b = table(1 + mod(order, 50)) + a ! streams
  call show(b, n)
  b = a(order) ! shared
  call show(b, n)
  b(order) = a ! whole
  call show(b, n)

  v(2:nx - 1, 2:ny - 1) = u(:nx - 2, 2:ny - 1) + u(3:, 2:ny - 1) + u(2:nx - 1, :ny - 2) + u(2:nx - 1, 3:) ! streams
  call show(v, n)
  u = cshift(v, 1, 2) - cshift(v, -3, 2) + cshift(v, 1, 1) ! streams
  call show(u, n)
  v = eoshift(u, 2, 1d0, 2) - u ! streams
  call show(v, n)
  where (v > 0) u = u / 2 - v ! streams
  call show(u, n)
  do j = 1, ny ! streams
    do i = 1, nx
      v(i, j) = u(i, max(j - 1, 1)) - u(i, min(j + 2, ny)) / 2
    end do
  end do
  call show(v, n)
  do j = 1, ny ! streams
    do i = 1, nx
      u(i, j) = v(i, mod(j, ny) + 1) - v(i, modulo(j - 2, ny) + 1) / 2
    end do
  end do
  call show(u, n)
  do j = 1, ny ! shared
    after = j + 1
    if (j == ny) after = 1
    do i = 1, nx
      v(i, j) = u(i, after) - u(i, merge(ny, j - 1, j == 1))
    end do
  end do
  call show(v, n)
  do k = 1, ny, 8 ! streams
    do j = k, min(k + 7, ny)
      do i = 1, nx
        u(i, j) = v(i, j) + k
      end do
    end do
  end do
  call show(u, n)
  field%columns = ny - command_argument_count()
  field%cells = u
  call show(field%cells, n)
  do j = 1, field%columns ! streams
    do i = 1, nx
      field%cells(i, j) = v(i, modulo(j + 4, field%columns) + 1)
    end do
  end do
  call show(field%cells, n)
  call flat(a, b, nx, ny)
  call show(b, n)

  levels = 1 ! streams
  call show(levels, 2 * n)
  old = 1 + command_argument_count()
  levels(:, :, old) = u ! streams
  new = 3 - old
  call show(levels, 2 * n)
  levels(:, 2:ny - 1, new) = levels(:, :ny - 2, old) - levels(:, 3:, old) ! streams
  call show(levels, 2 * n)
  cube = reshape(a, shape(cube))
  call show(cube, n)
  cube(2:, 2:13, :) = cube(2:, 2:13, :) * 3 ! streams
  call show(cube, n)
  tall = 2 ! streams
  call show(tall, 3 * n / 2)
  tall(:, 2) = tall(:, 1) * a(:n / 2) + tall(:, 3) ! streams
  call show(tall, 3 * n / 2)

  total = sum(a * b) ! streams
  print *, "sum", total
  total = sum(u(2:, 3:) / 3) ! streams
  print *, "sum", total
  total = sum(cube / 7) ! streams
  print *, "sum", total
  total = sum(tall / 7) ! streams
  print *, "sum", total
  total = maxval(abs(u - v)) ! streams
  print *, total
  b(:ny) = sum(u, dim=1) ! streams
  print *, "sum", b(1), b(ny / 2), b(ny)

  a(:nx) = maxval(u, dim=2) ! rows
  call show(a, nx)
  allocate(flipped(ny, nx))
  flipped = transpose(u) ! streams
  call show(flipped, n)
  do i = 2, ny ! rows
    do j = 2, nx
      flipped(i, j) = flipped(i, j - 1) / 2 + flipped(i, j)
    end do
  end do
  call show(flipped, n)
  b(:ny) = matmul(flipped, table(:nx)) ! rows
  print *, "sum", b(1), b(ny / 2), b(ny)
  call by_rows(flipped(ny:2:-1, ::2), b(2:ny))
  call show(b(2:), ny - 1)

  p = reshape(order(:size(p)) - n / 2, shape(p))
  q = reshape(order(:size(q)) - n / 3, shape(q))
  call show(q, size(q))
  r = matmul(p, q) ! streams
  call show(r, size(r))
  r(:60, :) = matmul(transpose(p(:60, :)), q(:, 140:1:-1)) ! streams
  call show(r, size(r))

  !esharp serial
  do i = 1, size(bags)
    allocate(bags(i)%items(1 + mod(i, 4)), source=a(i))
  end do
  do i = 1, size(bags) ! shared
    bags(i)%items(1) = bags(i)%items(1) * i
  end do
  print *, bags(1)%items, bags(size(bags))%items
end program
