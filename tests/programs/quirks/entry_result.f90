function g(a)
  dimension a(6000)
  g = sum(a)
  return
entry h(a)
  h = maxval(a)
end
program p
  dimension a(6000)
  a = 1
  print *, g(a), h(a)
end
