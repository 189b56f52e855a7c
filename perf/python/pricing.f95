! The Black-Scholes price of a European option, for perf/from_python.py.
module pricing
  implicit none
  private
  public :: price

  integer, parameter :: dp = selected_real_kind(15)

contains

  elemental function normal_cdf(x) result(p)
    real(kind=dp), intent(in) :: x
    real(kind=dp) :: p, k

    k = 1 / (1 + 0.2316419_dp * abs(x))
    p = 0.3989422804014327_dp * exp(-0.5_dp * x * x) * k * (0.319381530_dp + k * (-0.356563782_dp &
        + k * (1.781477937_dp + k * (-1.821255978_dp + k * 1.330274429_dp))))
    if (x >= 0) then
      p = 1 - p
    end if
  end function normal_cdf

  elemental function price(spot, strike, rate, volatility, years, is_put) result(value)
    real(kind=dp), intent(in) :: spot, strike, rate, volatility, years
    logical, intent(in) :: is_put
    real(kind=dp) :: value, deviation, d1, discounted

    deviation = volatility * sqrt(years)
    d1 = (log(spot / strike) + (rate + 0.5_dp * volatility**2) * years) / deviation
    discounted = strike * exp(-rate * years)
    value = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - deviation)
    if (is_put) then
      value = value + discounted - spot
    end if
  end function price

end module pricing
