! Expected (gfortran, any -O): "0 wrong". The routine fills a work array first, so an in-place call is safe.
module filters
contains
  subroutine smooth(input, output)
    real :: input(:), output(:)
    real :: work(size(input))
    integer :: n
    n = size(input)
    work(2:n-1) = (input(1:n-2) + input(3:n)) / 2  ! simd
    output(2:n-1) = work(2:n-1)  ! simd
  end subroutine
end module
program main
  use filters
  integer, parameter :: n = 100000
  real :: u(n), apart(n)
  do i = 1, n
    u(i) = mod(i * 7, 64)
    apart(i) = u(i)
  end do
  call smooth(u, apart)
  call smooth(u, u)
  print '(i0, a)', count(u /= apart), ' wrong'  ! simd
end program
