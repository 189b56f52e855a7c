"""Sites that call into other files, and what becomes of them when those files change."""

import json
import os
from unittest.mock import Mock

import pytest
from support import codes

from esharp import Options, compile_objects, compile_program, explain_program
from esharp.parse.summaries import contents

KINDS = """\
module kinds
  integer, parameter :: ik = 8
  integer(ik) :: offset = 7
end module
"""
LIBRARY = """\
module library
  use kinds
  implicit none
  private
  public :: ik, grow, twice, prepare, heavy
  integer(ik), allocatable :: table(:)
  interface twice
    module procedure twice_whole, twice_real
  end interface
contains
  subroutine prepare()
    table = [2, 3]
  end subroutine
  elemental integer(ik) function grow(n)
    integer(ik), intent(in) :: n
    grow = twice(n) * table(1) + offset
  end function
  elemental integer(ik) function twice_whole(n)
    integer(ik), intent(in) :: n
    twice_whole = 2 * n
  end function
  elemental real function twice_real(x)
    real, intent(in) :: x
    twice_real = 2 * x
  end function
  elemental integer(ik) function heavy(n)
    integer(ik), intent(in) :: n
    character(len=90000) :: text
    text = repeat("x", n)
    heavy = len_trim(text)
  end function
end module
"""
MAIN = """\
use library
integer(ik) :: a(100000), b(100000)
a = 5
call prepare()
b = grow(a)
print *, b(1), b(100000)
if (b(1) < 0) b = heavy(a)
end
"""
CHANGED = LIBRARY.replace("2 * n", "3 * n")
CPU = Options(target="cpu")


def test_a_site_inlines_another_file_and_never_an_old_body(builder):
    builder.write(kinds_f90=KINDS, library_f90=LIBRARY, main_f90=MAIN)
    shared = ("-shared", "-fPIC", "kinds.f90", "library.f90", "-o", "libmine.so")
    builder.ours(*shared)
    builder.ours("-c", "main.f90")
    builder.ours("main.o", "./libmine.so")
    output, tiers = builder.run()
    assert (output.split(), tiers["main.f90:5"]) == (["27", "27"], "simd")
    assert "not-thread-safe" in codes(builder.site("main.f90:7"))

    builder.write(library_f90=CHANGED)
    for rebuild in (builder.ours, builder.theirs):
        rebuild(*shared)
        output, tiers = builder.run()
        assert (output.split(), tiers["main.f90:5"]) == (["37", "37"], "serial")
    assert "module library is not the one" in builder.start("./a.out", ESHARP_VERBOSE="1").stderr

    builder.theirs("-c", "kinds.f90", "library.f90")
    builder.succeed("ar", "rc", "libplain.a", "kinds.o", "library.o")
    builder.ours("main.o", "libplain.a")
    assert builder.run()[0].split() == ["37", "37"]


def test_a_summary_has_a_variable_that_only_data_declares(builder):
    library = """\
    module old
      data k /3/
    contains
      elemental integer function times(n)
        integer, intent(in) :: n
        times = k * n
      end function
    end module
    """
    main = "use old\ninteger :: a(100000) = 5\na = times(a)\nprint *, a(9)\nend\n"
    builder.write(old_f90=library, main_f90=main)
    builder.ours("old.f90", "main.f90")
    output, tiers = builder.run()
    assert (output.split(), tiers["main.f90:3"]) == (["15"], "simd")


def test_a_module_file_changes_only_when_its_users_must(builder):
    def state_after(text, compile=builder.ours):
        builder.write(library_f90=text)
        compile("-c", "library.f90")
        module = builder.folder / "library.mod"
        return module.read_bytes(), module.stat().st_mtime_ns

    plain = LIBRARY.replace("  integer(ik), allocatable :: table(:)\n", "")
    plain = plain.replace("table = [2, 3]", "print *, 1").replace("table(1)", "2")
    builder.write(kinds_f90=KINDS)
    builder.ours("-c", "kinds.f90")
    first = state_after(plain)
    assert state_after("! a comment\n" + plain.replace("print *, 1", "print *, 2")) == first
    second = state_after(plain.replace("2 * n", "3 * n"))
    assert second[0] != first[0]
    assert state_after(plain, builder.theirs)[0] not in (first[0], second[0])


@pytest.fixture(scope="module")
def compiled_library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    for name, text in (("kinds", KINDS), ("library", LIBRARY), ("main", MAIN)):
        (folder / f"{name}.f90").write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        compile_objects(["library.f90", "kinds.f90"], options=CPU)
    return folder


@pytest.fixture
def project(compiled_library, builder, monkeypatch):
    builder.succeed("cp", "-a", f"{compiled_library}/.", ".")
    monkeypatch.chdir(builder.folder)
    return builder


def tiers_and_why():
    fill, call, _ = explain_program(["main.f90"], CPU)
    return fill.cpu, call.cpu, " ".join(note.message for note in call.reasons)


