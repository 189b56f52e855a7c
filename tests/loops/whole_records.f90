! Structures and complex numbers that move whole. The arrays end where memory does, and their fields
! that are not assigned must keep their values.
module shapes
  use iso_c_binding
  implicit none
  type triple
    real :: x, y, z
  end type
  type vec
    real(8) :: x, y, z
  end type
  type seven
    integer :: k(7)
  end type
  type body
    type(vec) :: at, speed
    real(8) :: mass
    integer :: hits
    logical :: moves
  end type
  interface
    type(c_ptr) function mmap(start, bytes, rights, flags, file, offset) bind(c)
      import
      integer(c_size_t), value :: start, bytes, offset
      integer(c_int), value :: rights, flags, file
    end function
    subroutine munmap(start, bytes) bind(c)
      import
      integer(c_size_t), value :: start, bytes
    end subroutine
  end interface
contains
  type(c_ptr) function at_the_end(bytes)
    integer, intent(in) :: bytes
    integer(c_size_t), parameter :: page = 65536
    integer(c_size_t) :: start
    start = transfer(mmap(0_c_size_t, 2 * page, 3, 34, -1, 0_c_size_t), start)
    call munmap(start + page, page)
    at_the_end = transfer(start + page - bytes, at_the_end)
  end function

  elemental type(triple) function turned(a)
    type(triple), intent(in) :: a
    turned = triple(a%y, a%z + 1, a%x)
  end function

  elemental subroutine push(b)
    type(body), intent(inout) :: b
    if (.not. b%moves) return
    b%at = vec(b%at%x + b%speed%x, b%at%y + b%speed%y, b%at%z + b%speed%z / b%mass)
    if (b%at%x < 40) return
    b%speed%x = -b%speed%x
    b%speed%z = b%speed%y
    b%hits = b%hits + 1
  end subroutine

  elemental subroutine mix(s)
    type(seven), intent(inout) :: s
    s%k(1) = s%k(2) + s%k(7)
    s%k(3) = s%k(4) - s%k(6)
    s%k(4) = s%k(1) * s%k(5)
    s%k(7) = s%k(3) + 1
  end subroutine

  subroutine of_any_stride(t, v, z)
    type(triple), intent(inout) :: t(:)
    type(vec), intent(inout) :: v(:)
    complex, intent(inout) :: z(:)
    where (t%x > 9) t = turned(t) ! simd
    print *, sum(t%x * 1d0)
    call swap(v, z) ! simd
  end subroutine

  elemental subroutine swap(v, z)
    type(vec), intent(inout) :: v
    complex, intent(inout) :: z
    v = vec(v%z, v%y, v%x + z%im)
    z = z * (0, 1)
  end subroutine
end module

program whole_records
  use shapes
  implicit none
  integer, parameter :: n = 80
  type(triple), pointer, contiguous :: t(:)
  type(vec), pointer, contiguous :: v(:)
  type(seven), pointer, contiguous :: s(:)
  complex, pointer, contiguous :: z(:)
  type(body) :: b(n + 5)
  complex(8) :: w(n + 5), m(19, 19), m2(19, 19)
  integer :: i, at(n + 5)
  real(8) :: quad(4, n + 5)

  call c_f_pointer(at_the_end(12 * n), t, [n])
  call c_f_pointer(at_the_end(24 * n), v, [n])
  call c_f_pointer(at_the_end(28 * n), s, [n])
  call c_f_pointer(at_the_end(8 * n), z, [n])
  do i = 1, n + 5
    b(i) = body(vec(i, 2, 3), vec(1, i, 5), 2, 0, mod(i, 5) > 0)
    at(i) = n - mod(7 * i, 61)
    quad(:, i) = [i, -i, 2 * i, 7]
    w(i) = cmplx(i, 1)
    if (i > n) cycle
    t(i) = triple(mod(i, 19), i, -i)
    v(i) = vec(i, 2 * i, 3 * i)
    s(i)%k = i * [1, 2, 3, 4, 5, 6, 7]
    z(i) = cmplx(i, -2 * i)
    if (i > 99) print *, i
  end do
  m = reshape([(cmplx(i, -i), i = 1, 19 * 19)], [19, 19])

  t = turned(t) ! simd
  call of_any_stride(t, v, z)
  call of_any_stride(t(n:3:-2), v(n:1:-3), z(2::3))
  call push(b) ! simd
  print *, b
  call mix(s) ! simd
  print *, s
  where (at > 40) w = w * z(at) ! simd
  print *, w
  b%speed = v(at) ! simd
  print *, b%speed
  do i = 1, n + 5 ! simd
    quad(1, i) = quad(2, i) + quad(4, i)
    quad(3, i) = quad(3, i) * quad(2, i)
  end do
  m2 = transpose(m) ! simd
  print *, t, v, z, quad, m2
end program
