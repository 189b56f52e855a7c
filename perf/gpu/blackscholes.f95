! Prices European options. The arguments are a size and a number of rounds.
! The second pass is timed, up to the read of one element, which waits for the GPU.
program blackscholes
  implicit none
  integer, parameter :: dp = selected_real_kind(15), long = selected_int_kind(18)
  real, dimension(:), allocatable :: prices, spot, strike, years
  integer, dimension(:), allocatable :: is_put
  real(kind=dp) :: sampled
  integer(kind=long) :: started, ended, ticks
  integer :: n, rounds, pass, round, i
  character(len=20) :: argument

  call get_command_argument(1, argument)
  read (unit=argument, fmt=*) n
  call get_command_argument(2, argument)
  read (unit=argument, fmt=*) rounds
  allocate(prices(n), spot(n), strike(n), years(n), is_put(n))
  forall (i = 1:n)
    spot(i) = 60.0 + 0.125 * modulo(i, 101)
    strike(i) = 60.0 + 0.125 * modulo(i, 89)
    years(i) = 0.5 + 0.0625 * modulo(i, 31)
    is_put(i) = modulo(i, 7) / 4
  end forall

  sampled = 0
  do pass = 1, 2
    call system_clock(started, ticks)
    do round = rounds, 1, -1
      prices = price(spot, strike, years, is_put, 0.02, 0.2 + 0.01 * modulo(round, 16))
    end do
    sampled = sampled + prices(n)
    call system_clock(ended)
  end do

  write (unit=0, fmt="(a, f0.9)") "seconds ", real(ended - started, kind=dp) / ticks
  print "(a, es12.4)", "sampled", sampled
  print "(a, es12.4)", "mean   ", sum(real(prices, kind=dp)) / n

contains

  elemental function normal_cdf(x) result(p)
    real, intent(in) :: x
    real :: p
    real :: k, density

    density = 0.39894228 * exp(-0.5 * x * x)
    k = 1.0 / (1.0 + 0.2316419 * abs(x))
    p = density * k * (0.319381530 + k * (-0.356563782 + k * (1.781477937 &
        + k * (-1.821255978 + k * 1.330274429))))
    if (x >= 0.0) then
      p = 1.0 - p
    end if
  end function normal_cdf

  elemental function price(spot, strike, years, is_put, rate, volatility) result(value)
    real, intent(in) :: spot, strike, years, rate, volatility
    integer, intent(in) :: is_put
    real :: value
    real :: width, d1, discounted, n1, n2

    width = volatility * sqrt(years)
    d1 = (log(spot / strike) + (rate + 0.5 * volatility**2) * years) / width
    discounted = strike * exp(-rate * years)
    n1 = normal_cdf(d1)
    n2 = normal_cdf(d1 - width)
    if (is_put == 0) then
      value = spot * n1 - discounted * n2
    else
      value = discounted * (1.0 - n2) - spot * (1.0 - n1)
    end if
  end function price

end program blackscholes
