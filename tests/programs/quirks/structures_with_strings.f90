program p
  type bag
    integer :: k(2)
    character(:), allocatable :: s
  end type
  type(bag) :: c(6000), d(6000), one
  type(bag), allocatable :: al
  one = bag([1,2], 'hello')
  c = one  ! threads
  print *, 1, c(2)%s
  d = c(3)  ! threads
  print *, 2, d(2)%s
  al = one
  d = al  ! threads
  print *, 3, d(2)%s
  d = bag([1,2], 'bye')  ! threads
  print *, 4, d(2)%s
end
