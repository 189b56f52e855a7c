module base
  integer, public :: total
  integer :: listed, unlisted                ! expect: missing-access
  integer, pointer, public :: cursor
  public :: listed, bump, twice
  type :: box                                ! expect: missing-access
    integer :: n
  end type box
  interface grow                             ! expect: missing-access
    module procedure bump
  end interface
contains
  subroutine bump()
    total = total + 1
  end subroutine                             ! expect: unnamed-end

  subroutine twice(n)
    integer, intent(inout) :: n
    n = 2 * n
  end subroutine twice

  subroutine sweep(n, a, b, c)               ! expect: missing-access
    integer :: n                             ! expect: missing-intent
    real, dimension(n), intent(in) :: a      ! expect: assumed-shape
    real, dimension(*), intent(in) :: b      ! expect: assumed-shape
    real, dimension(:) :: c
    intent(out) :: c
    c = a + b(1)
  end subroutine sweep
end module                                   ! expect: unnamed-end

module user                                  ! expect: missing-private
  use base
  public :: old, meddle, declared_only
contains
  pure real function old(x)                  ! expect: missing-result type-prefix
    real, intent(in) :: x
    old = x
  end function old

  function meddle(n, text, x) result(m)
    integer, intent(inout) :: n
    character(len=*), intent(out) :: text
    real, intent(out) :: x
    integer :: m
    m = 1
    call twice(m)
    n = 1                                    ! expect: function-side-effect
    total = 2                                ! expect: function-side-effect
    call twice(n)                            ! expect: function-side-effect
    call bump()                              ! expect: function-side-effect
    read *, m, listed                        ! expect: function-side-effect
    write (unit=text, fmt=*) m               ! expect: function-side-effect
    call random_number(x)                    ! expect: function-side-effect
    allocate(cursor)                         ! expect: function-side-effect
    cursor => null()                         ! expect: function-side-effect
    do total = 1, 2                          ! expect: function-side-effect
    end do
  end function meddle

  function declared_only(n) result(m)        ! expect: function-side-effect
    integer, intent(inout) :: n
    integer :: m
    m = n
  end function declared_only
end module user
