! A chain of twelve reactions, integrated with the classical Runge-Kutta method.
! Each of millions of steps takes automatic arrays and the results of array-valued functions.
module kinetics
  implicit none
  private
  public :: advance

  integer, parameter, public :: dp = kind(1.0d0)

contains

  pure function turnover(amount, speed)
    real(dp), intent(in) :: amount(:), speed(:)
    real(dp) :: turnover(size(amount))

    turnover = speed * amount / (1 + amount)
  end function turnover

  pure function rates(amount, speed) result(change)
    real(dp), intent(in) :: amount(:), speed(:)
    real(dp) :: change(size(amount)), flow(size(amount))
    integer :: n

    n = size(amount)
    flow = turnover(amount, speed)
    change(1) = flow(n) - flow(1)
    change(2:) = flow(:n-1) - flow(2:)
  end function rates

  subroutine advance(amount, speed, dt)
    real(dp), intent(inout) :: amount(:)
    real(dp), intent(in) :: speed(:), dt
    real(dp), dimension(size(amount)) :: k1, k2, k3, k4

    k1 = rates(amount, speed)
    k2 = rates(amount + 0.5_dp * dt * k1, speed)
    k3 = rates(amount + 0.5_dp * dt * k2, speed)
    k4 = rates(amount + dt * k3, speed)
    amount = amount + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
  end subroutine advance

end module kinetics

program runge_kutta
  use kinetics
  implicit none
  integer, parameter :: species = 12, steps = 2000000
  real(dp), allocatable :: amount(:), speed(:)
  real(dp) :: peak
  integer :: i, step

  speed = [(1 + 0.3_dp * i, i = 1, species)]
  amount = [(1.0_dp / i, i = 1, species)]
  peak = 0

  do step = 1, steps
    call advance(amount, speed, 2.0e-6_dp)
    peak = max(peak, maxval(amount(2:)))
  end do

  print '(a, es12.4)', 'total amount  ', sum(amount)
  print '(a, es12.4)', 'first species ', amount(1)
  print '(a, es12.4)', 'highest peak  ', peak
end program runge_kutta
