! Loops whose proof needs a test at run time. Each subroutine is called where its test must fail,
! and where it must pass, so a loop marked `passes` runs in parallel. One marked `fails` never does.
module kernels
  implicit none
  integer, parameter :: p = 10007
  type holder
    integer, pointer :: v(:)
  end type
contains
  subroutine box(a, nx, ny, nz, mx, my)
    integer :: a(*), nx, ny, nz, mx, my, i, j, k, c
    do k = 1, nz  ! passes
      do j = 1, ny
        do i = 2, nx
          c = i + mx * ((j - 1) + my * (k - 1))
          a(c) = modulo(3 * a(c) + a(c - 1) + k, p)
        end do
      end do
    end do
  end subroutine

  subroutine grids(w, from, to, nx, ny)
    integer :: w(*), from, to, nx, ny, i, j
    do j = 1, ny  ! passes
      do i = 1, nx
        w(to + i + (j - 1) * nx) = modulo(w(from + i + (j - 1) * nx) * 3 + j, p)
      end do
    end do
  end subroutine

  subroutine tiles(a, n, w, step)
    integer :: a(*), n, w, step, first, i
    do first = 1, n, step  ! passes
      do i = first, min(n, first + w - 1)
        a(i) = modulo(5 * a(i) + first, p)
      end do
    end do
  end subroutine

  subroutine blocks(a, b, m, n, w, step)
    integer :: m, n, w, step, a(m, n), b(m, n), ib, jb, i, j
    do jb = 2, n, step  ! passes
      do ib = 1, m, step
        do j = jb, min(n, jb + w - 1)
          do i = ib, min(m, ib + w - 1)
            a(i, j) = modulo(5 * a(i, j) + b(i, j - 1) + ib, p)
          end do
        end do
      end do
    end do
  end subroutine

  subroutine columns(a, lda, m, n, k)
    integer :: lda, a(lda, *), m, n, k, i, j
    do j = 2, n  ! passes
      do i = 1, m
        a(i, j) = modulo(a(i, j) * 7 + a(i, k), p)
      end do
    end do
  end subroutine

  subroutine sparse(n, ia, ja, x, y)
    integer :: n, ia(*), ja(*), x(*), y(*), i, k, t
    do i = 1, n  ! passes
      t = i
      do k = ia(i), ia(i + 1) - 1
        t = t + x(ja(k) + 1)
      end do
      y(i) = modulo(t, p)
    end do
  end subroutine

  subroutine rows(n, first, last, a)
    integer :: n, first(n), last(n), a(*), i, k
    do i = 1, n  ! passes
      do k = first(i), last(i)
        a(k) = modulo(a(k) * 11 + i, p)
      end do
    end do
  end subroutine

  subroutine lists(list, rows, n, most)
    integer :: rows, list(rows, *), n, most, i, j, m
    do i = 1, n  ! passes
      m = 0
      do j = 1, 40
        if (mod(i + j, 3) == 0) cycle
        if (m == most) exit
        m = m + 1
        list(m, i) = modulo(list(m, i) * 13 + j, p)
      end do
    end do
  end subroutine

  subroutine chosen(a, order, n)
    integer :: a(:), order(:), n, i, j, k
    do i = 1, n  ! passes
      j = order(i)
      do k = 1, 3
        if (a(j) > k) a(j) = modulo(a(j) * 17 + i, p)
      end do
    end do
  end subroutine

  subroutine looked_up(a, table, n)
    integer :: a(n), table(*), n, i
    do i = 1, n  ! passes
      a(i) = modulo(a(i) + table(1 + modulo(a(i), 7) * a(i) / 200), p)
    end do
  end subroutine

  subroutine scaled(a, s, n)
    integer :: a(1), s, n, i
    do i = 1, n  ! passes
      a(i) = modulo(a(i) * s + i, p)
    end do
  end subroutine

  subroutine swapped(t, old, new, n)
    type(holder) :: t(2)
    integer :: old, new, n, i
    do i = 2, n  ! passes
      t(new)%v(i) = modulo(t(old)%v(i - 1) * 19 + i, p)
    end do
  end subroutine
end module

program tested_arrays
  use kernels
  implicit none
  integer, parameter :: n = 4000
  character(len=20) :: deck = "30"
  integer, target :: a(n), b(n)
  integer :: ia(201), ja(600), g(20, 200), i, j, k, many
  integer(1) :: small
  type(holder) :: t(2)

  read (deck, *) many
  a = [(mod(i * i, p), i = 1, n)]
  b = a(n:1:-1)
  g = reshape(a, shape(g))
  ia = [(1 + 3 * i - mod(i, 2), i = 0, 200)]
  ja = [(mod(i * 37, 400), i = 1, 600)]

  call box(a, 10, 10, 30, 10, 9); call show("planes overlap")
  call box(a, 10, 10, 30, 11, 10); call show("planes apart")
  call grids(a, 0, 1999, 20, 100); call show("grids overlap")
  call grids(a, 0, 2000, 20, 100); call show("grids apart")
  call tiles(a, n, 40, 32); call show("tiles overlap")
  call tiles(a, n, 32, 32); call show("tiles apart")
  call blocks(a, b, 50, 80, 9, 8); call show("blocks overlap")
  call blocks(a, b, 50, 80, 8, 8); call show("blocks apart")
  call columns(a, 20, 30, 100, 1); call show("past the column")
  call columns(a, 20, 20, 100, 50); call show("its own column")
  call columns(a, 20, 20, 100, 1); call show("another column")
  call sparse(200, ia, ja, a, a(400)); call show("gathers what it stores")
  call sparse(200, ia, ja, a, a(401)); call show("gathers from before")
  call rows(200, ia, ia(2:), a); call show("rows share their ends")
  call rows(200, ia, ia(2:) - 1, a); call show("rows apart")
  call lists(a, 10, 300, 12); call show("lists too long")
  call lists(a, 10, 300, -1); call show("lists with no limit")
  call lists(a, 10, 300, 10); call show("lists that fit")
  call chosen(a, ja + 1, 600); call show("indices repeat")
  call chosen(a, ja + 1, 400); call show("indices distinct")
  call looked_up(a, a(1990), 2000); call show("table in the array")
  call looked_up(a, a(2001), 2000); call show("table after the array")
  call scaled(a, b(7), n); call show("scalar apart")
  t(1)%v => a
  t(2)%v => a
  call swapped(t, 1, 2, n); call show("one target")
  t(2)%v => b
  call swapped(t, 2, 2, n); call show("one pointer")
  call swapped(t, 1, 2, n); call show("two targets")

  do j = 1, 190  ! fails
    do i = 1, many
      g(i, j) = modulo(g(i, j) * 23 + j, p)
    end do
  end do
  do i = 1, 1000
    k = modulo(i * 1103515245, 1009) + 1
    a(k) = modulo(a(k) * 29 + a(k) / 3, p)
  end do
  do i = 1, 1000
    small = int(i, 1)
    b(small + 200) = modulo(b(small + 200) * 31 + b(small + 200) / 3, p)
  end do
  call show("false bounds and wrapping")

contains

  subroutine show(label)
    character(len=*), intent(in) :: label
    integer(8) :: h
    integer :: q
    h = 0
    do q = 1, n
      h = modulo(h * 1000003_8 + a(q) + 3 * b(q) + 7 * g(1 + mod(q, 20), 1 + (q - 1) / 20), 2147483647_8)
    end do
    print "(a, t36, i10)", label, h
  end subroutine
end program
