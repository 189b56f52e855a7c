"""libgfortran leaves a field unset in the arrays that it allocates, and strides come from it."""

from gpu_support import agree_on_gpu
from support import agree

TABLES = """
module tables
  type pair
    real :: x, y
  end type
  type holder
    real, allocatable :: cells(:, :)
  end type
  real, allocatable, private :: hidden(:, :)
contains
  subroutine fill(values)
    real :: values(:)
    hidden = reshape(values, [2, 3])
  end subroutine
  elemental real function entry_of(k)
    integer, intent(in) :: k
    entry_of = hidden(2, 1 + mod(k, 3))
  end function
  subroutine square(given)
    real, allocatable, intent(in) :: given(:, :)
    real :: result(40, 40)
    result = matmul(given, transpose(given))
    print *, result(1, 1), result(40, 3)
  end subroutine
end module
"""

NUMBERS = f"""{TABLES}
program main
  use tables
  real, allocatable :: m(:, :), host(:, :)
  real, allocatable, target :: shifted(:, :)
  real, pointer :: part(:, :)
  type(pair), allocatable :: pairs(:, :)
  type(pair) :: flat(4000)
  type(holder) :: box
  real :: b(4000), c(5000), r(40, 40)
  integer :: i
  do i = 1, 4000
    b(i) = mod(i, 7)
    flat(i) = pair(mod(i, 5), mod(i, 3))
  end do
  m = reshape(b, [40, 100])
  box%cells = reshape(b, [100, 40])
  pairs = reshape(flat, [40, 100])
  shifted = reshape(b, [40, 100])
  host = reshape(b, [40, 100])
  call square(m)
  r = matmul(m(:, 2:100:2), box%cells(:50, :))
  print *, r(1, 1), r(40, 3)
  r = matmul(pairs%y, box%cells)
  print *, r(1, 1), r(40, 3)
  associate (named => m(:, 3:))
    r = matmul(named, transpose(named))
    print *, r(1, 1), r(40, 3)
  end associate
  part => shifted(:, 1:99)
  shifted(:, 2:) = part + 1
  print *, shifted(3, 2), shifted(40, 100)
  host = host * 2 + 1
  do i = 1, 100, 33
    print *, host(7, i)
    host(7, i) = 0
  end do
  host = host + 1
  print *, host(7, :)
  call fill(b(:6))
  c = entry_of([(i, i = 1, 5000)])
  print *, c(1:3)
end
"""

IN_PLACE = f"""{TABLES}
program main
  use tables
  real, allocatable :: m(:, :)
  real :: b(1000), c(5000)
  integer :: i
  do i = 1, 1000
    b(i) = mod(i, 7)
  end do
  m = reshape(b, [10, 100])
  m = matmul(m, transpose(m)) / 2
  call fill(b(:6))
  c = entry_of([(i, i = 1, 5000)])
  print *, m(1, 1), m(10, 3), c(1:3)
end
"""

STRINGS = """
program main
  character(3), allocatable, target :: words(:, :)
  character(3), pointer :: part(:, :)
  character(3) :: flat(4000)
  integer :: i
  do i = 1, 4000
    write (flat(i), '(i3)') mod(i, 997)
  end do
  words = reshape(flat, [40, 100])
  part => words(:, 2:99)
  words(:, 3:) = adjustl(part)
  print *, words(1, 3), words(40, 100)
  words(:, 98:1:-1) = adjustr(part)
  print *, words(1, 3), words(40, 98)
end
"""

RESULTS = """
program main
  real :: b(4000), r(40, 40), s(40, 100)
  integer :: i
  do i = 1, 4000
    b(i) = mod(i, 7)
  end do
  associate (plain => table(b))
    r = matmul(plain, transpose(plain))
    print *, r(1, 1), r(40, 3)
  end associate
  associate (first => table(b))
    associate (again => first)
      s = again + 1
      print *, s(3, 2), s(40, 90)
    end associate
  end associate
  associate (shifted => cshift(table(b), 1))
    s = shifted + 2
    print *, s(3, 2), s(40, 90)
  end associate
contains
  function table(values)
    real :: values(:)
    real, allocatable :: table(:, :)
    table = reshape(values, [40, 100])
  end function
end
"""


def test_names_for_results_of_a_function_further_down(tmp_path):
    run = agree(RESULTS, tmp_path, fp="fast", always_parallel=True)
    for text in ("= matmul(plain", "= again + 1", "= shifted + 2"):
        assert run.tier(text) == "simd"


def test_numbers(tmp_path):
    run = agree(NUMBERS, tmp_path, fp="fast", always_parallel=True)
    for text in ("= matmul(given", "= matmul(m(", "= matmul(pairs", "= matmul(named", "= part + 1"):
        assert run.tier(text) == "simd"


def test_a_product_that_replaces_its_operand(tmp_path):
    run = agree(IN_PLACE, tmp_path, fp="fast")
    assert run.tier("m = matmul") == run.tier("c = entry_of") == "simd"


def test_numbers_on_a_gpu(tmp_path):
    run = agree_on_gpu(NUMBERS, tmp_path, fp="fast")
    assert run.tier("host = host * 2") == "cuda"


def test_strings_that_overlap(tmp_path):
    run = agree(STRINGS, tmp_path, always_parallel=True)
    assert run.tier("= adjustl(part)") == "threads"
