! Each case leaves an array newer on the device, gives a part of it to MPI, and runs kernels that
! span that part. The ranks form a ring. BINDING chooses mpif.h (77), mpi (90) or mpi_f08 (8).
#if BINDING == 8
#define HANDLE(kind) type(kind)
#define ERROR
#else
#define HANDLE(kind) integer
#define ERROR , error
#endif
program buffers
#if BINDING == 8
  use mpi_f08
#elif BINDING == 90
  use mpi
#endif
  implicit none
#if BINDING == 77
  include 'mpif.h'
#endif
  integer, parameter :: n = 64
  real, allocatable :: a(:, :), b(:, :)
  real :: packed(n * n), copy(n * n), got(n * n)
#if BINDING == 8
  asynchronous :: a
#endif
  integer :: rank, ranks, left, right, error, i, j, round
  logical :: is_done
  HANDLE(mpi_request) :: requests(2), one, saved
  HANDLE(mpi_datatype) :: row, seconds, apart
  integer(mpi_address_kind) :: places(2)
  type pair
    real :: both(2)
  end type pair
  type(pair) :: pairs(n)
  real :: head(n), tail(n, n)
  common /both/ head, tail

  call mpi_init(error)
  call mpi_comm_rank(mpi_comm_world, rank, error)
  call mpi_comm_size(mpi_comm_world, ranks, error)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  call mpi_type_vector(n, 1, n, mpi_real, row, error)
  call mpi_type_commit(row, error)
  allocate(a(n, n), b(n, n))
  forall (i = 1:n, j = 1:n) a(i, j) = i + 3 * j + 500 * rank
  b = 0

  ! A derived datatype reaches far past the element that is passed.
  a = a + 1
  call mpi_sendrecv(a(2, 1), 1, row, right, 0, a(1, 1), 1, row, left, 0, mpi_comm_world, &
                    mpi_status_ignore ERROR)
  call show('blocking')

  ! The message arrives after the kernel, whose stores lie between the received elements.
  a = a + 1
  call mpi_irecv(a(1, 1), 1, row, left, 1, mpi_comm_world, one ERROR)
  a(2:, :) = a(2:, :) + 2
  call mpi_barrier(mpi_comm_world ERROR)
  call mpi_send(b(1, 5), n, mpi_real, right, 1, mpi_comm_world ERROR)
  call mpi_wait(one, mpi_status_ignore ERROR)
  call show('late')

  ! A test that fails ends nothing, and nor does the end of another request in the same variable.
  a = a + 1
  call mpi_irecv(a(:, 8), n, mpi_real, left, 2, mpi_comm_world, one ERROR)
  call mpi_test(one, is_done, mpi_status_ignore ERROR)
  saved = one
  call mpi_ibarrier(mpi_comm_world, one ERROR)
  call mpi_wait(one, mpi_status_ignore ERROR)
  a(:, 1:n:2) = a(:, 1:n:2) + 3
  call mpi_barrier(mpi_comm_world ERROR)
  call mpi_isend(a(1, 3), n, mpi_real, right, 2, mpi_comm_world, one ERROR)
  a(:, 2:4:2) = a(:, 2:4:2) + 4
  call mpi_wait(one, mpi_status_ignore ERROR)
  call mpi_wait(saved, mpi_status_ignore ERROR)
  call show('tested')

#if BINDING != 77
  a = a + 1
  call mpi_bcast(comm=mpi_comm_world, root=0, datatype=mpi_real, count=3 * n, buffer=a(1, 20), &
                 ierror=error)
  call show('keywords')
#endif

  a = a + 1
  call mpi_allreduce(mpi_in_place, a(1, 30), 2 * n, mpi_real, mpi_max, mpi_comm_world ERROR)
  a = a + 1
  call mpi_allgather(a(1, 9), n, mpi_real, b, n, mpi_real, mpi_comm_world ERROR)
  call show('collective')

  a = a + 1
  call mpi_iallgather(a(1, 9), n, mpi_real, b, n, mpi_real, mpi_comm_world, one, error)
  b(:, 10:) = b(:, 10:) + 1
  call mpi_wait(one, mpi_status_ignore ERROR)
  call show('started')

  ! A datatype reaches from one structure into the next, or into another variable.
  pairs%both(2) = a(:, 3)
  call mpi_type_vector(n, 1, 2, mpi_real, seconds, error)
  call mpi_type_commit(seconds, error)
  call mpi_allgather(pairs(1)%both(2), 1, seconds, b, n, mpi_real, mpi_comm_world, error)
  call show('components')
  call mpi_get_address(got, places(1), error)
  call mpi_get_address(a, places(2), error)
  call mpi_type_create_hindexed(1, [n], places(2:) - places(1), mpi_real, apart, error)
  call mpi_type_commit(apart, error)
  a = a + 1
  i = 0
  call mpi_pack(got, 1, apart, b, 4 * n, i, mpi_comm_world, error)
  call show('apart')
  a = a + 1
  call mpi_allgather(got, 1, apart, b, n, mpi_real, mpi_comm_world, error)
  call show('gathered apart')

  ! A count reaches from one member of COMMON into the next.
  head = rank
  tail = a + 2
  call mpi_allgather(head, 3 * n, mpi_real, b, 3 * n, mpi_real, mpi_comm_world, error)
  call show('common')
  tail = a + 3
  call mpi_bcast(head, twice(n), mpi_real, 1, mpi_comm_world, error)
  b = b + tail
  call show('counted')

  ! By now nothing is in MPI's hands, so nothing moves for this statement after its first run.
  do round = 1, 20
    a = a + 7
  end do

  call mpi_recv_init(a(1, 40), n, mpi_real, left, 3, mpi_comm_world, requests(1) ERROR)
  call mpi_send_init(a(1, 42), n, mpi_real, right, 3, mpi_comm_world, requests(2) ERROR)
  do round = 1, 3
    a = a + round
    call mpi_start(requests(1) ERROR)
    a(:, 1:n:2) = a(:, 1:n:2) + 5
    call mpi_barrier(mpi_comm_world ERROR)
    call mpi_start(requests(2) ERROR)
    call mpi_waitall(2, requests, mpi_statuses_ignore ERROR)
  end do
  call mpi_request_free(requests(1) ERROR)
  call mpi_request_free(requests(2) ERROR)
  call show('persistent')

  ! No statement reads `packed` after these two, which fuse. MPI does.
  packed = 0
  call mpi_send_init(packed, n * n, mpi_real, right, 4, mpi_comm_world, one ERROR)
  copy = rank
  call mpi_barrier(mpi_comm_world ERROR)
  packed = copy + 6
  got = packed * 2
  call mpi_start(one ERROR)
  call mpi_recv(copy, n * n, mpi_real, left, 4, mpi_comm_world, mpi_status_ignore ERROR)
  call mpi_wait(one, mpi_status_ignore ERROR)
  if (rank == 0) print *, 'packed', sum(copy), sum(got)
  call mpi_finalize(error)

contains

  integer function twice(count)
    integer, intent(in) :: count
    twice = 2 * count
  end function twice

  ! The device must see what arrived.
  subroutine show(title)
    character(*), intent(in) :: title
    b = b + 2 * a
    if (rank == 0) print *, title, sum(dble(b)), sum(dble(a(1, :))), sum(dble(a(:, 8)))
  end subroutine show
end program buffers
