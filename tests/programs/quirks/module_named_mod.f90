module mod
  character(2) :: w(100,100) = 'b'
end module
program p
  use mod
  w = 'a' // w  ! threads
  print *, w(1,1)
end
