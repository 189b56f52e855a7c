! Named constants that are made of substrings, and substrings of named constants.
module words
  implicit none
  integer, parameter :: n = 3000
  integer, private :: i
  character(*), parameter :: letters = 'abcdefghij'
  character(4), parameter :: names(3) = ['zero', 'one ', 'four']
  character(2), parameter :: starts(3) = names(:)(1:2)
  character(2), parameter :: pairs(3) = [letters(1:2), letters(3:4), letters(5:6)]
  character, parameter :: each(10) = [(letters(i:i), i = 1, 10)]
  character(*), parameter :: ends(*) = [names(1)(3:), names(3)(3:)]
  character(2), parameter, private :: hidden(3) = [letters(1:2), letters(3:4), names(1)(2:3)]
  integer, parameter, private :: codes(10) = [(iachar(letters(i:i)), i = 1, 10)]
  integer, parameter, private :: heads(3) = iachar(names(:)(1:1))
contains
  elemental integer function code(k)
    integer, intent(in) :: k
    code = codes(mod(k, 10) + 1) + heads(mod(k, 3) + 1)
  end function
  elemental integer function secret(k)
    integer, intent(in) :: k
    secret = iachar(hidden(mod(k, 3) + 1)(2:2))
  end function
end module
program main
  use words
  implicit none
  integer :: i, k(n), at(n), m
  character(2) :: two(n), few(3)
  character(5) :: five(n)
  m = 2
  at = [(mod(i, 3) + 1, i = 1, n)]
  two = starts(at)
  print *, two(:4)
  two = pairs(at)
  print *, two(:4)
  two = names(at)(2:3)
  print *, two(:4)
  five = each(at) // names(at)(m:) // '.'
  print *, five(:4)
  few = names(:)(1:2)
  print *, few
  few = names(:)(m:m + 1)
  print *, few
  few = names(3:1:-1)(2:3)
  print *, few
  few = [letters(1:2), letters(3:4), letters(5:6)]
  print *, few
  few = [(letters(i:i + 1), i = 1, 3)]
  print *, few
  few = [(names(i)(2:3), i = 1, 3)]
  print *, few
  few = [(names(i)(1:i), i = 2, 2), starts(2:)] ! threads
  print *, few(2:)
  few = [names(:)(2:3)] ! simd
  print *, few
  few = few(:)(1:1) // names(:)(4:4)
  print *, few
  few = starts(:)(2:2) // pairs(:)(1:1)
  print *, few
  few(:2) = ends
  print *, few
  k(:3) = iachar(names(:)(1:1)) + at(:3)
  print *, k(:3)
  k(:10) = iachar([(letters(i:i), i = 1, 10)]) + at(:10)
  print *, k(:10)
  k(:3) = index(names(:)(2:), 'o') * at(:3)
  print *, k(:3)
  k(:3) = merge(at(:3), 0, names(:)(1:1) == 'o')
  print *, k(:3), count(names(:)(m:m) == 'o'), any(few == names(:)(1:2))
  k = iachar(each(at)) + code(at) + secret(at)
  print *, sum(k)
  k = code(at)
  print *, sum(k)
  where (names(:)(1:1) /= 'o') few = names(:)(3:4)
  print *, few
  forall (i = 1:n) two(i) = names(at(i))(1:2)
  print *, two(:4)
  few = cshift(names(:)(1:2), m)
  print *, few
  print *, few // names(:)(2:2)
end
