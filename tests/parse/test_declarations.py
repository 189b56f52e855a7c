"""What names mean: attributes, shapes, implicit typing, and USE and host association."""

import pytest
from front_end import described, expression, last_unit, printed, program_of, symbol

from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Shape, UnknownName
from esharp.ir.expressions import Call, Designator, Intrinsic, Opaque

A = Attribute


@pytest.mark.parametrize(
    ("declarations", "attributes"),
    [
        ("real x", A.NONE),
        ("real, target, save :: x(3)", A.TARGET | A.SAVE),
        ("target x; real x", A.TARGET),
        ("dimension x(:); pointer :: x", A.POINTER),
        ("real, allocatable :: x(:)", A.ALLOCATABLE),
        ("real :: x = 1", A.SAVE),
        ("real y(2) /1, 2/, x /3/", A.SAVE),
        ("real x(2); data y /1/, (x(i), i=1, 2) /2*0/", A.SAVE),
        ("save; real x", A.SAVE),
        ("common /c/ y; save /c/, x", A.SAVE),
        ("parameter (y=1, x=2)", A.PARAMETER),
        ("common /c/ y(2) /d/ z // x", A.COMMON),
        ("real y(2); equivalence (z, w), (y(2), x)", A.ALIAS),
        ("volatile x", A.VOLATILE),
        ("real, asynchronous :: x", A.TARGET),
        ("character(:), allocatable :: x", A.ALLOCATABLE | A.DEFERRED_LENGTH),
        ("type t; end type; class(t), pointer :: x", A.POINTER | A.POLYMORPHIC),
        ("x = 1", A.IMPLICIT),
        ("read *, x", A.IMPLICIT),
    ],
)
def test_attributes(declarations: str, attributes: Attribute) -> None:
    assert symbol(last_unit(f"subroutine s\n{declarations}\nend\n"), "x").attributes == attributes


def test_dummies() -> None:
    scope = last_unit(
        """subroutine s(a, b, c, d, n)
        real, intent(in out) :: a(0:, :)
        real b(n, *), c(n)
        real, pointer :: d(:)
        optional b; intent(in) c; save
        integer(8), value :: n
        end"""
    )
    assert scope.procedure
    a, b, c, d, n = scope.procedure.dummies
    shapes = [Shape.ASSUMED_SHAPE, Shape.ASSUMED_SIZE, Shape.EXPLICIT, Shape.DEFERRED]
    assert [each.shape for each in (a, b, c, d)] == shapes
    assert a.attributes == A.DUMMY | A.INTENT_IN | A.INTENT_OUT
    assert (b.attributes, c.attributes) == (A.DUMMY | A.OPTIONAL, A.DUMMY | A.INTENT_IN)
    assert [integer_value(each.lower) for each in a.dimensions] == [0, 1]
    bound = c.dimensions[0].upper
    assert isinstance(bound, Designator) and bound.root is n and described(bound) == "integer8"


@pytest.mark.parametrize(
    ("declarations", "expected"),
    [
        ("", "real4"),
        ("double precision x", "real8"),
        ("complex*16 x(2, 2)", "complex8/2"),
        ("real, dimension(2, 2) :: y, x(3)", "real4/1"),
        ("implicit integer*2 (a, w-z)", "integer2"),
        ("implicit real(kind(1d0)) (x); dimension x(2)", "real8/1"),
        ("use iso_fortran_env, only: wp => real64; real(wp) x", "real8"),
        ("use, intrinsic :: iso_c_binding; integer(kind=c_short) x", "integer2"),
        ("type t; real r; end type; type(t) x(2)", "t/1"),
    ],
)
def test_types(declarations: str, expected: str) -> None:
    assert described(expression("x", declarations)) == expected


def test_character_lengths() -> None:
    scope = last_unit("character a, b*2\ncharacter*3 c, d(2)*(4)\ncharacter(kind=1, len=5) e\nend")
    assert [integer_value(symbol(scope, name).length) for name in "abcde"] == [1, 2, 3, 4, 5]


MODULES = """
module base
  real(8) :: a, b(2), sin(3)
  integer, private :: c
end module
module middle
  use base, only: a, renamed => b
  private
  public :: renamed, d
  complex d, e
end module
"""


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("use base", "real8 real8/1 real4"),
        ("use base, only: b", "real4 real8/1 real4"),
        ("use base, c => b", "real8 real4 real8/1"),
        ("use base; use base, only: c => a", "real4 real8/1 real8"),
        ("use middle", "real4 real4 real4"),
        ("use middle, a => d, c => renamed; use base, only: b", "complex4 real8/1 real8/1"),
    ],
)
def test_use_association(use: str, expected: str) -> None:
    items = printed(last_unit(f"{MODULES}{use}\nprint *, a, b, c\nend\n"))
    assert " ".join(map(described, items)) == expected


