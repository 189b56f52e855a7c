! Expected: prints 71422 32662 57 1 71422, with the marked statements parallel.
program p
  implicit none
  integer,parameter::n=100000
  type item; integer::key; real::wt; end type
  type(item)::it(n); integer::g(400,250),i,k,hit(250),at(2)
  it%key=[(mod(i*7,99991),i=1,n)]; g=reshape(mod(it%key,401),shape(g))
  k=findloc(it%key,99990,dim=1) ! parallel
  hit=findloc(g,17,dim=1) ! parallel
  at=findloc(g*g>159000,.true.) ! parallel
  i=maxloc(it%key,dim=1,back=.true.) ! parallel
  print *,k,sum(hit),at,i
end
