! Expected: prints 7199806 -300000, with the marked statements parallel.
program p
  implicit none
  integer,parameter::n=100000
  complex(8)::z(n); real(8)::pw(n); integer::i
  z=[(cmplx(mod(i,13),mod(i,7),8),i=1,n)]
  pw=z%re**2+z%im**2 ! parallel
  z%im=-z%im ! parallel
  pw=pw+mag(z) ! parallel
  print *,nint(sum(pw),8),nint(sum(aimag(z)),8)
contains
  elemental real(8) function mag(c); complex(8),intent(in)::c; mag=abs(c%re)+abs(c%im); end function
end
