! What host.f90 calls. All is declared pure, so that a site may stand in a pure procedure.
module esharp_runtime
  use, intrinsic :: iso_c_binding, only: c_bool, c_double, c_int, c_int64_t
  implicit none
  private
  public :: esharp_enter, esharp_leave, esharp_team, esharp_blocks, esharp_overlap, esharp_describe
  public :: esharp_running_sum, esharp_matmul, esharp_complex_matmul

  logical(c_bool), bind(c), public :: esharp_profiling

  type, bind(c), public :: esharp_view
    integer(c_int64_t) :: base, lower(15), extent(15), stride(15)
  end type esharp_view

  interface
    ! These two stand around a site while esharp_profiling is set.
    pure subroutine esharp_enter(started) bind(c)
      import
      real(c_double), intent(out) :: started
    end subroutine esharp_enter

    pure subroutine esharp_leave(site, started) bind(c)
      import
      integer(c_int), value :: site
      real(c_double), value :: started
    end subroutine esharp_leave

    ! How many threads a loop of the threads tier should take for its blocks and cycles of work.
    pure subroutine esharp_team(site, blocks, cycles, threads) bind(c)
      import
      integer(c_int), value :: site
      integer(c_int64_t), value :: blocks
      real(c_double), value :: cycles
      integer(c_int), intent(out) :: threads
    end subroutine esharp_team

    ! The blocks that fall to the calling thread, in a region of the threads tier.
    pure subroutine esharp_blocks(first, last) bind(c)
      import
      integer(c_int64_t), intent(out) :: first, last
    end subroutine esharp_blocks

    ! Whether the address ranges of two arrays meet.
    pure logical(c_bool) function esharp_overlap(a, b) bind(c)
      import
      type(*), intent(in) :: a(..), b(..)
    end function esharp_overlap

    ! Sets all of the view but its lower bounds.
    pure subroutine esharp_describe(variable, view) bind(c)
      import
      type(*), intent(in), target :: variable(..)
      type(esharp_view), intent(inout) :: view
    end subroutine esharp_describe

    ! Replaces each count by the sum of the counts up to and including it.
    pure subroutine esharp_running_sum(site, n, counts) bind(c)
      import
      integer(c_int), value :: site
      integer(c_int64_t), value :: n
      integer(c_int64_t), intent(inout) :: counts(*)
    end subroutine esharp_running_sum

    ! c = matmul(a, b) for matrices of one real kind, 4 or 8, with any strides. c overlaps neither.
    pure subroutine esharp_matmul(site, c, a, b) bind(c)
      import
      integer(c_int), value :: site
      type(*), intent(inout) :: c(..)
      type(*), intent(in) :: a(..), b(..)
    end subroutine esharp_matmul

    ! The same for complex matrices.
    pure subroutine esharp_complex_matmul(site, c, a, b) bind(c)
      import
      integer(c_int), value :: site
      type(*), intent(inout) :: c(..)
      type(*), intent(in) :: a(..), b(..)
    end subroutine esharp_complex_matmul
  end interface
end module esharp_runtime
