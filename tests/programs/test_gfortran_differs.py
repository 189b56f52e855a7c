"""Where gfortran breaks the standard, esharp follows it. See docs/floating-point.md."""

from support import agree, codes


def test_where_reads_an_element_of_its_target_once(tmp_path):
    source = "integer :: a(4) = [2, 4, 6, 8], v(4) = [1, 2, 3, 4]\n"
    source += "where (v > 0) a(v) = a(1) + a(2)\nprint '(4i2)', a\nend\n"
    run = agree(source, tmp_path, expected=" 6 6 6 6\n")
    assert "gfortran-differs" in codes(run.built.site(2))


def test_a_function_on_the_right_of_where_is_called_once(tmp_path):
    source = """
    integer :: a(3) = 0, calls = 0
    where (a == 0) a = next()
    where (a == 0) a = next() + 1
    print '(4i2)', a, calls
    contains
      integer function next()
        calls = calls + 1
        next = calls
      end function
    end
    """
    run = agree(source, tmp_path, threads=[1], expected=" 1 1 1 1\n")
    assert "gfortran-differs" in codes(run.built.site(3))


def test_small_statements_keep_the_dependences_that_gfortran_misses(tmp_path):
    source = """
    type box
      integer, allocatable :: held(:)
    end type
    type(box), target :: b
    integer, pointer :: p(:)
    integer :: a(4) = [1, 2, 3, 4], table(4) = [2, 3, 4, 1], i
    b%held = [1, 2, 3, 4, 5]
    p => b%held(2:)
    p(:) = b%held(:4)
    forall (i = 1:4) a(i) = table(a(5 - i))
    associate (back => table(4:1:-1))
      table = back + 1
      a = a + back - back
      where (back < 4) table = 0
    end associate
    print '(13i2)', b%held, a, table
    end
    """
    built = agree(source, tmp_path, expected=" 1 1 2 3 4 1 4 3 2 0 5 4 0\n").built
    assert built.site("p(:) =").reasons
    assert "gfortran-differs" not in codes(built.site("back - back"))


def test_a_component_is_the_same_with_and_without_its_parent(tmp_path):
    source = """
    type shape
      integer :: k
    end type
    type, extends(shape) :: disc
    end type
    type(disc) :: d(4) = [disc(1), disc(2), disc(3), disc(4)]
    d%k = d(4:1:-1)%shape%k
    where (d%k > 0) d%shape%k = d(4:1:-1)%k + 1
    d%k = d(4:1:-1)%k * 2
    print '(4i3)', d
    end
    """
    built = agree(source, tmp_path, threads=[1], expected=" 10  8  6  4\n").built
    assert "gfortran-differs" in codes(built.site(8))
    assert "gfortran-differs" not in codes(built.site("* 2"))


def test_forall_reads_before_its_defined_assignment_stores(tmp_path):
    source = """
    module m
      type cell
        integer :: k
      end type
      interface assignment(=)
        module procedure put
      end interface
    contains
      elemental subroutine put(c, k)
        type(cell), intent(inout) :: c
        integer, intent(in) :: k
        c%k = k
      end subroutine
    end module
    use m
    type(cell) :: c(4) = [cell(1), cell(2), cell(3), cell(4)]
    integer :: i
    forall (i = 1:4) c(i) = c(5 - i)%k
    print '(4i2)', c
    end
    """
    assert codes(agree(source, tmp_path, expected=" 4 3 2 1\n").built.site("forall"))


def test_a_transposed_component_is_right_at_every_size(tmp_path):
    source = """
    type point
      integer :: x, y
    end type
    type(point), target :: points(2, 2)
    integer, pointer :: p(:, :)
    integer :: s(2, 2), t(2, 2), u(2, 2)
    points = reshape([(point(9, i), i = 1, 4)], [2, 2])
    p => points%y
    s = cshift(transpose(p), 1)
    t = matmul(transpose(points(:, :)%y), s) + 1
    associate (y => points%y)
      u = eoshift(transpose(y), 1)
    end associate
    print '(12i3)', s, t, u
    end
    """
    run = agree(source, tmp_path, threads=[1], expected="  3  1  4  2  6 14  9 21  3  0  4  0\n")
    assert "gfortran-differs" in codes(run.built.site("s = cshift"))


def test_an_optional_value_is_present_at_every_size(tmp_path):
    source = """
    integer :: a(3) = 1, b(6000) = 1, n
    integer, allocatable :: none(:)
    n = 2 + command_argument_count()
    a = plus(a, 2)
    b(:n) = plus(b(:n), a(:n))
    b = plus(b, 1)
    forall (n = 3:3) b(n) = sum(plus(a(:2), 1))
    call pass_on(none)
    call pass_on()
    print '(6i2)', a, b(:3)
    contains
      subroutine pass_on(z)
        integer, allocatable, optional :: z(:)
        a = plus(a, 2, z)
      end subroutine
      elemental integer function plus(x, y, z)
        integer, intent(in) :: x
        integer, value, optional :: y
        integer, intent(in), optional :: z
        plus = x
        if (present(y)) plus = x + y
        if (present(z)) plus = z
      end function
    end
    """
    run = agree(source, tmp_path, expected=" 7 7 7 5 5 8\n")
    assert "gfortran-differs" in codes(run.built.site("a = plus(a, 2)"))


