"""Loops whose callees are compiled apart from them, and are not declared pure."""

import pytest
from dropin_support import Builder
from support import codes

MANY_STATEMENTS = "\n".join(f"    seed = modulo(seed * 31 + {n}, 1009)" for n in range(450))
PHYSICS = f"""\
module physics
  implicit none
  private
  public :: remember, total, transform, split
  integer :: history(3000)
contains
  subroutine remember(i, x)
    integer :: i, x
    history(i) = 3 * x
    x = x + 1
  end subroutine
  integer function total()
    total = sum(history)
  end function
  function transform(x) result(y)
    integer, intent(in) :: x(9000)
    integer :: y(9000), work(9000), seed
    work = x(9000:1:-1)
    seed = work(7)
{MANY_STATEMENTS}
    y = modulo(work + seed, 1009)
  end function
  subroutine split(x, y)
    integer :: x(9000), y(9000), k
    y(1) = x(1)
    do k = 2, 9000
      y(k) = x(k) - x(k - 1)
    end do
  end subroutine
  end module
"""
OLD = """\
      SUBROUTINE SETUP
      CHARACTER*4 TAG
      COMMON /TABLE/ TAG, KS(0:2), KWORK, KOUT(3000)
      KS(0) = 5
      KS(1) = 7
      KS(2) = 11
      END
      SUBROUTINE SCALE (K, I)
      CHARACTER*4 TAG
      COMMON /TABLE/ TAG, KS(0:2), KWORK, KOUT(3000)
      KWORK = K*KS(MOD(I, 3))
      CALL KEEP (I)
      END
      SUBROUTINE KEEP (I)
      CHARACTER*4 TAG
      COMMON /TABLE/ TAG, KS(0:2), KWORK, KOUT(3000)
      KOUT(I) = KWORK + 1
      END
      SUBROUTINE SHOW
      COMMON /TABLE/ KALL(3005)
      PRINT *, KALL(5), SUM(KALL(6:))
      END
      FUNCTION NEXT (K)
      DATA LAST /0/
      LAST = LAST + 1
      NEXT = K + LAST
      END
"""
MAIN = """\
use physics
integer :: a(3000), u(9000, 8), v(9000, 8), work(9000, 2)
a = 4
do i = 1, 3000
  call remember(i, a(i))
end do
call setup
do i = 1, 3000
  call scale(a(i), i)
end do
call show
do i = 1, 3000
  a(i) = next(a(i))
end do
u = reshape([(modulo(i, 101), i = 1, size(u))], shape(u))
do k = 1, 8
  call split(u(:, k), work(:, 2))
  v(:, k) = transform(transform(transform(work(:, 2))))
end do
print *, sum(a), total(), sum(v), sum(work(:, 2))
end
"""
SOURCES = ["physics.f90", "main.f90", "old.f"]
OBJECTS = ["physics.o", "main.o", "old.o"]
TIERS = {"main.f90:4": "simd", "main.f90:8": "simd", "main.f90:16": "threads"}


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    builder = Builder(tmp_path_factory.mktemp("bodies"))
    builder.write(physics_f90=PHYSICS, main_f90=MAIN, old_f=OLD)
    for each in SOURCES:
        builder.ours("-c", each)
    return builder


def test_the_link_shows_what_the_callees_do(builder):
    builder.ours(*OBJECTS)
    output, tiers = builder.run(ESHARP_NUM_THREADS="3")
    assert output == builder.expected(*SOURCES)
    assert {each: tiers.get(each) for each in TIERS} == TIERS
    assert codes(builder.site("main.f90:12")) == ["impure"]
    assert "last, which it saves" in builder.site("main.f90:12").reasons[0].message


def test_a_body_that_has_changed_is_not_inlined_as_it_was(builder):
    builder.write(physics_f90=PHYSICS.replace("history(i) = 3 * x", "history(1) = x + i"))
    builder.theirs("-c", "physics.f90", "-o", "changed.o")
    builder.ours("changed.o", *OBJECTS[1:])
    builder.write(physics_f90=PHYSICS)
    assert builder.run()[0].split()[3] == "3004"
