program main
  use solver
  implicit none
  real, allocatable :: u(:), w(:)
  type(grid) :: g
  integer :: counts(n), step, rounds
  external :: outsider
  call fill()
  allocate(u(n), w(n))
  u = 0
  w = twice(table)
  do step = 1, 60
    call relax(u, w)
    call grow()
  end do
  print *, sum(dble(u)), u(2), field(3), entry_at(4)
  table = table + u
  print *, entry_at(5)
  call by_hand(u)
  rounds = 40
  call spin(u, rounds)
  print *, sum(dble(u)), hidden_at(3)
  g%cells = u - 1
  call remake(g, w)
  call relax(u(1:n:2), w(1:n/2) + 1)
  print *, sum(dble(g%cells)), sum(dble(w)), sum(dble(u))
  call beside(u(2), u(1::2))
  counts = 3 + int(u - u)
  call sized(counts)
  call through(outsider, u)
  call outsider(w)
  print *, sum(dble(u)), sum(dble(w)), sum(dble(field))
end program