def test_many_arguments_that_may_be_absent(tmp_path):
    source = """
    integer :: a(5) = 1, b(5) = 100
    call pass_on(q=b, t=b)
    call pass_on(b, b, b, b, b)
    call pass_on()
    print '(i0)', a(5)
    contains
      subroutine pass_on(p, q, r, s, t)
        integer, optional :: p(:), q(:), r(:), s(:), t(:)
        a = plus(a, 2, p, q, r, s, t)
      end subroutine
      elemental integer function plus(x, y, p, q, r, s, t)
        integer, intent(in) :: x
        integer, value, optional :: y
        integer, intent(in), optional :: p, q, r, s, t
        plus = x + 1000 * count([present(p), present(q), present(r), present(s), present(t)])
        if (present(y)) plus = plus + y
      end function
    end
    """
    agree(source, tmp_path, threads=[1], expected="7007\n")


def test_findloc_compares_as_equality_does_and_follows_its_mask(tmp_path):
    source = """
    integer :: k(3) = [1, 2, 3], cube(2, 2, 2) = 7
    logical :: mask(2, 2, 2) = .true.
    real :: x = 2.5
    mask(1, 1, 2) = .false.
    print '(i2)', findloc(k, x, 1)
    print '(4i2)', findloc(cube, 7, 1, mask)
    end
    """
    built = agree(source, tmp_path, threads=[1], expected=" 0\n 1 1 2 1\n").built
    assert all("gfortran-differs" in codes(built.site(each)) for each in ("(k, x", "(cube, 7"))


def test_a_search_from_the_back_follows_its_mask(tmp_path):
    source = """
    integer :: k(2, 3) = reshape([1, 9, 1, 9, 0, 0], [2, 3])
    print '(2i2)', maxloc(k, mask=k < 9, back=.true.)
    print '(2i2)', minloc(k, mask=k > 0, back=k(1, 1) > 0)
    print '(2i2)', minloc(k, mask=k > 0, back=.false.)
    end
    """
    built = agree(source, tmp_path, threads=[1], expected=" 1 2\n 1 2\n 1 1\n").built
    differs = ["gfortran-differs" in codes(built.site(line)) for line in (3, 4, 5)]
    assert differs == [True, True, False]


def test_a_transpose_in_a_structure_constructor(tmp_path):
    source = """
    type matrix
      integer, allocatable :: a(:, :)
    end type
    type(matrix) :: u
    integer :: a(2, 3) = reshape([1, 2, 3, 4, 5, 6], [2, 3])
    u = matrix(transpose(a))
    call show(u)
    u = turned(u)
    call show(u)
    call show(matrix(transpose(a)))
    associate (n => second(matrix(transpose(a))))
      print '(i1)', n
    end associate
    contains
      type(matrix) function turned(x)
        type(matrix), intent(in) :: x
        turned = matrix(transpose(x%a))
      end function
      integer function second(x)
        type(matrix), intent(in) :: x
        second = x%a(2, 1)
      end function
      subroutine show(x)
        type(matrix), intent(in) :: x
        print '(6i1)', x%a
      end subroutine
    end
    """
    run = agree(source, tmp_path, threads=[1], expected="135246\n123456\n135246\n3\n")
    assert "gfortran-differs" in codes(run.built.site("u = matrix("))


def test_findloc_from_the_back_of_an_array_with_gaps(tmp_path):
    source = """
    integer :: k(6) = [1, 0, 1, 0, 1, 0], m(3, 2) = 1
    logical :: mask(6) = .true.
    mask(3) = .false.
    print '(i2)', findloc(k(::2), 1, back=.true.)
    print '(i2)', findloc(m(:, 1), 1, mask(::2), back=.true.)
    m(2, 1) = 0
    print '(2i2)', findloc(m(:2, :), 0, back=.true.)
    print '(i2)', findloc(k(:4), 1, back=.true.)
    print '(2i2)', findloc(m(:, 2:), 1, back=.true.)
    call last(k(::2))
    contains
      subroutine last(x)
        integer :: x(:)
        print '(i2)', findloc(x, 1, back=.true.)
      end subroutine
    end
    """
    built = agree(source, tmp_path, threads=[1], expected=" 3\n 3\n 2 1\n 3\n 3 1\n 3\n").built
    differs = ["gfortran-differs" in codes(built.site(line)) for line in (5, 6, 8, 9, 10, 15)]
    assert differs == [True, True, True, False, False, True]


def test_a_result_goes_to_one_part_of_complex_numbers(tmp_path):
    source = """
    complex :: z(2) = (9, 9)
    real :: x(2) = [1, 2]
    z%re = cshift(x, 1)
    print '(4f3.0)', z
    z%im = doubled(x)
    print '(4f3.0)', z
    z%re = doubled(x + 1)
    print '(4f3.0)', z
    z%im = matmul(reshape([1., 0., 0., 1.], [2, 2]), x)
    print '(4f3.0)', z
    contains
      function doubled(x)
        real :: x(:), doubled(size(x))
        do i = 1, size(x)
          doubled(i) = 2 * x(i)
        end do
      end function
    end
    """
    expected = " 2. 9. 1. 9.\n 2. 2. 1. 4.\n 4. 2. 6. 4.\n 4. 1. 6. 2.\n"
    run = agree(source, tmp_path, threads=[1], expected=expected)
    assert "gfortran-differs" in codes(run.built.site("z%im = doubled"))
