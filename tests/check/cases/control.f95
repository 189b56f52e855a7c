subroutine control(n, *)                                      ! expect: go-to
  integer, intent(inout) :: n
  integer :: i
5 if (n > 0) n = n - 1                                        ! expect: one-line-if
  do while (n > 0)                                            ! expect: do-while
    n = n - 1
  end do
  do 10 i = 1, 3                                              ! expect: labelled-do
10 continue
  if (n < 0) go to 5                                          ! expect: one-line-if go-to
  go to (20, 30), n                                           ! expect: go-to
20 if (n) 30, 30, 30                                          ! expect: go-to
30 open (unit=7, file="x")                                    ! expect: open-specifiers
  open (unit=7, file="x", status="old")                       ! expect: open-specifiers
  read (unit=7, fmt=40, err=50, end=50) n                     ! expect: io-branch io-branch
40 format (I5, 1D10.3, 'text')                                ! expect: format-statement
50 if (n > 9) close (unit=7, err=60)                          ! expect: one-line-if io-branch
60 continue
  entry again(n)                                              ! expect: entry
end subroutine control
