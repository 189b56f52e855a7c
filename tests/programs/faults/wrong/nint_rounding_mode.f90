! Expected (gfortran): "1" twice. NINT does not depend on the rounding mode.
program p
  use ieee_arithmetic
  real(8) :: h(200000)
  integer :: k(200000), m
  type(ieee_round_type) :: modes(2)
  modes = [ieee_down, ieee_to_zero]
  h = 0.5d0 + command_argument_count()
  do m = 1, 2
    call ieee_set_rounding_mode(modes(m))
    k = nint(h)  ! simd
    call ieee_set_rounding_mode(ieee_nearest)
    print '(i0)', k(100000)
  end do
end