def test_a_renamed_variable_is_the_same_symbol() -> None:
    base, middle, main = program_of(f"{MODULES}use middle\nprint *, renamed\nend\n").units
    (item,) = printed(main)
    assert isinstance(item, Designator) and item.root is symbol(base, "b")
    assert item.parts[0].spelling == "renamed"
    assert [symbol(middle, name).has(A.PRIVATE) for name in ("a", "d", "e")] == [False, False, True]
    assert symbol(base, "c").has(A.PRIVATE)


def test_host_association() -> None:
    host = last_unit(
        """implicit real(8) (x-z)
        integer declared(2), hidden
        read *, x
        contains
        subroutine inner
          logical hidden
          print *, declared, hidden, x, y
        end subroutine
        end"""
    )
    (inner,) = host.contained
    assert list(map(described, printed(inner))) == ["integer4/1", "logical4", "real8", "real8"]
    owners = [symbol(inner, name).owner for name in ("declared", "hidden", "x", "y")]
    assert owners == [host, inner, host, inner]


def test_a_bound_may_name_an_implicit_variable_of_the_host() -> None:
    host = last_unit("n = 3\ncontains\nsubroutine s\nreal a(n)\nprint *, n\nend subroutine\nend\n")
    (inner,) = host.contained
    for use in (symbol(inner, "a").dimensions[0].upper, *printed(inner)):
        assert isinstance(use, Designator) and use.root is symbol(host, "n")
    assert symbol(inner, "n").owner is host


def test_an_interface_body_does_not_see_its_host() -> None:
    declarations = "implicit logical (f); interface; function f(); end function; end interface"
    assert described(expression("f()", declarations)) == "real4"


@pytest.mark.parametrize(
    ("declarations", "node"),
    [
        ("", Intrinsic),
        ("real sin", Intrinsic),
        ("intrinsic sin", Intrinsic),
        ("use base, only: a", Intrinsic),
        ("real sin(3)", Designator),
        ("use base", Designator),
        ("external sin", Call),
        ("sin(i) = i", Call),
        ("use unseen", Opaque),
    ],
)
def test_what_hides_an_intrinsic(declarations: str, node: type) -> None:
    argument = "1." if node is Intrinsic else "1"
    assert isinstance(expression(f"sin({argument})", declarations, MODULES), node)


@pytest.mark.parametrize(
    "declarations",
    [
        "type t(k); integer, kind :: k; real(k) r; end type; type(t(8)) x(3)",
        "real x(3)[*]",
        "real, codimension[*] :: x(3)",
        "real x(3); codimension x[*]",
        "real x(..)",
        "class(*), pointer :: x(:)",
        "real x(3); pointer (address, x)",
        "use iso_c_binding; type(c_ptr) x",
        "use unseen, only: wp; real(wp) x; dimension x(3)",
        "use unseen, only: x",
        "typeof(1d0) x",
        "novel, pointer :: x(:)",
    ],
)
def test_what_we_cannot_model_is_unknown_and_spoils_nothing_else(declarations: str) -> None:
    scope = last_unit(f"program p\n{declarations}\nreal(8) y(2)\nprint *, 1 + x, y\nend\n")
    unknown, known = printed(scope)
    assert isinstance(scope.lookup("x"), UnknownName)
    assert isinstance(unknown, Opaque) and unknown.cause and unknown.cause.line == 2
    assert described(known) == "real8/1"


def test_an_unseen_module_may_hide_any_name_of_the_host() -> None:
    host = last_unit(
        "real x\ncontains\nsubroutine s\nuse unseen\nreal y\nprint *, x, y\nend subroutine\nend\n"
    )
    assert list(map(type, printed(host.contained[0]))) == [Opaque, Designator]


def test_an_inherited_component_is_reached_through_its_parent() -> None:
    declarations = """type a; real r(2); end type
        type, extends(a) :: b; procedure(), pointer, nopass :: f; end type
        type(b) x"""
    item = expression("x%r", declarations)
    assert isinstance(item, Designator)
    assert [part.symbol.name for part in item.parts] == ["x", "a", "r"]
    assert item.root.type.derived and item.root.type.derived.is_complete


@pytest.mark.parametrize("generic", ["write(formatted)", "READ ( unformatted )"])
def test_use_of_an_io_generic_keeps_the_other_names(generic: str) -> None:
    module = f"module m\nreal(8) a(2), b(2)\ninterface {generic}\nend interface\nend module"
    item = expression("sqrt(a) + read", f"use m, only: a, {generic}, read => b", module)
    assert described(item) == "real8/1"
