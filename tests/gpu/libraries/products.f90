! Products of small whole numbers, which are exact in any order. ELEMENT is their type.
program products
  implicit none
  integer, parameter :: m = 70, n = 130, k = 40
  ELEMENT :: a(m, k), b(k, n), c(m, n), across(k, m), tall(m + 5, n), few(20, 20), square(20, 20)
  character(3) :: nan = "nan"
  real :: poison
  integer :: i, j

  a = reshape([(cmplx(modulo(i * i, 7) - 3, modulo(i, 5)), i = 1, m * k)], shape(a))
  b = reshape([(cmplx(modulo(i, 11) - 5, modulo(i * 7, 3)), i = 1, k * n)], shape(b))
  across = transpose(a) + 1
  read (nan, *) poison
  c = poison
  tall = 9
  c = matmul(a, b)
  call show(c)
  c = matmul(transpose(across), b)
  call show(c)
  tall(3:m + 2, :) = matmul(a(:, 2:), b(2:, :))
  call show(tall)
  c = matmul(a(m:1:-1, :), b)  ! which no library can take
  call show(c)
  few = a(:20, :20)
  square = matmul(few, few)  ! and which none would repay
  call show(square)
contains
  subroutine show(x)
    ELEMENT, intent(in) :: x(:, :)
    complex(8) :: total
    total = 0
    do j = 1, size(x, 2)
      do i = 1, size(x, 1)
        total = total + x(i, j) * modulo(i + 3 * j, 13)
      end do
    end do
    print "(2f14.0)", total
  end subroutine
end program
