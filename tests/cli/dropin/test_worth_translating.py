"""Which files and which type-bound calls need the translator."""

import pytest
from support import explain, file_of

from esharp import Options, compile_objects
from esharp.analysis.effects import CallGraph
from esharp.elemental.serial_loops import has_hopeful_site
from esharp.elemental.sites import find_sites
from esharp.parse import analyse, read_sources


@pytest.mark.parametrize(
    ("text", "has_code"),
    [
        ("module m; real :: a(9) = 0; interface; subroutine s; end; end interface; end", False),
        ("block data; common a(9); data a /9*0/; end", False),
        ("module m; contains; subroutine s; end; end", True),
        ("real a(9); a = 0; end", True),
    ],
)
def test_a_file_of_mere_declarations_has_no_code(tmp_path, text, has_code):
    (unit,) = read_sources([str(file_of(text, tmp_path))]).units
    assert unit.has_code == has_code


MODULE = """\
module m
  type, abstract :: base
  contains
    procedure(clear), nopass, deferred :: later
    procedure(take), nopass, deferred :: whole
  end type
  type t
  contains
    procedure, nopass :: take, each => clear, renamed => keep
    generic :: any => each
    generic :: all => renamed
  end type
contains
  subroutine take(a)
    real :: a(:)
  end subroutine
  subroutine keep(a)
    real :: a(:)
  end subroutine
  elemental subroutine clear(x)
    real, intent(out) :: x
    x = 0
  end subroutine
end module
"""
USER = """\
subroutine user(object, other, a)
use m
type(t) :: object
class(base) :: other
real :: a(9)
call object%take(a + 1)
call object%any(a)
call other%later(a)
call object%take(a(2:))
call object%all(a)
call other%whole(a)
end
"""


def test_a_type_bound_call_is_a_site_only_if_it_computes_an_array(tmp_path, monkeypatch):
    together = explain(MODULE + USER).sites
    assert [site.line - MODULE.count("\n") for site in together] == [6, 7, 8]
    monkeypatch.chdir(tmp_path)
    for name, text in (("m.f90", MODULE), ("user.f90", USER)):
        (tmp_path / name).write_text(text)
        (compiled,) = compile_objects([name], options=Options(target="cpu"))
    assert [site.line for site in compiled.sites] == [6, 7, 8]


@pytest.mark.parametrize(
    ("body", "is_hopeful"),
    [("print *, a(i)", False), ("a(i) = 0", True), ("a(i) = elsewhere(i)", True)],
)
def test_a_file_of_plainly_serial_loops_is_not_translated(tmp_path, body, is_hopeful):
    source = file_of(f"real a(9)\ndo i = 1, 9\n{body}\nend do\nend\n", tmp_path)
    program = analyse(read_sources([str(source)]))
    assert has_hopeful_site(program, find_sites(program, Options()), CallGraph()) == is_hopeful
