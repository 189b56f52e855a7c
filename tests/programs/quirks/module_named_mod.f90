module mod
  character(2) :: w(100,100)
end module
program p
  use mod
  w = 'ab'
  print *, w(1,1)
end
