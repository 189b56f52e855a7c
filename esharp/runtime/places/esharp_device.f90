! What host.f90 calls to keep its copy of an array current. All is declared pure, so that a call may
! stand in a pure procedure. TARGET keeps gfortran from moving a load or a store across one.
module esharp_device
  use, intrinsic :: iso_c_binding, only: c_bool, c_int
  implicit none
  private :: c_bool, c_int

  ! There is a driver, so a kernel may yet run on a GPU.
  logical(c_bool), bind(c) :: esharp_has_device
  ! The GPU is open. A pure function may open it, so the optimiser must not remember this.
  logical(c_bool), bind(c), volatile :: esharp_on_device

  ! What the host is about to do. To replace is to store to all of it, and read none.
  integer(c_int), parameter :: esharp_to_read = 0, esharp_to_write = 1, esharp_to_replace = 2
  ! Added to those, where the statement calls something that may launch a kernel: each such kernel
  ! hands the data back, until esharp_end_holds or for good.
  integer(c_int), parameter :: esharp_held = 4, esharp_held_for_good = 8

  interface
    pure subroutine esharp_acquire(variable, how) bind(c)
      import
      type(*), intent(in), target :: variable(..)
      integer(c_int), value :: how
    end subroutine esharp_acquire

    ! For a scalar that is polymorphic or has bound procedures, which type(*) does not take.
    pure subroutine esharp_acquire_object(object, how)
      import
      class(*), intent(in), target :: object
      integer(c_int), value :: how
    end subroutine esharp_acquire_object

    ! Only if the array is not contiguous, for then gfortran packs it for the call that follows.
    pure subroutine esharp_acquire_if_copied(array, how) bind(c)
      import
      type(*), intent(in), target :: array(..)
      integer(c_int), value :: how
    end subroutine esharp_acquire_if_copied

    ! All that modules, COMMON and pointers lead to.
    pure subroutine esharp_acquire_shared(how) bind(c)
      import
      integer(c_int), value :: how
    end subroutine esharp_acquire_shared

    pure subroutine esharp_acquire_all(how) bind(c)
      import
      integer(c_int), value :: how
    end subroutine esharp_acquire_all

    ! All the storage that holds the array. Only ranks can tell what that is, so a device gives back
    ! what is shared, or everything.
    pure subroutine esharp_acquire_around(array, how, is_shared) bind(c)
      import
      type(*), intent(in), target :: array(..)
      integer(c_int), value :: how
      logical(4), value :: is_shared
    end subroutine esharp_acquire_around

    ! To read, for an expression that is written out. Rank 0 may let go of it after the next call that is first.
    pure subroutine esharp_peek(array, is_first) bind(c)
      import
      type(*), intent(in), target :: array(..)
      logical(4), value :: is_first
    end subroutine esharp_peek

    ! The same as esharp_acquire_shared, unless the link found the marker that has this key.
    pure subroutine esharp_acquire_for_callee(how, key) bind(c)
      import
      integer(c_int), value :: how
      integer(8), value :: key
    end subroutine esharp_acquire_for_callee

    ! The same, unless the callee has that marker, or has this seal and can know no address. 0 is no marker.
    pure subroutine esharp_acquire_unless_sealed(how, key, seal) bind(c)
      import
      integer(c_int), value :: how
      integer(8), value :: key, seal
    end subroutine esharp_acquire_unless_sealed

    ! No call of a driver may come before the first, or after the second, which also precedes STOP.
    pure subroutine esharp_begin_program() bind(c)
    end subroutine esharp_begin_program

    pure subroutine esharp_end_program(has_unseen_code) bind(c)
      logical(4), value :: has_unseen_code
    end subroutine esharp_end_program

    ! Before code that is not in view. It may end the program, and it may leave buffers with MPI.
    pure subroutine esharp_call_out(may_keep_buffers) bind(c)
      logical(4), value :: may_keep_buffers
    end subroutine esharp_call_out

    ! Around a procedure that other files can call. What its callers hold comes back at the end.
    pure subroutine esharp_arrive() bind(c)
    end subroutine esharp_arrive

    ! A dummy for which the procedure has no other calls. It may lie between a kernel's elements.
    pure subroutine esharp_hold(dummy, how) bind(c)
      import
      type(*), intent(in), target :: dummy(..)
      integer(c_int), value :: how
    end subroutine esharp_hold

    pure subroutine esharp_depart() bind(c)
    end subroutine esharp_depart

    ! A buffer of MPI's, until the statement ends. A negative count stands for all of the array.
    pure subroutine esharp_message(buffer, how, count, datatype) bind(c)
      import
      type(*), intent(in), target :: buffer(..)
      ! By address: gfortran 16 crashes on the descriptor of a constant structure.
      !GCC$ attributes no_arg_check :: datatype
      type(*), intent(in) :: datatype(*)
      integer(c_int), value :: how
      integer(8), value :: count
    end subroutine esharp_message

    ! One that may lie anywhere.
    pure subroutine esharp_any_message() bind(c)
    end subroutine esharp_any_message

    ! MPI goes on using the statement's buffers, until this request ends or else for good.
    pure subroutine esharp_start_request(request) bind(c)
      type(*), intent(in), target :: request(..)
    end subroutine esharp_start_request

    pure subroutine esharp_keep_messages() bind(c)
    end subroutine esharp_keep_messages

    ! The statement may complete some of these.
    pure subroutine esharp_end_requests(requests, count) bind(c)
      type(*), intent(in), target :: requests(..)
      integer(8), value :: count
    end subroutine esharp_end_requests

    pure subroutine esharp_free_request(request) bind(c)
      type(*), intent(in), target :: request(..)
    end subroutine esharp_free_request

    pure subroutine esharp_begin_holds() bind(c)
    end subroutine esharp_begin_holds

    pure subroutine esharp_end_holds() bind(c)
    end subroutine esharp_end_holds

    ! Says that an actual argument outlives the call. The lender is the number of the procedure
    ! whose dummy it is, -1 for a pointer, and else 0.
    pure subroutine esharp_lend(variable, lender) bind(c)
      import
      type(*), intent(in), target :: variable(..)
      integer(c_int), value :: lender
    end subroutine esharp_lend

    ! As a procedure ends. A dummy that no caller has lent may be a temporary, and so comes back.
    pure subroutine esharp_return(dummy, procedure, is_target) bind(c)
      import
      type(*), intent(in), target :: dummy(..)
      integer(c_int), value :: procedure
      logical(4), value :: is_target
    end subroutine esharp_return

    ! The same for a local, whose value is no longer wanted.
    pure subroutine esharp_forget(local, even_if_static) bind(c)
      import
      type(*), intent(in), target :: local(..)
      logical(4), value :: even_if_static
    end subroutine esharp_forget
  end interface
end module esharp_device

! It stands outside the module, since a procedure that is declared pure cannot use loc.
subroutine esharp_acquire_object(object, how)
  use, intrinsic :: iso_c_binding, only: c_int, c_intptr_t
  implicit none
  class(*), intent(in), target :: object
  integer(c_int), value :: how
  interface
    subroutine esharp_acquire_bytes(first, count, how) bind(c)
      import
      integer(c_intptr_t), value :: first, count
      integer(c_int), value :: how
    end subroutine esharp_acquire_bytes
  end interface
  call esharp_acquire_bytes(loc(object), storage_size(object, c_intptr_t) / 8, how)
end subroutine esharp_acquire_object
