program p
  real :: a(10000)
  a = 1  ! simd
  e: if (a(1) < 0) then
    print *, 1
  else if (any(a < 0)) then  ! simd
    print *, 2
  else
    print *, 3
  end if e
end
