! A lane that is masked out overflows, and must not stop the program.
use ieee_exceptions
real :: x(60000), y(60000)
logical :: halts
x = 2; x(::7) = 1e37; y = 0  ! simd
call ieee_set_halting_mode(ieee_overflow, ieee_support_halting(ieee_overflow))
where (x(:6000) < 1e30) y(:6000) = x(:6000) * x(:6000)  ! simd
print *, y(:8)
where (x < 1e30) y = exp(x) + x * x  ! simd
call ieee_get_halting_mode(ieee_overflow, halts)
print *, y(:8), halts
end
