! Expected (gfortran): "20003 0".
program p
  implicit none
  integer, parameter :: n = 20003
  integer, allocatable :: flat(:, :), thin(:, :)
  integer :: none
  none = command_argument_count()
  allocate (flat(n, 4:none), thin(none, n))
  flat = transpose(thin) + 1  ! simd
  print '(i0, 1x, i0)', shape(flat)
end
