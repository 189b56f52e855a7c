module mod
  character(2) :: w(100,100)
end module
program p
  use mod
  w = 'ab'  ! threads
  print *, w(1,1)
end
