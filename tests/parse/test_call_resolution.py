"""Which procedure a reference, an operator or an assignment calls, and with what."""

import pytest
from front_end import described, expression, last_unit, printed, program_of

from esharp.ir.expressions import Call, Intrinsic, Literal, Opaque
from esharp.ir.statements import Assignment, CallStatement

MODULE = """
module m
  type t; real r; end type
  type bound
  contains
    procedure :: copy
    generic :: assignment(=) => copy
  end type
  type holder; type(bound) b; end type
  interface g; module procedure g, of_vector, of_double, with_callback; end interface
  interface abs; module procedure magnitude; end interface
  interface operator(.lt.); module procedure less; end interface
  interface operator(-); module procedure magnitude; end interface
  interface assignment(=); module procedure from_real; end interface
contains
  elemental real function g(x); intent(in) x; g = x; end function
  integer function of_vector(x); real x(:); of_vector = 1; end function
  function of_double(x, y, z) result(r); real(8) x; optional y, z; real r(2); r = 1; end function
  function with_callback(x, f, n); real(8) x; external f; with_callback = n; end function
  elemental function magnitude(a); type(t), intent(in) :: a; magnitude = 1; end function
  elemental logical function less(a, b); type(t), intent(in) :: a, b; less = .true.; end function
  elemental subroutine from_real(a, r)
    type(t), intent(out) :: a; intent(in) r
  end subroutine
  subroutine copy(a, b); class(bound), intent(out) :: a; type(bound), intent(in) :: b; end
end module
"""
DECLARATIONS = "use m; real v(3), w(3, 3); type(t) s, ts(3); type(bound) b; type(holder) h"


@pytest.mark.parametrize(
    ("text", "specific", "result"),
    [
        ("g(1.)", "g", "real4"),
        ("g(w)", "g", "real4/2"),
        ("g(v)", "of_vector", "integer4"),
        ("g(1d0)", "of_double", "real4/1"),
        ("abs(ts)", "magnitude", "integer4/1"),
        ("-s", "magnitude", "integer4"),
        ("s < ts", "less", "logical4/1"),
    ],
)
def test_generic_resolution(text: str, specific: str, result: str) -> None:
    call = expression(text, DECLARATIONS, MODULE)
    assert isinstance(call, Call)
    assert (call.procedure.name, described(call)) == (specific, result)


def test_a_generic_leaves_other_arguments_to_the_intrinsic() -> None:
    assert isinstance(expression("abs(v)", DECLARATIONS, MODULE), Intrinsic)


@pytest.mark.parametrize("text", ["g(unseen)", "abs(unseen)", "less(s, unseen)", "s < unseen"])
def test_an_unknown_argument_leaves_the_call_in_doubt(text: str) -> None:
    assert isinstance(expression(text, f"use lib, only: unseen; {DECLARATIONS}", MODULE), Opaque)


def test_an_unseen_module_may_hold_a_better_match_than_an_elemental_one() -> None:
    assert isinstance(expression("g(w)", f"use lib; {DECLARATIONS}", MODULE), Opaque)


def test_the_nearest_generic_wins_and_the_hosts_remains() -> None:
    host = last_unit(
        f"""{MODULE}use m
        contains
        subroutine inner
          interface g; logical function near(x); end function; end interface
          print *, g(1.), g((/1./))
        end subroutine
        end"""
    )
    assert list(map(described, printed(host.contained[0]))) == ["logical4", "integer4"]


def test_arguments_stand_in_the_order_of_the_dummies() -> None:
    call = expression("of_double(z=3., x=1d0)", DECLARATIONS, MODULE)
    assert isinstance(call, Call)
    assert [isinstance(each, Literal) and each.value for each in call.arguments] == [
        "1e0",
        False,
        "3.",
    ]


@pytest.mark.parametrize(
    ("text", "name", "present"),
    [
        ("sum(v, v > 0)", "sum", [True, False, True]),
        ("sum(dim=1, array=v)", "sum", [True, True, False]),
        ("int(v, 8)", "int", [True]),
        ("dsqrt(1d0)", "sqrt", [True]),
        ("atan(v, v)", "atan2", [True, True]),
    ],
)
def test_intrinsics_have_one_name_and_order(text: str, name: str, present: list[bool]) -> None:
    call = expression(text, "real v(3)")
    assert isinstance(call, Intrinsic)
    assert (call.name, [each is not None for each in call.arguments]) == (name, present)


def test_an_intrinsic_that_we_lack_is_not_taken_for_an_external_function() -> None:
    assert isinstance(expression("sizeof(v)", "real v(3)"), Opaque)


