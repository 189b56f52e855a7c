! What host.f90 calls. All is declared pure, so that a site may stand in a pure procedure.
module esharp_runtime
  use, intrinsic :: iso_c_binding, only: c_bool, c_double, c_int, c_int64_t
  implicit none
  private
  public :: esharp_team, esharp_blocks, esharp_overlap, esharp_describe
  public :: esharp_count, esharp_count_inline
  public :: esharp_running_sum, esharp_matmul, esharp_complex_matmul
  public :: esharp_start_span, esharp_widen_span, esharp_apart, esharp_apart_or_in_step
  public :: esharp_start_object_span, esharp_widen_object_span, esharp_all_apart
  public :: esharp_span_between, esharp_object_address, esharp_type_table, esharp_mapped
  public :: esharp_idle_zero, esharp_choose, esharp_end_choice
  public :: esharp_one_to_one, esharp_distinct, esharp_disjoint, esharp_address, esharp_keep_order
  public :: esharp_settle, esharp_settle_to_read, esharp_settle_to_store, esharp_go_back
  public :: esharp_retain, esharp_release, esharp_lend_array, esharp_lend_structure

  logical(c_bool), bind(c), public :: esharp_profiling, esharp_counting
  ! Whether loops have ever waited in a chain, and whether some do now.
  logical(c_bool), bind(c), public :: esharp_chaining, esharp_pending

  type, bind(c), public :: esharp_view
    integer(c_int64_t) :: base, lower(15), extent(15), stride(15), rank, bytes
  end type esharp_view

  ! The memory of some evenly spaced elements, as in esharp_spans.h.
  type, bind(c), public :: esharp_span
    integer(c_int64_t) :: bytes, origin, low, high, rank, stride(7), count(7)
  end type esharp_span

  interface
    ! It stands ahead of a site's parallel code, and is called while esharp_profiling is set.
    pure subroutine esharp_count(site) bind(c)
      import
      integer(c_int), value :: site
    end subroutine esharp_count

    ! The same for the user's own statement, while esharp_counting is set.
    pure subroutine esharp_count_inline(site) bind(c)
      import
      integer(c_int), value :: site
    end subroutine esharp_count_inline

    ! Negative if the user's own code should run in place of the kernels. If its size is over 1,
    ! esharp_end_choice must follow that run.
    pure integer(c_int) function esharp_choose(site, work, traits) bind(c)
      import
      integer(c_int), value :: site, traits
      integer(c_int64_t), value :: work
    end function esharp_choose

    pure subroutine esharp_end_choice(site, choice) bind(c)
      import
      integer(c_int), value :: site, choice
    end subroutine esharp_end_choice

    ! Runs the loops that wait, and ends each hold.
    pure subroutine esharp_settle() bind(c)
    end subroutine esharp_settle

    ! These run them only if the host would otherwise see or change a number out of turn.
    pure subroutine esharp_settle_to_read(place) bind(c)
      !GCC$ attributes no_arg_check :: place
      type(*), intent(in) :: place
    end subroutine esharp_settle_to_read

    pure subroutine esharp_settle_to_store(place) bind(c)
      !GCC$ attributes no_arg_check :: place
      type(*), intent(in) :: place
    end subroutine esharp_settle_to_store

    ! These stand around a call. Meanwhile, esharp_go_back leaves the loops waiting.
    pure subroutine esharp_retain() bind(c)
    end subroutine esharp_retain

    pure subroutine esharp_release() bind(c)
    end subroutine esharp_release

    pure subroutine esharp_go_back() bind(c)
    end subroutine esharp_go_back

    ! They do nothing, but tell the optimiser that any later call may reach the argument.
    pure subroutine esharp_lend_array(array) bind(c)
      type(*), intent(in), target :: array(..)
    end subroutine esharp_lend_array

    pure subroutine esharp_lend_structure(structure) bind(c)
      !GCC$ attributes no_arg_check :: structure
      type(*), intent(in), target :: structure
    end subroutine esharp_lend_structure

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

    ! Makes a span of all the memory from one element to another.
    pure subroutine esharp_span_between(span, first, bytes, last) bind(c)
      import
      type(esharp_span), intent(out) :: span
      !GCC$ attributes no_arg_check :: first, last
      type(*), intent(in) :: first, last
      integer(c_int64_t), value :: bytes
    end subroutine esharp_span_between

    ! Makes a span of one element.
    pure subroutine esharp_start_span(span, first, bytes) bind(c)
      import
      type(esharp_span), intent(out) :: span
      !GCC$ attributes no_arg_check :: first
      type(*), intent(in) :: first
      integer(c_int64_t), value :: bytes
    end subroutine esharp_start_span

    ! Adds an axis, which has `count` elements from the span's first one to `last`.
    pure subroutine esharp_widen_span(span, last, count) bind(c)
      import
      type(esharp_span), intent(inout) :: span
      !GCC$ attributes no_arg_check :: last
      type(*), intent(in) :: last
      integer(c_int64_t), value :: count
    end subroutine esharp_widen_span

    ! The same two for objects, which gfortran passes to no BIND(C) procedure. As procedures of
    ! the module, they have names that no option changes.
    pure module subroutine esharp_start_object_span(span, first, bytes)
      type(esharp_span), intent(out) :: span
      class(*), intent(in) :: first
      integer(c_int64_t), value :: bytes
    end subroutine esharp_start_object_span

    pure module subroutine esharp_widen_object_span(span, last, count)
      type(esharp_span), intent(inout) :: span
      class(*), intent(in) :: last
      integer(c_int64_t), value :: count
    end subroutine esharp_widen_object_span

    ! TARGET tells the optimiser that the result leads to the object.
    elemental integer(c_int64_t) module function esharp_object_address(object)
      class(*), intent(in), target :: object
    end function esharp_object_address

    ! The address of gfortran's table for the object's dynamic type.
    pure integer(c_int64_t) module function esharp_type_table(object)
      class(*), intent(in) :: object
    end function esharp_type_table

    ! Whether two spans surely share no byte.
    pure logical(c_bool) function esharp_apart(a, b) bind(c)
      import
      type(esharp_span), intent(in) :: a, b
    end function esharp_apart

    ! The same, or else whether they are the same elements in the same order.
    pure logical(c_bool) function esharp_apart_or_in_step(a, b) bind(c)
      import
      type(esharp_span), intent(in) :: a, b
    end function esharp_apart_or_in_step

    ! Whether each of the first `stored` spans is apart from all the others.
    pure logical(c_bool) function esharp_all_apart(spans, count, stored) bind(c)
      import
      type(esharp_span), intent(in) :: spans(*)
      integer(c_int64_t), value :: count, stored
    end function esharp_all_apart

    ! Whether no two elements of a span share a byte.
    pure logical(c_bool) function esharp_one_to_one(span) bind(c)
      import
      type(esharp_span), intent(in) :: span
    end function esharp_one_to_one

    ! Whether no integer comes twice. Above rank 1, the array must be contiguous.
    pure logical(c_bool) function esharp_distinct(keys) bind(c)
      import
      type(*), intent(in) :: keys(..)
    end function esharp_distinct

    ! Whether no two ranges meet. Both arrays are contiguous, and of kind 8.
    pure logical(c_bool) function esharp_disjoint(lows, highs) bind(c)
      import
      type(*), intent(in) :: lows(..), highs(..)
    end function esharp_disjoint

    pure integer(c_int64_t) function esharp_address(place) bind(c)
      import
      !GCC$ attributes no_arg_check :: place
      type(*), intent(in) :: place
    end function esharp_address

    pure logical(c_bool) function esharp_mapped(from, to) bind(c)
      import
      integer(c_int64_t), value :: from, to
    end function esharp_mapped

    pure real(c_double) function esharp_idle_zero() bind(c)
      import
    end function esharp_idle_zero

    ! It does nothing, but the optimiser moves no load or store across it.
    pure subroutine esharp_keep_order() bind(c)
    end subroutine esharp_keep_order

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
