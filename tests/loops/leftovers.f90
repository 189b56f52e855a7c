! Values that outlast a trip or a loop where no statement plainly reads them, and copies that show.
module habits
  real :: a(20, 300), b(900)
contains
  subroutine reset
    !esharp serial
    do j = 1, 300
      a(:, j) = [(mod(37 * (i + 20 * j), 101) + 1, i = 1, 20)]
    end do
    b = 0
  end subroutine

  subroutine show
    print *, sum(dble(a) * spread([(i, i = 1, 20)], 2, 300)), sum(dble(b) * [(i, i = 1, 900)])
    call reset
  end subroutine

  subroutine shrinking_work_array
    real :: w(20)
    w = 0
    do more = 1, 3
      n = 16 - more
      do j = 1, 300 ! simd
        do k = 1, n
          w(k) = a(k, j) + more
        end do
        b(j) = b(j) + w(1) + w(n + 1)
      end do
    end do
  end subroutine

  subroutine scalar_of_an_empty_loop
    do n = 8, 0, -8
      do j = 1, 300 ! simd
        do k = 1, n
          t = a(k, j)
          a(k, j) = 2 * t
        end do
        b(j) = b(j) + t
      end do
      if (b(1) < 0) print *, n
    end do
  end subroutine

  subroutine large_local(n, m)
    real :: w(20000)
    do j = 1, 300 ! simd
      do k = 1, n
        w(k) = a(k, j)
      end do
      b(j) = b(j) + w(m)
    end do
  end subroutine

  subroutine changed_terms
    integer :: counts(300), total, old
    counts = 3
    total = 900
    do i = 1, 300 ! simd
      total = total - counts(i)
      counts(i) = mod(i, 5)
      total = total + counts(i)
    end do
    k = 0
    do i = 1, 300
      old = counts(i)
      counts(i) = old + mod(i, 2)
      k = k + counts(i) - old + 1
      b(k) = i
    end do
    print *, total, k
  end subroutine

  subroutine reverse(n, x, y)
    real :: x(n), y(n)
    do k = 1, n
      y(k) = x(n + 1 - k)
    end do
  end subroutine

  subroutine divide(n, s, y)
    real :: y(n)
    do k = 1, n
      y(k) = y(k) / s
    end do
  end subroutine

  subroutine packed_rows
    do i = 1, 20 ! simd
      call reverse(300, a(i, :), a(i, :))
    end do
    do i = 1, 20 ! simd
      call divide(4, a(i, 1), a(i, 1:4))
    end do
    do j = 1, 300 ! simd
      call reverse(10, a(::2, j), a(::2, j))
    end do
  end subroutine

  recursive real function halved(x, at, times) result(r)
    real :: x(*)
    integer :: at, times
    r = x(at) / 2
    if (times > 0) r = r + halved(x, at, times - 1) / 2
  end function

  subroutine past_a_member
    common /cells/ ghosts(4), cells(900)
    ghosts = 1
    cells = 2
    do i = 2, 900 ! serial
      cells(i) = halved(ghosts, i + 3, 1) + i
    end do
    do i = 1, 4 ! threads
      ghosts(i) = halved(cells, i, 1)
    end do
    b = cells + sum(ghosts)
  end subroutine

  subroutine past_a_dummy(x, y, n)
    real :: x(1), y(1)
    do i = 2, n ! serial
      y(i) = halved(x, i, 1) + i
    end do
  end subroutine

  subroutine real_bounds(x)
    do i = x / 7, 3 * x, sqrt(x) / 5 ! simd
      b(i) = i
    end do
    print *, i
  end subroutine
end module

function last_doubled(x, n)
  integer :: x(n)
  entry last_again(x, n)
  do i = 1, n ! simd
    last_again = 2 * x(i)
    x(i) = last_again + 1
  end do
end function

subroutine update(x, n, job)
  integer :: x(n)
  entry scaled_update(x, n, job, k)
  do i = 1, n ! serial
    if (job == 2) x(i) = k * x(i)
    x(i) = x(i) + 1
  end do
  return
  entry shifted(x, n, m)
  do i = 1, n ! simd
    x(i) = x(i) + m
  end do
end subroutine

program leftovers
  use habits
  integer :: numbers(300) = 4
  call reset
  call shrinking_work_array
  call show
  call scalar_of_an_empty_loop
  call show
  call large_local(20, 20)
  call large_local(10, 15)
  call show
  call changed_terms
  call show
  call packed_rows
  call show
  call past_a_member
  call past_a_dummy(b(1), b(2), 800)
  call show
  call real_bounds(250.5)
  call show
  call update(numbers, 300, 1)
  call scaled_update(numbers, 300, 2, 3)
  call shifted(numbers, 300, 5)
  print *, last_doubled(numbers, 300)
end program
