! Sums, products of matrices and the maths library, printed to the last bit. Each kind of loop is here.
module parts
  implicit none
  type :: chain
    real(8), allocatable :: links(:)
    real(8) :: length
  end type chain
contains
  elemental real(8) function length_of(one)
    type(chain), intent(in) :: one
    length_of = sum(exp(sin(one%links)))
  end function length_of
end module parts

program last_bits
  use parts
  implicit none
  integer, parameter :: m = 517, n = 1031, k = 400
  real(8), allocatable :: u(:, :), w(:, :, :), t(:, :), a(:, :), b(:, :), c(:, :), x(:), lengths(:)
  type(chain), allocatable :: chains(:)
  real(8) :: total, roomy(1000000)
  integer :: i, j, step

  allocate(u(m, n), w(m, n, 3), x(m), a(k, k), b(k, n), chains(64), lengths(64))
  do j = 1, n  ! spreads
    do i = 1, m
      u(i, j) = sin(0.37d0 * i) * exp(-1d-3 * j) + 1d-3 * i
    end do
  end do
  forall (i = 1:m, j = 1:n, step = 1:3) w(i, j, step) = log(2 + u(i, j) * step / 4)  ! spreads

  total = 0
  do step = 1, 6
    u(2:m-1, 2:n-1) = 0.3d0 * (u(:m-2, 2:n-1) + u(3:, 2:n-1)) + 0.2d0 * (u(2:m-1, :n-2) + u(2:m-1, 3:))  ! spreads
    u(1, :) = 1.1d0 * u(2, :) - 0.1d0 * u(3, :)  ! spreads
    u(:, n) = 1.1d0 * u(:, n-1) - 0.1d0 * u(:, n-2)
    w(:, 2:, :) = 0.9d0 * w(:, 2:, :) + 0.1d0 * w(:, :n-1, :)  ! spreads
    print '(4es25.16)', sum(u * w(:, :, 2)), sum(w), sum(u(1, :)), u(3, n)  ! spreads
    do j = 1, n  ! spreads
      do i = 1, m
        total = total + sqrt(abs(u(i, j))) * 0.1d0
      end do
    end do
  end do
  print '(es25.16, 2i6, 2l2)', total, maxloc(u), any(u > 1.3d0), all(w > 0)

  t = transpose(u) * 1.1d0
  x = sum(u * u, dim=2)
  print '(2es25.16)', sum(t * t), sum(x * x)

  forall (i = 1:k, j = 1:k) a(i, j) = cos(0.1d0 * i * j)
  b = u(:k, :)
  c = matmul(a, b)  ! spreads
  print '(3es25.16)', sum(c * c), c(7, 2), c(k, n)

  read (*, *, iostat=j) i
  if (j /= 0) i = 150000
  do step = 1, 3
    roomy(:i) = [(erf(1d-5 * j * step), j = 1, i)]
    roomy(:i) = tanh(roomy(:i))**1.5d0 + atan(roomy(:i))  ! spreads
    print '(es25.16)', sum(roomy(:i))
  end do

  do i = 1, size(chains)
    chains(i)%links = [(0.01d0 * i * j, j = 1, 2000 + i)]
  end do
  do step = 1, 3
    lengths = length_of(chains)
    chains(20 * step)%links = [1d0, 2d0, 1d0 * step]
    print '(2es25.16)', sum(lengths), lengths(40)
  end do
end program last_bits
