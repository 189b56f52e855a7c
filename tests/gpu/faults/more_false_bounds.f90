! More walks past a bound: in called functions, input and output, components, EQUIVALENCE and
! reductions. Then misaligned data behind pointers, and in a matrix product.
module m
  type t
    integer :: x(2000), y(2000)
  end type
  type h
    real(8), pointer :: p(:)
  end type
  integer :: tab(1000), more(1000)
  common /c/ tab, more
contains
  elemental integer function look(k)
    integer, intent(in) :: k
    look = tab(k)
  end function
  subroutine wr(v, n, m)
    integer :: v(n)
    print *, (v(i), i = 1, m, 700)
    write(*, *) v(m - 1:m)
  end subroutine
  subroutine rd(v, n, m)
    integer :: v(n)
    character(20) :: s = '5 6'
    read(s, *) (v(i), i = m, m + 1)
  end subroutine
  subroutine down(v, m)
    integer :: v(*)
    k = 1; is = 0
    do i = 1, m
      k = k - 1
      is = is + v(k)
    end do
    print *, is
  end subroutine
  subroutine sh(v, w, n, m)
    integer :: v(n), w(m)
    w = cshift(v(1:m), 3)
  end subroutine
  subroutine mm(a, b, c, n)
    real(8) :: a(n, n), b(n, n), c(n, n)
    c = matmul(a, b)
  end subroutine
  subroutine rowsum(g, r, n1, n2, m)
    integer :: g(n1, n2), r(n2)
    r = sum(g(1:m, :), 1)
  end subroutine
  subroutine scat(v, at, n)
    integer :: v(n), at(n)
    v(at) = v(at) + 1
  end subroutine
end module
program v
  use m
  use iso_c_binding
  type(t) :: s
  type(h) :: hs(200)
  integer :: at(1000), r(1000), w(2000), e1(1000), e2(3000), g(100, 30), rs(20), k, i
  integer, target :: raw(70002)
  real(8), pointer :: q(:), a(:, :), b(:, :), c(:, :)
  real(8) :: o(200)
  equivalence (e1, e2)
  at = [(i + 600, i = 1, 1000)]
  tab = 1; more = at * 2
  r = look(at); print *, sum(r)
  more = more + 1; call wr(tab, 1000, 2000)
  more = more + 1; call rd(tab, 1000, 1500); print *, sum(more)
  tab = tab + at; call down(more, 500)
  more = more + 1; call sh(tab, w, 1000, 2000); print *, sum(w), w(1500)
  s%x = 1; s%y = w + 1; k = 0; j = 0
  do i = 1, 3000
    k = k + 1; j = j + s%x(k)
  end do
  print *, j
  s%y = s%y + 1; r = s%x(at + 1000); print *, sum(r)
  more = more + 1; print *, more(1); print *, sum(tab(at))
  e2 = 4; e2(1001:) = w + 1; r = e1(at); print *, sum(r)
  g = reshape(e2, shape(g)); call rowsum(g, rs, 100, 20, 250); print *, rs(15), sum(rs)
  print *, sum(g(at / 2 - 250, 2))
  more = more + 1; call scat(tab, at, 1000); print *, sum(tab), sum(more)
  do k = 1, 2
    call c_f_pointer(c_loc(raw(k)), q, [35000])
    q = 2
    a(1:100, 1:100) => q; b(1:100, 1:100) => q(10001:); c(1:100, 1:100) => q(20001:)
    call mm(a, b, c, 100); print *, sum(c)
    do i = 1, 200
      hs(i)%p => q(i:i + 3)
    end do
    o = f(hs); print *, sum(o)
  end do
contains
  elemental real(8) function f(x)
    type(h), intent(in) :: x
    f = x%p(2)
  end function
end
