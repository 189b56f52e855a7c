"""`compiler_options()` tells of the user's command."""

import pytest

PROGRAM = """\
      use iso_fortran_env, only: compiler_options
      use iso_fortran_env, only: flags => compiler_options
      character(*), parameter :: given = COMPILER_OPTIONS()
      real :: a(100000) = 1
      a = a + 1 ! it's compiler_options()
      print '(a)', given, 'compiler_options()'
      print *, a(9), len(flags ( ))
      end
"""
OWN = """\
real :: a(100000) = 1
a = a + 1
print *, compiler_options(), a(9)
contains
  function compiler_options()
    character(4) :: compiler_options
    compiler_options = 'mine'
  end function
end
"""


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("p.f90", ["-O2"]),
        ("p.F", ["-g", "-Wall", "-I.", "-J.", "-DA='é \"\\\t'", "-MMD", "-MF", "p.deps", "-fPIC"]),
    ],
)
def test_it_gives_what_gfortran_gives(builder, name, flags):
    (builder.folder / name).write_text(PROGRAM)
    builder.theirs(*flags, "-c", name)
    builder.theirs("p.o", "-o", "theirs")
    others = {each: each.read_bytes() for each in builder.folder.glob("*.deps")}
    builder.ours(*flags, "-c", name)
    builder.ours("p.o")
    output, tiers = builder.run()
    assert (output, tiers[f"{name}:5"]) == (builder.succeed("./theirs"), "simd")
    assert others == {each: each.read_bytes() for each in builder.folder.glob("*.deps")}


def test_a_module_gives_the_options_of_its_own_file(builder):
    module = """\
        module m
          use iso_fortran_env
          character(*), parameter :: given = compiler_options()
          real :: a(100000) = 1
        contains
          subroutine fill
            a = 2
          end subroutine
        end module
    """
    builder.write(m_f90=module, p_f90="use m\ncall fill\nprint *, given\nend\n")
    for compiler, program in ((builder.theirs, "theirs"), (builder.ours, "a.out")):
        compiler("-O2", "-c", "m.f90")
        compiler("-O1", "p.f90", "m.o", "-o", program)
    assert builder.run() == (builder.succeed("./theirs"), {"m.f90:7": "simd"})


def test_a_function_of_that_name_is_left_alone(builder):
    builder.write(own_f90=OWN)
    builder.ours("own.f90")
    assert builder.run() == (builder.expected("own.f90"), {"own.f90:2": "simd"})


def test_a_name_that_another_file_gave_it_leaves_the_file_to_gfortran(builder):
    builder.write(
        m_f90="module m\nuse iso_fortran_env, only: flags => compiler_options\nend module\n",
        p_f90="use m\nreal :: a(100000) = 1\na = a + 1\nprint *, flags(), a(9)\nend\n",
    )
    builder.theirs("m.f90", "p.f90", "-o", "theirs")
    builder.ours("m.f90", "p.f90")
    assert builder.succeed("./a.out") == builder.succeed("./theirs")


def test_an_object_without_sites_tells_of_no_flags_of_ours(builder):
    builder.write(p_f90="use iso_fortran_env\nprint *, compiler_options()\nend\n")
    builder.succeed(builder.driver.with_name("esharp"), "compile", "-c", "p.f90", "--fp", "strict")
    builder.theirs("p.o", "-o", "p")
    builder.theirs("-O2", "-ffp-contract=off", "-fno-tree-vectorize", "p.f90")
    assert builder.succeed("./p") == builder.succeed("./a.out")


def test_esharp_compile_tells_only_of_its_optimisation(builder):
    builder.write(p_f90=PROGRAM)
    builder.succeed(builder.driver.with_name("esharp"), "compile", "p.f90", "--fp", "strict")
    builder.theirs("-O2", "-ffp-contract=off", "-fno-tree-vectorize", "p.f90")
    assert builder.succeed("./p") == builder.succeed("./a.out")
