! Strings of fixed length are copied and compared in kernels, with blanks for what they lack.
module records
  implicit none
  character(*), parameter :: wanted = 'ab', digits(3) = ['one', 'two', 'six']
  character(5), parameter :: padded = 'b'
  type record
    integer(2) :: id
    character(7) :: name = 'none'
    character(3) :: tags(2)
    character(2), allocatable :: notes(:)
  end type
  type label
    character(6) :: text
    real :: weight
  end type
contains
  elemental type(label) function heavier(a, b)
    type(label), intent(in) :: a, b
    heavier = label('none', 0)
    if (a%text > b%text) heavier = a
    if (a%text(2:2) == 'b') heavier%text(3:) = b%text
  end function
  elemental character(4) function graded(word, start)
    character(*), intent(in) :: word
    character(2), intent(in) :: start
    character(6) :: own
    own = word(2:)
    select case (start)
    case ('a':'az'); graded = own
    case ('b', 'ca'); graded = start; graded(4:) = word
    case default; graded = 'other'
    end select
  end function
  elemental subroutine swap(x, y)
    character(8), intent(inout) :: x, y
    character(8) :: held
    held = x; x = y; y(2:) = held
  end subroutine
  subroutine through_dummies(to, from, key, any_length)
    character(8) :: to(:), from(:)
    character(*) :: key, any_length(:)
    print *, count(from == key), findloc(from, key(1:2), back=.true.), count(from < key) ! simd
    to = from ! simd
    where (from > 'b') to = key ! simd
    print *, count(any_length == key) ! threads
  end subroutine
end module

program strings
  use records
  implicit none
  integer, parameter :: n = 45
  character(8), target :: a(n), b(n), grid(5, 9)
  character(3) :: short(n), one
  character(21) :: long(n), other(n)
  character(40) :: vast(n)
  character(0) :: empty(n)
  character(8), allocatable :: grown(:)
  character(:), allocatable :: key
  character(2), pointer :: pairs(:)
  type(record) :: r(n)
  type(label) :: labels(n)
  logical :: l(n, 12)
  integer :: p, q, order(n)
  integer(8) :: far(n)
  do p = 1, n
    a(p) = ''; long(p) = 'the same start'
    do q = 1, mod(p, 9)
      a(p)(q:q) = achar(97 + mod(p / q + q, 3))
    end do
    if (mod(p, 7) == 0) a(p)(4:4) = merge(achar(9), char(200), p > 20)
    long(p)(14 + mod(p, 8):) = a(p); order(p) = 1 + mod(p * 7, n); far(p) = order(p)
    r(p)%id = int(p, 2); r(p)%notes = [a(p)(:2), 'xy']; labels(p) = label(a(p), p)
  end do
  one = 'ca'; key = 'cab'

  b = a; short = a; other = a; empty = a ! simd
  print '(*(a, "|"))', b, short, other
  l(:, 1) = a == short; l(:, 2) = a < short; l(:, 3) = long >= long(n:1:-1); l(:, 4) = a /= wanted ! simd
  l(:, 5) = lgt(a(order), a); l(:, 6) = lle(padded, a(far)); l(:, 7) = a(:)(2:6) > long(:)(17:) ! simd
  l(:, 8) = empty == a; l(:, 9) = a(:)(5:4) <= short; l(:, 10) = a == a(12); l(:, 11) = short == key ! simd
  l(:, 12) = a > 'b' // repeat('a', 2) .and. one /= digits(1 + mod(order, 3)) ! simd
  print '(45l1)', l
  b(:)(2:) = b(:)(:7); other(:)(3:12) = one; short(order) = long(:)(15:); long(:)(:2) = '"\' ! simd
  print '(*(a, "|"))', b, other, short, long
  b(2:) = b(:n - 1) ! simd
  vast = long(order); vast(:)(35:) = a ! simd
  print '(45l1)', vast(:)(3:36) < vast(n:1:-1)(3:), vast == vast(order), vast(:)(:34) == vast ! simd
  other = merge(a, b, l(:, 2)); short = eoshift(short, 2) ! simd
  grown = cshift(a, 3); grid = reshape(b, shape(grid)) ! simd
  where (grid(:, 2:) < grid(:, :8)) grid(:, :8) = padded ! simd
  print '(*(a, "|"))', b, other, short, grown, transpose(grid), pack(a, a > 'c') ! simd
  r%name = a; r%tags(2) = r%name(2:5); r(order)%tags(1) = digits(2) ! simd
  forall (p = 1:n, r(p)%name /= 'b') r(p)%notes = r(p)%tags(2)(2:) ! simd
  print '(*(a, "|"))', (r(p)%name, r(p)%tags, r(p)%notes, p = 1, n)
  labels = heavier(labels, labels(n:1:-1)) ! simd
  print '(*(a, f4.0))', labels
  short = graded(a, a(order)); other = graded('constant', a(:)(2:3)); long = graded(a(:)(3:6), 'ab') ! simd
  call swap(b, a) ! simd
  print '(*(a, "|"))', short, other, long, a, b
  call through_dummies(b(::2), a(n:1:-2), key, a)
  pairs => b(:)(3:4)
  pairs = a ! simd
  forall (p = 1:n) other(p)(:mod(p, 5)) = a(p) ! threads
  print '(*(a, "|"))', b, other, pairs
end program
