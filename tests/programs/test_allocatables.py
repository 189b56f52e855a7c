"""Assignments that allocate their target, or copy allocatable components."""

from support import agree, codes, explain


def test_merge_copies_allocatable_components(tmp_path):
    source = """
    type bag
      integer, allocatable :: v(:)
    end type
    type(bag) :: b(6000), c(6000)
    logical :: m(6000) = .true.
    b = bag([1, 2]); c = bag([3, 4]); m(2) = .false.
    c = merge(b, c, m)
    print '(4i2)', c(1)%v, c(2)%v
    end
    """
    assert agree(source, tmp_path, expected=" 1 2 3 4\n").tier("merge") == "threads"


def test_a_string_under_an_allocatable_component_is_copied_whole(tmp_path):
    source = """
    type leaf
      character(:), allocatable :: name
    end type
    type tree
      type(leaf), allocatable :: leaves(:)
    end type
    type(tree) :: t(6), u(6)
    allocate(t(1)%leaves(2))
    t(1)%leaves(2)%name = 'oak'
    t(2:) = t(1)
    u = t
    print '(a)', u(5)%leaves(2)%name
    end
    """
    run = agree(source, tmp_path, expected="oak\n", always_parallel=True)
    assert (run.tier("t(2:) ="), run.tier("u = t")) == ("serial", "threads")


def test_a_finalizer_under_an_allocatable_component_keeps_a_copy_serial():
    source = """
    module m
      type leaf
      contains
        final :: fall
      end type
      type tree
        type(leaf), allocatable :: leaf
      end type
    contains
      subroutine fall(x); type(leaf) :: x; print *, 'gone'; end
      subroutine copy(a, b); type(tree) :: a(:), b(:); a = b; end
    end
    """
    assert codes(explain(source).site("a = b")) == ["object-oriented"]


def test_the_shape_of_an_empty_array_is_not_negative(tmp_path):
    source = """
    integer, allocatable :: flat(:, :), thin(:, :)
    none = command_argument_count()
    allocate (flat(203, 4:none), thin(none, 203))
    flat = transpose(thin) + 1
    print *, shape(flat), lbound(flat), ubound(flat)
    end
    """
    assert agree(source, tmp_path, threads=[1], always_parallel=True).tier("flat = ") == "simd"
