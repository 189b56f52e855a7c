"""After an edit only the changed kernels are compiled, and the program is still gfortran's."""

import re
import subprocess

import pytest

from esharp.toolchain.cache import cache_root

SOURCE = """\
module scales
  real, private :: factor = 3
contains
  elemental real function scaled(x)
    real, intent(in) :: x
    scaled = factor * x
  end function
end
use scales
real :: a(50000)
integer :: k(50000), i
!esharp serial
do i = 1, 50000; a(i) = mod(i, 7); k(i) = i; end do
a = scaled(a)
print *, a(9)
k = k / 3 + mod(k, 5)
print *, k(777)
a = exp(a / 8)
print '(f9.2)', a(9)
end
"""


def has_unwind_tables(program):
    """Whether a backtrace can pass through each kernel."""
    listing = subprocess.check_output(["readelf", "-Ws", "-wf", program], text=True)
    kernels = re.findall(r": (\w+) .* FUNC .* esharp_kernel_", listing)
    return len(kernels) == 3 and all(f"pc={each}.." in listing for each in kernels)


@pytest.fixture
def build(builder):
    """Builds a text, checks what it prints, and tells how many kernels gcc was given."""

    def kernels_compiled(text, *flags):
        builder.write(p_f90=text)
        builder.ours("-O2", *flags, "p.f90", **builder.spy)
        output, tiers = builder.run()
        assert output == builder.expected("p.f90")
        assert list(tiers.values()) == ["simd"] * 3
        definition = re.compile(r"ES_GLUE void esharp_kernel_.*(?<!;)")
        return sum(bool(definition.fullmatch(each)) for each in builder.seen("kernels"))

    return kernels_compiled


def test_an_edit_compiles_only_the_kernels_that_it_changes(build, builder):
    assert build(SOURCE) == 3
    assert build(SOURCE) == 0
    moved = "! every line moves\n" + SOURCE
    assert build(moved) == 0
    names = re.findall(rb"esharp_rows\.([\w.:]+)", (builder.folder / "a.out").read_bytes())
    assert sorted(names) == [b"p.f90:15", b"p.f90:17", b"p.f90:19"]  # for perf and gdb
    assert build(edited := moved.replace("k / 3", "k / 4")) == 1
    assert has_unwind_tables(builder.folder / "a.out")
    assert build(edited := edited.replace("factor * x", "factor - x")) == 1  # the inlined body
    # The kernel that goes refers to a variable that no longer exists.
    assert build(edited.replace("factor - x", "x * x").replace("factor", "unused")) == 1


def test_other_flags_and_a_damaged_cache_compile_all_again(build, builder):
    assert build(text := f"! {builder.folder}\n{SOURCE}") == 3
    assert build(text, "-ffp-contract=off") == 3
    name = re.findall(rb"esharp_kernel_\w+", (builder.folder / "a.out").read_bytes())[0]
    for file in cache_root().glob("kernels/*/last"):
        if name in (content := file.read_bytes()):
            file.write_bytes(content[:-9])
    assert build(text, "-ffp-contract=off") == 3
