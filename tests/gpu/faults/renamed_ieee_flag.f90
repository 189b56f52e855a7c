! The site must stay off the GPU, which raises no flags.
program p
use, intrinsic :: ieee_exceptions, only: getf => ieee_get_flag, ieee_overflow
real :: a(100000)
logical :: f
call random_number(a)
a = a * huge(1.0) * 4
call getf(ieee_overflow, f)
print *, f, a(1)
end