def edited(**fields):
    return lambda text: json.dumps(json.loads(text) | fields)


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (edited(format=contents.FORMAT + 1, parts="of another shape"), "another version"),
        (edited(esharp="0.0.1"), "another version"),
        (lambda text: text.replace("2 * n", "4 * n"), "does not match its module file"),
        (lambda text: text[: len(text) // 2], "cannot be read"),
        (lambda text: "[1]", "cannot be read"),
        (edited(parts=[{"names": 1}]), "cannot be read"),
    ],
)
def test_a_summary_of_another_version_or_spoilt_is_never_misread(project, spoil, why):
    summary = project.folder / "library.esharp.json"
    assert tiers_and_why()[:2] == ("simd", "simd")
    summary.write_text(spoil(summary.read_text()))
    fill, call, message = tiers_and_why()
    assert (fill, call) == ("simd", "serial")  # the kind still comes from the module file
    assert why in message


def test_a_missing_summary_or_a_changed_dependency_lowers_the_tier(project):
    project.write(kinds_f90=KINDS.replace("= 7", "= 7, other"))
    project.theirs("-c", "kinds.f90")
    assert "is older than module kinds" in tiers_and_why()[2]
    os.unlink("library.esharp.json")
    assert "is missing" in tiers_and_why()[2]
    project.theirs("-c", "library.f90")
    assert "gfortran alone compiled it" in tiers_and_why()[2]


def test_only_what_changed_or_is_from_another_version_is_compiled_again(project, monkeypatch):
    def compiled():
        objects = compile_objects(["library.f90", "kinds.f90"], options=CPU)
        return [each.path.name for each in objects if not each.was_unchanged]

    assert compiled() == ["kinds.o", "library.o"]  # the folder is a copy, and objects record theirs
    assert compiled() == []
    os.unlink("library.esharp.json")
    assert compiled() == ["library.o"]
    project.write(kinds_f90="! a comment\n" + KINDS)
    assert compiled() == ["kinds.o"]
    (project.folder / "kinds.o.esharp" / ".last-build.json").write_text('{"version": 7}')
    assert compiled() == ["kinds.o"]
    monkeypatch.setattr("esharp.build.objects.our_digest", lambda: "another version")
    assert compiled() == ["kinds.o", "library.o"]


def test_a_program_links_objects_and_is_not_built_twice(project):
    inputs = ["main.f90", "library.o", "kinds.o"]
    executable, sites = compile_program(inputs, options=CPU)
    output, tiers = project.run(executable)
    assert (output.split(), tiers["main.f90:5"]) == (["27", "27"], "simd")
    inode = executable.stat().st_ino
    assert compile_program(inputs, options=CPU) == (executable, sites)
    assert executable.stat().st_ino == inode


def test_a_summary_is_read_once_however_many_modules_use_it(builder, monkeypatch):
    uses = ["".join(f"use m{each}\n" for each in range(count)) for count in range(7)]
    modules = "".join(f"module m{n}\n{uses[n]}end module\n" for n in range(6))
    builder.write(modules_f90=modules, main_f90=f"{uses[6]}end\n")
    builder.ours("-c", "modules.f90")
    monkeypatch.chdir(builder.folder)
    reader = Mock(wraps=contents.read_summary)
    monkeypatch.setattr("esharp.parse.summaries.imports.read_summary", reader)
    explain_program(["main.f90"], CPU)
    assert reader.call_count == 6


def test_a_plain_module_hides_only_its_own_names(builder, monkeypatch):
    builder.write(
        plain_f90="""\
module plain
  interface cos
    module procedure flat
  end interface
contains
  elemental real function flat(x)
    real, intent(in) :: x
    flat = 2
  end function
end module
""",
        main_f90="use plain\nreal :: a(9000) = 1\na = sin(a)\nprint *, 0\na = cos(a)\nend\n",
    )
    builder.theirs("-c", "plain.f90")
    monkeypatch.chdir(builder.folder)
    assert [site.cpu for site in explain_program(["main.f90"], CPU)] == ["simd", "serial"]


SHAPES = """\
module shapes
  implicit none
  real, private :: scale = 3
  type :: field
    real, allocatable :: values(:)
  contains
    procedure :: stretch
  end type
  interface
    module subroutine stretch(self)
      class(field), intent(inout) :: self
    end subroutine
  end interface
contains
  elemental real function scaled(x)
    real, intent(in) :: x
    scaled = scale * x
  end function
end module
"""
PARTS = """\
submodule (shapes) parts
contains
  module procedure stretch
    self%values = scaled(self%values) + scale
    associate (v => self%values, total => sum(self%values))
      block
        real, allocatable :: work(:)
        work = v / total
        print *, maxval(work)
      end block
    end associate
  end procedure
end submodule
"""
USER = """\
use shapes
class(field), allocatable :: f
allocate (f)
allocate (f%values(65536), source=1.0)
call f%stretch()
end
"""


def test_sites_in_submodules_classes_and_constructs(builder):
    builder.write(shapes_f90=SHAPES, parts_f90=PARTS, user_f90=USER)
    files = ("shapes.f90", "parts.f90", "user.f90")
    builder.ours("-std=f2018", *files)
    output, tiers = builder.run()
    assert output == builder.expected(*files)
    assert [tiers[f"parts.f90:{line}"] for line in (4, 8, 9)] == ["simd"] * 3
    assert codes(builder.site("parts.f90:5")) == ["unsupported"]
