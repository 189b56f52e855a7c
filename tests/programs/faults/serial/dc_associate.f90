! Expected: prints 340479630, with the marked statements parallel.
program p
  implicit none
  integer(8) :: u(400, 250), v(400, 250)
  integer :: i, j
  forall (i = 1:400, j = 1:250) u(i, j) = mod(i + j, 101)
  do concurrent (j = 1:250, i = 1:400) ! parallel
    associate (x => u(i, j))
      v(i, j) = x * x + x
    end associate
  end do
  print *, sum(v)
end