def test_an_external_function_may_be_its_own_argument() -> None:
    call = expression("f(f(1))", "integer(8) f")
    assert isinstance(call, Call) and not call.procedure.has_interface
    assert described(call) == "integer8"


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("v = 1", "intrinsic"),
        ("ts = s", "intrinsic"),
        ("ts = v", "from_real"),
        ("b = b", "copy"),
        ("h = h", "in doubt"),
    ],
)
def test_assignment(text: str, meaning: str) -> None:
    (statement,) = last_unit(f"{MODULE}{DECLARATIONS}\n{text}\nend\n").body
    assert isinstance(statement, Assignment)
    plain = "in doubt" if isinstance(statement.value, Opaque) else "intrinsic"
    assert (statement.defined.procedure.name if statement.defined else plain) == meaning


@pytest.mark.parametrize(
    ("prefix", "flags"),
    [
        ("", (False, False, False)),
        ("recursive pure", (True, False, True)),
        ("elemental", (True, True, False)),
        ("impure elemental", (False, True, False)),
    ],
)
def test_prefixes(prefix: str, flags: tuple[bool, bool, bool]) -> None:
    procedure = last_unit(f"{prefix} real(8) function f(x) result(r)\nend\n").procedure
    assert procedure and procedure.result and described(procedure.result) == "real8"
    assert (procedure.is_pure, procedure.is_elemental, procedure.is_recursive) == flags


@pytest.mark.parametrize(("header", "is_linked"), [("caller", True), ("caller(s)", False)])
def test_an_interface_leads_to_the_external_body_unless_it_is_a_dummys(
    header: str, is_linked: bool
) -> None:
    body = "subroutine s(x)\nreal x(:)\nend subroutine\n"
    caller, callee = program_of(
        f"subroutine {header}\ninterface\n{body}end interface\ncall s((/1./))\nend\n{body}"
    ).units
    (statement,) = caller.body
    assert isinstance(statement, CallStatement) and isinstance(statement.call, Call)
    assert statement.call.procedure.scope is (callee if is_linked else None)


@pytest.mark.parametrize(("arguments", "called"), [("f, x", "one"), ("f, x, 1", None)])
def test_a_generic_subroutine_that_takes_a_procedure(arguments: str, called: str | None) -> None:
    *_, caller = program_of(f"""
        module m
          interface s; module procedure one, two, three; end interface
        contains
          subroutine one(f, x); external f; real x(:); end subroutine
          subroutine two(f, x, n); external f; real x(:); end subroutine
          subroutine three(i, x, n); real x(:); end subroutine
        end module
        subroutine caller(f, x); use m; external f; real x(:); call s({arguments}); end
        """).units
    (statement,) = caller.body
    assert isinstance(statement, CallStatement)
    assert (statement.call.procedure.name if isinstance(statement.call, Call) else None) == called


BOUND = """
module m
  type base
    procedure(first), pointer :: held => null()
  contains
    procedure :: first
    procedure, pass(self) :: second
    procedure, nopass :: alone
    procedure, non_overridable :: fixed => first
    procedure :: whole
    generic :: either => first, whole
    generic :: operator(*) => first, second
  end type
  type, extends(base) :: child
  contains
    procedure :: first => again
  end type
contains
  pure real function first(self, x); class(base), intent(in) :: self; intent(in) x; end function
  pure real function again(self, x); class(child), intent(in) :: self; intent(in) x; end function
  elemental function second(x, self); class(base), intent(in) :: self; intent(in) x; end function
  real function alone(x); end function
  real function whole(self, x); class(base) self; real x(:); end function
end module
"""


@pytest.mark.parametrize(
    ("text", "called", "passed"),
    [
        ("b%first(1.)", "first", 0),
        ("c%first(x=1.)", "again", 0),
        ("c%base%first(1.)", "first", 0),
        ("c%second(v)", "second", 1),
        ("c%alone(1.)", "alone", None),
        ("c%either(1.)", "again", 0),
        ("c%either(v)", "whole", 0),
        ("c * 2.", "again", 0),
        ("v * c", "second", 1),
        ("p%first(1.)", "base%first", 0),
        ("p * 2.", "base%first", 0),
        ("p%fixed(1.)", "first", 0),
        ("b%held(1.)", "base%held", 0),
    ],
)
def test_a_type_bound_call_finds_its_procedure(text: str, called: str, passed: int | None) -> None:
    declarations = "use m\ntype(base) b\ntype(child) c\nclass(base), pointer :: p\nreal v(3)"
    found = expression(text, declarations, BOUND)
    assert isinstance(found, Call) and (found.procedure.name, found.passed) == (called, passed)
