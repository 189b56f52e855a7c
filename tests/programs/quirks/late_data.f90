! Only a DATA statement that follows them declares `m` and `step`.
subroutine add(k, n)
  dimension k(n)
  k = k + m  ! simd
  do i = 1, n  ! simd
    k(i) = k(i) + int(step * sqrt(real(i)))
  end do
  m = m + 1
  data m /3/, step /2.5/
end
program p
  dimension k(60000)
  k = 1
  call add(k, 60000)
  call add(k, 60000)
  print *, k(1), k(60000)
end
