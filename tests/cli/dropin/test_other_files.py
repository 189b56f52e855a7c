"""Sites reach the bodies of externals, submodules and undeclared pure procedures, at the link."""

import re
import shutil

import pytest
from dropin_support import Builder
from support import codes

from esharp import Options, compile_objects, compile_program
from esharp.toolchain.compiler import CommandFailed

SHAPES = """\
module shapes
  implicit none
  private
  public :: area, set_up, doubled
  integer :: weights(3) = 0
  interface
    elemental module integer function area(n)
      integer, intent(in) :: n
    end function
    module subroutine set_up()
    end subroutine
  end interface
contains
  subroutine doubled(a)
    integer :: a(:)
    a = 2 * area(a)
  end subroutine
end module
"""
BODIES = """\
submodule (shapes) bodies
  integer, allocatable :: table(:)
contains
  module procedure area
    area = 3 * n + weights(mod(n, 3) + 1) + table(mod(n, 2))
  end procedure
  module subroutine set_up()
    weights = [10, 20, 30]
    allocate (table(0:1))
    table = [100, 200]
  end subroutine
end submodule
"""
PLAIN = """\
module plain
  integer, private :: steps(2) = [5, 7]
contains
  impure elemental integer function stepped(n)
    integer, intent(in) :: n
    stepped = steps(mod(n, 2) + 1) + iouter(n)
  end function
end module
"""
OUTER = """\
      FUNCTION IOUTER(K)
      DATA ISCALE /4/
      IOUTER = ISCALE * K + INNER(K)
      END
      FUNCTION NOISY(K)
      IF (K .LT. 0) PRINT *, K
      NOISY = K
      END
"""
INNER = "function inner(k)\n  inner = SHIFT - k\nend\n"
MAIN = """\
use shapes
use plain
integer :: a(50000), b(50000)
call set_up()
a = [(mod(i, 97), i = 1, size(a))]
b = area(a)
print *, sum(b)
b = [(iouter(a(i)), i = 1, size(a))]
print *, sum(b)
b = stepped(a)
print *, sum(b)
call doubled(b)
print *, sum(b)
b = [(noisy(a(i)), i = 1, size(a))]
print *, sum(b)
end
"""
SOURCES = ["shapes.f90", "plain.f90", "main.f90", "bodies.f90", "outer.f", "inner.F90"]
OBJECTS = [re.sub(r"\.\w+$", ".o", each) for each in SOURCES]
LIBRARY = [each for each in OBJECTS if each != "main.o"]
SUBMODULE_SITES = ["main.f90:6", "shapes.f90:16"]
EXTERNAL_SITES = ["main.f90:8", "main.f90:10"]
WAITING = SUBMODULE_SITES + EXTERNAL_SITES
CALLER = "integer k(99999)\nk = [({}(i), i = 1, 99999)]\nprint *, k(9)\nend\n"
FLAGS = ("-O1", "-DSHIFT=9", "-fPIC")


