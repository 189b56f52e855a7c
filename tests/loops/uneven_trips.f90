! Walks whose lanes are refilled, columns whose length is guessed, and gathers that are shared.
module walks
  implicit none
  real, parameter :: bias(0:2) = [0.1, -0.2, 0.05]
contains
  elemental integer function hashed(seed, draw)
    integer, intent(in) :: seed, draw
    integer(8) :: h
    h = iand(seed * 2654435761_8 - (draw + 7) * 1013904223_8, 4294967295_8)
    h = iand(ieor(h, ishft(h, -15)) * 1779033703_8, 2147483647_8)
    hashed = int(ishft(h, -8))
  end function

  ! It returns before, from and after its loop.
  elemental subroutine wander(seed, fate, z)
    integer, intent(in) :: seed
    integer, intent(out) :: fate
    complex, intent(inout) :: z
    real :: at(2), step
    integer :: draw
    logical :: is_odd
    fate = -1
    if (mod(seed, 11) == 0) return
    at = 0
    draw = 0
    is_odd = .false.
    do
      draw = draw + 1
      is_odd = .not. is_odd
      step = hashed(seed, draw) / 2.0**23 - 0.5 + bias(mod(draw + seed, 3))
      at = at + [step, -step / 3]
      if (at(1) > 1) then
        fate = merge(draw, -draw, is_odd)
        return
      end if
      if (at(2) > 0.4) then
        z = z + step
        return
      end if
      if (step < 0) cycle
      z = z * cmplx(1, step / 8)
      if (mod(hashed(draw, seed), 13) == 0) exit
    end do
    fate = 1000 + draw
  end subroutine

  subroutine lengths(x, r)
    real(8), intent(in) :: x(:, :)
    real(8), intent(out) :: r(:)
    r = sum(x**2, dim=1) ! simd
  end subroutine
end module

program uneven_trips
  use walks
  implicit none
  integer, parameter :: n = 5003
  integer :: seeds(n), fate(n), trail(40, n), next(n), i, k, limit, total, own
  complex :: z(n)
  real :: x
  real(8) :: r(n), c(n)
  real(8), allocatable :: p(:, :), q(:, :)

  seeds = [(7 * i, i = 1, n)]
  z = 1
  call wander(seeds, fate, z) ! simd
  print *, fate(::7), sum(fate * seeds * 1_8), z(::31)

  trail = 0
  total = 0
  do limit = 0, 40, 20
    if (limit > 40) print *, limit
    do i = 1, n ! simd
      x = 0
      own = 0
      if (mod(i, 3) > 0) then
        do k = 1, limit - mod(i, 5)
          x = x + hashed(i, k) / 2.0**23 / (1 + sqrt(abs(x))) - 0.4
          trail(k, i) = trail(k, i) + nint(100 * x)
          total = total + 1
          own = own + k
          if (abs(x) > 0.9) exit
        end do
      end if
      r(i) = x + own
    end do
    print *, total, sum(trail), trail(:, 1000), r(::41)
  end do

  do i = 1, n ! simd
    x = 0
    k = 0
    do
      k = k + 1
      x = x + hashed(i, k) / 2.0**23 / (1 + sqrt(abs(x)))
      if (k > limit) exit ! in all lanes at once
    end do
    r(i) = x
  end do
  print *, r(::41)

  allocate(p(3, n))
  p = reshape([(i / 7d0, i = 1, 3 * n)], [3, n])
  call lengths(p, r)
  next = 1 + mod(37 * seeds, n)
  c = r * merge(r(next), 2d0, fate > 0) + r(next) ! simd
  print *, c(::37)
  do k = 1, 2
    q = p / spread(maxval(p, dim=1), 1, size(p, 1))
    print *, q(:, ::91)
    p = reshape([(1d0 / i, i = 1, 5 * n)], [5, n]) ! so the guess is wrong from now on
  end do
  r = sum(p, dim=1)
  print *, r(::53)
end program
