! Expected: prints 1339867540, with the marked statements parallel.
program p
  implicit none
  integer,parameter::n=100000
  integer(8)::a(n),b(n),t,tot; integer::i
  a=[(mod(i,101),i=1,n)]; tot=0
  do concurrent(i=1:n) local(t) shared(a,b) ! parallel
    t=a(i)*2; b(i)=t*t
  end do
  do concurrent(i=1:n) reduce(+:tot) ! parallel
    tot=tot+b(i)
  end do
  print *,tot
end
