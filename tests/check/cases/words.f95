PROGRAM words                             ! expect: keyword-case
  implicit NONE                           ! expect: keyword-case
  integer, parameter :: dp = kind(1.0d0)  ! expect: d-exponent
  Real(KIND=dp) :: x                      ! expect: keyword-case keyword-case
  integer :: n, count                     ! expect: reserved-name
  logical :: ok, target                   ! expect: reserved-name
  character(len=3) :: text
  data n /z"ff"/                          ! expect: boz-constant data
  x = 1.0; n = 2                          ! expect: semicolon
  x = 1.5D-3                              ! expect: d-exponent
  x = 1.0_8                               ! expect: kind-form
  ok = n .eq. 1 .AND. .TRUE.              ! expect: old-operator keyword-case keyword-case
  ok = 1.lt.n                             ! expect: old-operator
  text = 'abc'                            ! expect: single-quotes
  x = SQRT(x)                             ! expect: keyword-case
  x = dsqrt(dble(n)) + float(n)           ! expect: specific-intrinsic specific-intrinsic specific-intrinsic
  n = mod(n, 2)                           ! expect: mod
  x = x + &
    & 1.0 + &                             ! expect: leading-ampersand
    ! the line of the word is reported, not the first of its statement
    2d0 + &                               ! expect: d-exponent
    dabs(x)                               ! expect: specific-intrinsic
  write (UNIT=*, fmt=*) x                 ! expect: keyword-case
  x = erf(x)                              ! expect: not-fortran-95
  print *, [1, 2]                         ! expect: not-fortran-95
  call flush()                            ! expect: not-fortran-95
  sum: do                                 ! expect: reserved-name
    exit sum
  end do sum
end program words
