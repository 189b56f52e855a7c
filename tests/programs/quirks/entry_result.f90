function g(a)
  dimension a(6000)
  g = sum(a)
  return
entry h(a)
  h = maxval(a)  ! simd
end
program p
  dimension a(6000)
  a = 1  ! simd
  print *, g(a), h(a)
end
