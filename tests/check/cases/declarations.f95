program declarations
  integer, parameter :: dp = selected_real_kind(15)
  type point                                 ! expect: double-colon type-outside-module
    real x                                   ! expect: double-colon
    real :: y(2), size                       ! expect: dimension-attribute reserved-name
  end type                                   ! expect: unnamed-end
  real a                                     ! expect: double-colon
  real(8) :: b                               ! expect: kind-form
  real(dp) :: c                              ! expect: kind-form
  real(kind=8) :: d                          ! expect: kind-form
  real(kind=kind(1.0)) :: e                  ! expect: kind-form
  character(len=2, kind=1) :: f              ! expect: kind-form
  real :: g(3), &                            ! expect: dimension-attribute
          h, &
          p(2, 2)                            ! expect: dimension-attribute
  double precision :: q                      ! expect: double-precision
  real*8 :: r                                ! expect: star-size
  character :: s*4                           ! expect: star-size
  integer :: m
  parameter (m = 3)                          ! expect: double-colon
  dimension t(3)                             ! expect: dimension-attribute implicit-type
  save h                                     ! expect: double-colon
  common /shared/ a                          ! expect: common
  equivalence (b, c)                         ! expect: equivalence
  u = 1.0                                    ! expect: implicit-type
  u = 2.0
  g = (/ (j, j = 1, 3) /)                    ! expect: implicit-type
  forall (k = 1:3) g(k) = 0.0                ! expect: implicit-type
  u = outside(u)                             ! expect: implicit-type
end                                          ! expect: unnamed-end

subroutine by_letter(x)                      ! expect: implicit-type missing-intent
  implicit real (a-z)                        ! expect: implicit-type
  x = 1.0
end subroutine by_letter

block data                                   ! expect: data
  real :: a
  common /shared/ a                          ! expect: common
  data a /1.0/                               ! expect: data
end
