! Expected: all four loops are parallel, since each trip sets the scalar before it reads it.
program p
  implicit none
  integer, parameter :: n = 400
  integer :: i, j
  integer(8) :: a(n, n), b(n, n), t, u
  forall (i = 1:n, j = 1:n) a(i, j) = mod(i * j, 7) - 2
  do concurrent (j = 1:n) ! parallel
    do concurrent (i = 1:n)
      t = a(i, j) + 1
      b(i, j) = t * t
    end do
  end do
  do concurrent (j = 1:n) ! parallel
    do concurrent (i = 1:n)
      t = b(i, j) - 1
      a(i, j) = t * t - 9
    end do
  end do
  do concurrent (j = 1:n, i = 1:n) ! parallel
    if (a(i, j) > 0) then
      u = a(i, j) / 2
      b(i, j) = b(i, j) + u
    end if
  end do
  do concurrent (j = 1:n, i = 1:n) ! parallel
    if (b(i, j) > 0) then
      u = b(i, j) / 3
      a(i, j) = a(i, j) + u
    end if
  end do
  print *, sum(a), sum(b)
end
