! Old programs carve arrays of doubles out of a default-real work array, at any word.
subroutine work(n, x, y, z, p, q, r)
  integer :: n, i
  real(8) :: x(n), y(n), p(40, 40), q(40, 40), r(40, 40)
  complex(8) :: z(n)
  forall (i = 1:n) x(i) = mod(i, 9)
  y = 2 * x + 1
  z = cmplx(x, y, 8)
  where (x > 4) z = conjg(z) * 2
  y(2:) = y(:n - 1) + x(n:2:-1)
  p = reshape(x(:1600), [40, 40])
  q = transpose(p) + 1
  r = matmul(p, q)
  print *, sum(y), sum(z), maxval(y), sum(r), sum(pack(x, x > 6))
end subroutine

program misaligned
  use iso_c_binding
  integer, parameter :: n = 3000000
  real, allocatable, target :: words(:)
  real(8), pointer, contiguous :: d(:)
  complex(8), pointer, contiguous :: z(:)
  integer :: first
  allocate (words(8 * n + 9610))
  do first = 2, 4, 2
    call c_f_pointer(c_loc(words(first)), z, [n])
    call c_f_pointer(c_loc(words(first + 4 * n)), d, [2 * n + 4800])
    call work(n, d, d(n + 1:), z, d(2 * n + 1:), d(2 * n + 1601:), d(2 * n + 3201:))
  end do
end program
