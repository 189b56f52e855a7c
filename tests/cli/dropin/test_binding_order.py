"""Code of ours ahead of a type must not reorder its bindings, which other files call by slot."""

import pytest
from dropin_support import ALWAYS

from esharp.toolchain.binding_tables import binding_tables, check_binding_tables
from esharp.toolchain.compiler import CommandFailed

NAMES = [f"m{number}" for number in range(8)]
METHODS = "".join(
    f"integer function {name}(self)\nclass(shape) :: self\n{name} = {number}\nend function\n"
    for number, name in enumerate(NAMES)
)
EARLIER = """\
module earlier
contains
subroutine double(a)
real :: a(:)
a = 2 * a ! object-oriented
end subroutine
end module
"""
# Its dummy hides an intrinsic that the site needs.
SHAPES = f"""\
module shapes
type shape
contains
procedure :: {", ".join(NAMES)}
end type
contains
subroutine grow(a, size)
real :: a(:), size
a = a * size ! simd
end subroutine
{METHODS}end module
"""
USER = f"""\
use shapes
class(shape), allocatable :: s
real :: a(900) = 1
allocate (s)
call grow(a, 3.0)
print *, a(9), {", ".join(f"s%{name}()" for name in NAMES)}
end
"""


def test_other_files_call_the_right_bindings(builder):
    builder.write(both_f90=EARLIER + SHAPES, user_f90=USER)
    builder.agree("both.f90", "user.f90", "-ffree-line-length-none")


def test_a_file_that_is_the_whole_program_loses_nothing(builder):
    builder.write(all_f90=EARLIER + SHAPES + USER)
    builder.ours("-ffree-line-length-none", "all.f90", **ALWAYS)
    assert builder.site("all.f90:5").cpu == "simd"


def test_another_order_is_noticed(builder):
    builder.write(alone_f90=SHAPES, both_f90=EARLIER + SHAPES)
    builder.theirs("-fsyntax-only", "alone.f90")
    wanted, flags = binding_tables([builder.folder / "shapes.mod"]), ["-J", str(builder.folder)]
    check_binding_tables(wanted, flags)
    builder.theirs("-fsyntax-only", "both.f90")
    with pytest.raises(CommandFailed):
        check_binding_tables(wanted, flags)
