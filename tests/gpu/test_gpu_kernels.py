"""What GPU kernels compute, and how they are written."""

import re
import shutil
import subprocess

import pytest
from gpu_support import agree_on_gpu, assert_promises_kept, build_for_gpu, on_gpu
from stand_in_driver import calls
from support import ROOT, codes, translated
from test_language_table import BATCHES, EXAMPLES, program

ONLY_ON_THE_CPU = r"no object|work on strings|(sind|cosd|tand|bessel_[jy]n) has no code for a GPU"


def kernels_of(text: str) -> str:
    return translated(text, target="cuda", always_parallel=True).device.kernels


@pytest.mark.parametrize("batch", range(BATCHES))
def test_each_construct_and_intrinsic(batch, tmp_path):
    source, _ = program(EXAMPLES[batch::BATCHES])
    run = agree_on_gpu(source, tmp_path, fp="fast", always_parallel=True)
    assert_promises_kept(run)
    left = [
        s for s in run.built.sites if s.cpu == "simd" and not s.cuda and "small" not in codes(s)
    ]
    told = map(run.built.describe, left)
    assert not [each for each in told if not re.search(ONLY_ON_THE_CPU, each)]


def test_complex_functions(tmp_path):
    names = "sqrt exp log sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split()  # noqa: SIM905
    checks = "\n".join(
        f"w = {form}\ndo i = 1, n\ncall check(w(i), {form.replace('z', 'z(i)')}, '{form}')\nend do"
        for form in (*(f"{name}(z)" for name in names), "z**z", "z**(-7_8 + k)", "z**k")
    )
    text = f"""
        integer, parameter :: n = 49
        real(8), parameter :: parts(7) = [-30d0, -1.5d0, -0.0d0, 0.0d0, 1d-9, 0.7d0, 2d0]
        complex(8) :: z(n), w(n)
        do i = 1, n
          z(i) = cmplx(parts(modulo(i, 7) + 1), parts((i - 1) / 7 + 1), 8)
          if (abs(z(i)) == 0) z(i) = (0.6d0, 0.8d0)
        end do
        k = command_argument_count() + 3
        {checks}
        print *, "checked"
        contains
        subroutine check(ours, libm, what)
          complex(8), intent(in) :: ours, libm
          character(*), intent(in) :: what
          if (.not. abs(ours - libm) <= 1d-13 * abs(libm) + 1d-15) print *, what, z(i), ours, libm
        end subroutine
        end
    """
    run = on_gpu(build_for_gpu(text, tmp_path, always_parallel=True))
    assert run.output.split() == ["checked"]
    assert_promises_kept(run)


def test_local_arrays_and_loops_that_a_block_shares(tmp_path):
    text = """
        module work
          integer :: length = 70
        contains
          elemental integer function sieve(x)
            integer, intent(in) :: x
            integer :: small(5), varying(length), large(9000), k
            small = x
            do k = 1, length
              varying(k) = modulo(x * k, 11)
            end do
            do k = 1, 9000
              large(k) = k + varying(modulo(k, length) + 1)
            end do
            large(1) = large(9000)
            sieve = sum(large(::x)) + small(3) + maxval(varying)
          end function
        end module
        use work
        integer :: a(40), wide(300, 7), totals(7)
        a = [(i, i = 1, 40)]
        a = sieve(a)
        wide = reshape([(modulo(i * i, 97), i = 1, 2100)], shape(wide))
        totals = sum(wide, dim=1)
        print *, a, totals, sum(wide, dim=2), maxloc(wide, dim=1), sum(maxval(wide, dim=1))
        end
    """
    built = agree_on_gpu(text, tmp_path, always_parallel=True).built
    on_gpu(built, log=tmp_path / "log")
    launched = {each[1] for each in calls(tmp_path / "log") if each[0] == "cuLaunchKernel"}
    for statement in ("a = sieve(a)", "totals = sum"):
        assert any(
            each.name in launched and "wide" in each.name for each in built.site(statement).kernels
        )


