"""Seeded programs in which array statements and host code take turns at the same storage."""

import random

N = 48
PRELUDE = f"""
module store
  implicit none
  integer, parameter :: n = {N}
  type :: grid
    integer :: count = 2
    integer, allocatable :: u(:)
    integer :: edge(n)
  end type
  type :: solver
    integer, allocatable :: u(:)
    integer :: edge(n)
  contains
    procedure :: advance, total
  end type
  type :: pair
    integer :: x, y
  end type
  integer :: shared(n), hash = 0
contains
  subroutine note(value)
    integer, value :: value
    hash = modulo(hash * 31 + modulo(value, 1009), 1000003)
  end subroutine
  subroutine advance(self)
    class(solver), intent(inout) :: self
    self%u = modulo(self%u + self%edge, 97)
    self%edge(2) = modulo(self%total(), 97)
    call stir(self%edge)
  end subroutine
  integer function total(self)
    class(solver), intent(in) :: self
    total = sum(self%u) + self%edge(3)
  end function
  subroutine stir(a)
    integer, intent(inout) :: a(:)
    a(1) = a(size(a))
    a = modulo(3 * a + 1, 97)
  end subroutine
  subroutine flat(m, a)
    integer :: m, a(m)
    call stir(a(2:))
    a = modulo(a + a(2), 97)
  end subroutine
  subroutine open_ended(m, a)
    integer :: m, a(*)
    a(1:m) = modulo(a(1:m) * 5, 97)
    call flat(m - 1, a(2))
  end subroutine
  subroutine sized_by(a)
    integer, intent(in) :: a(:)
    integer :: work(modulo(a(2), 7) + 1)
    work = a(1:size(work)) + 1
    call note(sum(work))
  end subroutine
  function shifted(a) result(b)
    integer, intent(in) :: a(:)
    integer :: b(size(a))
    b = cshift(a, 1) + 1
  end function
  pure integer function summed(a)
    integer, intent(in) :: a(:)
    summed = modulo(sum(a), 97)
  end function
end module store
"""
DECLARATIONS = """
  integer, target :: a(n), m(6, n)
  integer, allocatable, target :: b(:), c(:), spare(:)
  integer, pointer :: p(:), q(:)
  type(pair), target :: pairs(n)
  type(grid) :: g, h
  type(solver) :: s
  integer :: i, j, k
  character(400) :: line
  allocate(b(n), c(n), g%u(n), s%u(n))
  do i = 1, n
    a(i) = i; b(i) = 2 * i; c(i) = 3; m(:, i) = i; pairs(i) = pair(i, 5); shared(i) = 7
    g%u(i) = i; g%edge(i) = 1; s%u(i) = 4; s%edge(i) = i
  end do
  p => a
  q => pairs%y
"""
# Each is an array of n elements, with @ for its subscript.
VECTORS = (
    "a(@)", "b(@)", "c(@)", "p(@)", "q(@)", "shared(@)", "m(2, @)", "m(5, @)",
    "g%u(@)", "g%edge(@)", "s%u(@)", "s%edge(@)", "pairs(@)%x", "pairs(@)%y",
)  # fmt: skip
# In these, X and Y are sections of one size, U and V elements, and I and J follow the counter i.
STATEMENTS = (
    *["X = modulo(X + Y, 97)"] * 4,
    *["X = Y + 1"] * 3,
    "where (Y > 40) X = 3",
    "X = shifted(Y)",
    "U = modulo(U + V, 97)",
    "U = summed(Y)",
    "call note(U)",
    "call note(sum(X))",
    "if (U > 40) V = 1",
    "if (U > 60) then; X = 2; else if (V > 30) then; U = 8; end if",
    "do i = 4, 20; I = modulo(J + i, 97); end do",
    "do i = 21, 5, -1; I = i; end do",
    "do i = 4, 20; I = i; call note(J); end do",
    "do i = 4, 20, 3; I = i; end do",
    "do i = 4, 20; if (J > 50) cycle; I = i; end do",
    "do i = 4, modulo(U, 20); I = V; end do",
    "do j = 3, 30; do i = 2, 4; m(i, j) = i + modulo(J, 5); end do; end do",
    "do j = 1, 6; do i = 1, j; m(i, j) = i; end do; end do",
    "do j = 1, 6; m(j, j) = j; end do",
    "m = modulo(m + 1, 97)",
    "call stir(X)",
    "call flat(size(X), X)",
    "call open_ended(size(X), X)",
    "call sized_by(X)",
    "call s%advance()",
    "call note(s%total())",
    "h = g; h%u = h%u + h%edge; call note(h%u(5))",
    "write (line, *) (I, i = 4, 9), J; read (line, *) U, k, V",
    "p => b; p = p + 1; p => a",
    "call move_alloc(b, spare); call move_alloc(c, b); call move_alloc(spare, c)",
    "deallocate(c); allocate(c, source=a)",
    "associate (z => X); z = modulo(z * 2, 97); call note(z(2)); end associate",
)
# gfortran itself mishandles these with a component of each element.
_NEEDS_PLAIN_ARRAYS = ("call flat", "call open_ended", "associate", "X = shifted")


def _statement(choose: random.Random) -> str:
    template = choose.choice(STATEMENTS)
    vectors = VECTORS[:4] + VECTORS[5:12] if template.startswith(_NEEDS_PLAIN_ARRAYS) else VECTORS
    count = choose.choice((10, 16, N))

    def section() -> str:
        step = choose.choice([each for each in (1, 1, 2, -1) if abs(each) * count <= N])
        reach = abs(step) * (count - 1)
        first = choose.randint(1, N - reach)
        ends = (first, first + reach)[:: 1 if step > 0 else -1]
        return f"{ends[0]}:{ends[1]}:{step}"

    subscripts = {
        **{name: section() for name in "XY"},
        **{name: str(choose.randint(1, N)) for name in "UV"},
        **{name: choose.choice(("i", "i + 3", "2 * i", "30 - i")) for name in "IJ"},
    }
    places = {name: choose.choice(vectors).replace("@", at) for name, at in subscripts.items()}
    return template.translate(str.maketrans(places)).replace("; ", "\n")


def random_program(seed: int, statements: int = 60) -> str:
    choose = random.Random(seed)
    body = [f"{_statement(choose)}\nprint *, {number}, hash" for number in range(statements)]
    final = [f"call note({each.replace('@', 'i')})" for each in VECTORS]
    lines = ["do round = 1, 3", *body, "end do", "do i = 1, n", *final, "end do"]
    text = "\n".join([*lines, "print *, hash, m"])
    return f"{PRELUDE}program turns\nuse store\ninteger :: round{DECLARATIONS}{text}\nend program\n"