def write_sources(builder):
    files = (SHAPES, PLAIN, MAIN, BODIES, OUTER, INNER)
    builder.write(**{name.replace(".", "_"): x for name, x in zip(SOURCES, files, strict=True)})


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Callers are compiled ahead of the bodies, each by a command of its own."""
    builder = Builder(tmp_path_factory.mktemp("other files"))
    write_sources(builder)
    for each in SOURCES:
        builder.ours("-c", *FLAGS, each)
    builder.answer = builder.expected(*FLAGS, *SOURCES)
    return builder


def assert_parallel(builder, places, answer=None):
    output, tiers = builder.run(ESHARP_NUM_THREADS="2")
    assert output == (answer or builder.answer)
    assert [each for each in WAITING if tiers.get(each) == "simd"] == places


def test_the_link_lends_the_bodies(compiled):
    before = {each: (compiled.folder / each).read_bytes() for each in OBJECTS}
    compiled.ours(*OBJECTS)
    assert_parallel(compiled, WAITING)
    assert [compiled.site(each).cpu for each in WAITING] == ["simd"] * 4
    (reason,) = compiled.site("main.f90:14").reasons
    assert (reason.code, reason.message[-11:]) == ("impure", "(outer.f:6)")
    assert before == {each: (compiled.folder / each).read_bytes() for each in OBJECTS}
    # The objects hold no source, and the program does not tell where they were compiled.
    assert not any(b"ISCALE" in each for each in before.values())
    assert str(compiled.folder).encode() not in (compiled.folder / "a.out").read_bytes()


@pytest.mark.parametrize("mode", ["rc", "rcT"], ids=["archive", "thin"])
def test_bodies_and_sites_may_be_in_a_static_library(compiled, mode):
    compiled.succeed("ar", mode, f"lib{mode}.a", *LIBRARY)
    compiled.ours("main.o", "-L.", f"-l{mode}", "-s", "-Wl,--gc-sections")
    assert_parallel(compiled, WAITING)


def test_a_link_that_cannot_replace_an_object_stays_plain(compiled):
    compiled.succeed("ar", "rc", "whole.a", *LIBRARY)
    compiled.ours(*OBJECTS)
    compiled.ours("main.o", "-Wl,--whole-archive", "whole.a", "-Wl,--no-whole-archive")
    assert_parallel(compiled, [])
    assert [codes(compiled.site(each)) for each in WAITING] == [["no-source"]] * 4
    compiled.theirs(*OBJECTS)
    assert_parallel(compiled, [])


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_no_linker_carries_a_recipe_into_its_output(compiled, linker):
    if not shutil.which(f"ld.{linker}"):
        pytest.skip(f"there is no {linker}")
    compiled.succeed("cc", "-shared", f"-fuse-ld={linker}", *LIBRARY, "-o", "theirs")
    content = (compiled.folder / "theirs").read_bytes()
    assert str(compiled.folder).encode() not in content
    assert b"SHIFT" not in content


def test_an_object_records_only_the_macros_that_its_file_names(builder):
    builder.write(inner_F90='#include "shift.h"\n' + INNER, shift_h="#define SHIFT STEP\n")
    builder.write(outer_f=OUTER, main_f90=CALLER.format("iouter"))
    builder.ours("-c", "-D", "STEP=SIZE", "-DSIZE=9", "-D", "KEY=secret", "inner.F90", "outer.f")
    assert b"secret" not in (builder.folder / "inner.o").read_bytes()
    assert not re.search(b"secret|STEP", (builder.folder / "outer.o").read_bytes())
    builder.ours("main.f90", "inner.o", "outer.o")
    assert builder.run() == (f"{36:12}\n", {"main.f90:2": "simd"})


def test_an_object_that_a_tool_has_changed_neither_lends_nor_is_replaced(builder):
    body = "function mine(k)\ncommon /block/ n\nmine = n + {}\nend\n"
    builder.write(main_f90=CALLER.format("mine"), weak_f90=body.format(1))
    builder.write(
        strong_f90=body.format(2), data_f90="block data\ncommon /block/ n\ndata n /70/\nend\n"
    )
    builder.ours("-c", "main.f90", "weak.f90")
    builder.theirs("-c", "strong.f90", "data.f90")
    builder.succeed("ld", "-r", "main.o", "data.o", "-o", "joined.o")
    builder.ours("joined.o", "weak.o")
    assert int(builder.run()[0]) == 71
    builder.succeed("ar", "rc", "unchanged.a", "weak.o")
    builder.succeed("objcopy", "--weaken", "weak.o")
    builder.ours("main.o", "weak.o", "strong.o", "data.o", "unchanged.a")
    assert int(builder.run()[0]) == 72


GAMMA = "function gamma(x)\ngamma = 10 * x\nend\n"
USES_GAMMA = "function mine(k)\nmine = nint(gamma(real(mod(k, 2) + 2)))\nend\n"
BOTH = (
    "integer k(99999)\nk = (/ (mine(i), i = 1, 99999) /)\nprint *, k(9), gamma(real(k(9)))\nend\n"
)


@pytest.mark.parametrize(
    "files",
    [
        {"main_f90": BOTH, "mine_f90": USES_GAMMA, "gamma_f90": GAMMA},
        {"main_f90": BOTH, "mine_f90": USES_GAMMA + GAMMA},
        {"main_f90": BOTH, "mine_f90": "function mine(k)\nmine = 30\nend\n" + GAMMA},
        {"main_f90": BOTH + USES_GAMMA + GAMMA},
    ],
    ids=["apart", "beside-the-body", "called-by-the-waiting-file", "one-file"],
)
def test_under_std_the_users_procedure_is_not_taken_for_an_intrinsic(builder, files):
    builder.write(**files)
    builder.ours("-O1", "-w", "-std=f95", *(each.replace("_", ".") for each in files))
    assert list(map(float, builder.run()[0].split())) == [30, 300]


def test_a_body_that_lays_common_out_otherwise_is_not_lent(builder):
    common = "real(8) d\ncommon /block/ n, d\n"
    builder.write(main_f90=common + CALLER.format("mine").replace("k =", "d = 2\nk ="))
    builder.write(mine_f90=f"function mine(k)\n{common}mine = int(d)\nend\n")
    builder.ours("-c", "-fno-align-commons", "mine.f90")
    builder.ours("-w", "main.f90", "mine.o")
    assert int(builder.run()[0]) == 0


def test_code_that_does_not_build_is_tried_by_one_link_only(compiled, monkeypatch):
    tries = []

    def fail(*arguments):
        tries.append(arguments)
        raise CommandFailed("error: no")

    monkeypatch.chdir(compiled.folder)
    monkeypatch.delenv("ESHARP_DEBUG", raising=False)
    monkeypatch.setattr("esharp.build.relink.our_digest", lambda: str(compiled.folder))
    monkeypatch.setattr("esharp.build.retranslation.Retranslator.build", fail)
    for name in ("first", "a.out"):
        compile_program(OBJECTS, name, Options(target="cpu"))
    assert len(tries) == 2  # one for each waiting file
    assert_parallel(compiled, [])


def test_no_body_leaves_a_shared_library(compiled):
    compiled.ours("-shared", *LIBRARY, "-o", "libmine.so")
    compiled.ours("main.o", "./libmine.so")
    assert_parallel(compiled, ["shapes.f90:16"])


def test_only_the_body_that_the_linker_takes_is_used(compiled):
    compiled.write(other_f90=INNER.replace("SHIFT", "1000"))
    compiled.theirs("-c", "other.f90")
    compiled.succeed("ar", "rc", "second.a", *LIBRARY)
    compiled.ours("main.o", "other.o", "second.a")
    assert_parallel(compiled, SUBMODULE_SITES, compiled.expected("-DSHIFT=1000", *SOURCES))


def test_an_edit_needs_only_its_own_file_compiled_and_no_old_body_is_used(builder):
    write_sources(builder)
    builder.ours("-c", *FLAGS, *reversed(SOURCES[4:]), *SOURCES[:2], "bodies.f90", "main.f90")
    assert codes(builder.site("main.f90:6")) == ["no-source"]
    old = builder.expected(*FLAGS, *SOURCES)
    modules = [builder.folder / each for each in ("shapes.mod", "shapes.smod", "plain.mod")]
    before = [(each.read_bytes(), each.stat().st_mtime_ns) for each in modules]

    # The sources are now ahead of their objects, which are what the program must follow.
    builder.write(
        bodies_f90=BODIES.replace("3 * n", "4 * n"),
        plain_f90=PLAIN.replace("2) + 1)", "2) + 1) + 1"),
    )
    said = builder.start(builder.driver, *OBJECTS, ESHARP_VERBOSE="1").stderr
    assert re.search(r"main.f90: the link cannot lend it a body: (bodies|plain).f90 is gone", said)
    assert_parallel(builder, ["main.f90:8"], old)

    builder.ours("-c", *FLAGS, "bodies.f90", "plain.f90")
    builder.ours(*OBJECTS)
    new = builder.expected(*FLAGS, *SOURCES)
    assert new != old
    assert_parallel(builder, WAITING, new)
    assert before == [(each.read_bytes(), each.stat().st_mtime_ns) for each in modules]


def test_a_link_with_no_waiting_site_runs_once(builder):
    builder.write(inner_F90=INNER, main_f90="real a(9999)\na = inner(1)\nprint *, a(9)\nend\n")
    builder.ours("-c", *FLAGS, "inner.F90", "main.f90", **builder.spy)
    builder.ours("main.o", "inner.o", **builder.spy)
    assert sum("inner.o" in each and "main.o" in each for each in builder.seen("commands")) == 1


@pytest.mark.parametrize(("flag", "kind"), [("-fdefault-real-8", 8), ("-ffp-contract=off", 4)])
def test_a_body_whose_flags_change_its_meaning_is_not_lent(builder, flag, kind):
    main = "integer k(9999)\nk = [(kind_of(i), i = 1, 9999)]\nprint *, k(9)\nend\n"
    builder.write(main_f90=main, body_f90="function kind_of(k)\nkind_of = kind(1.0)\nend\n")
    builder.ours("-c", flag, "body.f90")
    builder.ours("main.f90", "body.o")
    assert (int(builder.run()[0]), builder.site("main.f90:2").cpu) == (kind, "serial")


@pytest.mark.parametrize("apart", [0, 2, 6], ids=["together", "mixed", "objects"])
def test_esharp_compile(compiled, builder, monkeypatch, apart):
    monkeypatch.chdir(builder.folder)
    write_sources(builder)
    options = Options(target="cpu", defines=("SHIFT=9",))
    order = sorted(SOURCES, key=lambda each: each not in ("outer.f", "plain.f90"))
    objects = [each.path for each in compile_objects(order[:apart], None, options)] if apart else []
    _, sites = compile_program([*order[apart:], *objects], "a.out", options)
    assert_parallel(builder, WAITING, compiled.answer)
    assert [each.line for each in sites if each.cpu != "simd"] == [14] * (apart < 6)


FIELDS = """\
module fields
  type :: field
    integer, allocatable :: values(:)
  contains
    procedure :: add, bent
    generic :: operator(+) => add
  end type
  type, extends(field) :: steep
  contains
    procedure :: bent => bent_steeply
  end type
  interface
    pure type(field) module function add(x, y)
      class(field), intent(in) :: x, y
    end function
    elemental integer module function bent(self, n)
      class(field), intent(in) :: self
      integer, intent(in) :: n
    end function
  end interface
contains
  elemental integer function bent_steeply(self, n)
    class(steep), intent(in) :: self
    integer, intent(in) :: n
    bent_steeply = 9 * n
  end function
end module
"""
METHODS = """\
submodule (fields) methods
contains
  module procedure add
    add%values = x%values + y%values
  end procedure
  module procedure bent
    bent = n + self%values(2)
  end procedure
end submodule
"""
USER = """\
use fields
type(field) :: u, v
class(field), allocatable :: any
v%values = [(i, i = 1, 50000)]
u = v + v + v
any = v
v%values = any%bent(u%values)
print *, u%values(7), v%values(7)
end
"""


def test_bindings_and_operators_may_have_their_bodies_in_a_submodule(builder):
    builder.write(fields_f90=FIELDS, methods_f90=METHODS, user_f90=USER)
    builder.ours("fields.f90", "user.f90", "methods.f90")
    output, tiers = builder.run()
    assert (output.split(), tiers["user.f90:5"], tiers["user.f90:7"]) == (
        ["21", "23"],
        *["simd"] * 2,
    )
    assert "inlined" in codes(builder.site("user.f90:5"))