def test_products_of_any_shape_and_stride(tmp_path):
    text = """
        real(8) :: a(70, 33), b(66, 130), c(70, 65)
        real :: p(5, 3), q(3, 3)
        a = reshape([(modulo(i, 7) - 3, i = 1, size(a))], shape(a))
        b = reshape([(modulo(i, 5) - 2, i = 1, size(b))], shape(b))
        c = matmul(a, b(::2, 130:1:-2))
        p = a(:5, :3)
        q = matmul(transpose(p), p)
        print *, sum(c * c), c(70, 65), c(65, 1), q, matmul(a(:2, :0), b(:0, :2))
        end
    """
    run = agree_on_gpu(text, tmp_path, fp="fast", always_parallel=True)
    assert run.tier("c = matmul") == run.tier("q = matmul") == "cuda"


def test_more_rows_than_a_grid_has_and_more_elements_than_32_bits_count(tmp_path):
    text = """
        integer(1), allocatable :: tall(:, :)
        allocate(tall(130, 70000))
        tall = 1
        print *, count(tall == 1)
        end
    """
    assert agree_on_gpu(text, tmp_path).tier("tall = 1") == "cuda"
    vast = "integer(1) :: a(2_8**31 + 5)\na = a + 1\nend"
    code = translated(vast, target="cuda", always_parallel=True).device
    assert "[&](const int64_t i)" in code.kernels and ".row = 2147483653L" in code.launches


def test_threads_that_take_a_batch_of_elements(tmp_path):
    text = """
        integer, parameter :: n = 2**19 + 77, m = 515
        integer, allocatable :: a(:), b(:), u(:, :), v(:, :)
        integer :: i
        a = [(mod(i, 1009), i = 1, n)]
        b = a(n:1:-1)
        a = 3 * a - b
        u = reshape(a, [m, 1031], b)
        v = u
        v(2:, 2:) = v(2:, 2:) * u(:m - 1, 2:) + u(2:, :1030)
        print *, sum(a * int(b, 8)), sum(v * int(u, 8)), a(n), v(m, 1031)
        end
    """
    run = agree_on_gpu(text, tmp_path)
    assert run.tier("a = 3 * a - b") == run.tier("v(2:, 2:) =") == "cuda"


def test_names_that_cpp_and_cuda_have_taken(tmp_path):
    text = """
        type float2
          real :: class, float2
        end type
        type(float2) :: this(50)
        real :: new(50), expf, es(50), template
        expf = 2; template = 1
        this = float2(1.0, 2.0)
        es = 3
        new = exp(this%class - template) * expf + es + this%float2
        print *, new(4)
        end
    """
    assert_promises_kept(agree_on_gpu(text, tmp_path, fp="fast", always_parallel=True))


def test_restrict_stands_only_where_nothing_else_reaches_the_storage():
    text = """
        real, target :: t(100)
        real :: plain(100), other(100)
        real, pointer :: p(:)
        p => t
        plain = other + p
        print *, plain(1)
        t = p + other
        end
    """
    heads = re.findall(r"ES_KERNEL[^{]*", kernels_of(text))
    restricted = [set(re.findall(r"__restrict__\s+(\w+)", each)) for each in heads]
    assert restricted[0] == {"plain", "other", "p"}
    assert not {"t", "p"} & restricted[-1] and "other" in restricted[-1]


def test_a_product_in_parentheses_is_not_fused_and_strict_fuses_none(tmp_path):
    text = """
        real :: a(50), b(50)
        a = 1 + epsilon(1.0) * 2048
        b = -(a * a)
        print *, a(1)
        b = FORM + b
        print *, b(1) == 0
        end
    """
    for fp, form in (("fast", "(a * a)"), ("strict", "a * a")):
        assert_promises_kept(
            agree_on_gpu(text.replace("FORM", form), tmp_path, fp=fp, always_parallel=True)
        )


def test_the_listing_builds_with_nvcc(tmp_path):
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not installed")
    built = build_for_gpu(ROOT / "programs" / "benchmarks" / "nbody.f95", tmp_path)
    command = ["nvcc", "-arch=sm_90", "-ptx", built.generated("kernels.cu"), "-o", "kernels.ptx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert ".entry esharp_gpu_1" in (tmp_path / "kernels.ptx").read_text()
