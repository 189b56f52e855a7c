"""Integer constants and constant shapes. gfortran is the oracle for the values."""

import subprocess
from pathlib import Path

import pytest
from front_end import expression, last_unit, printed

from esharp.ir.constants import constant_shape, integer_value
from esharp.toolchain.compiler import find_compiler

DECLARATIONS = """
integer, parameter :: n = 7, million = 1e6, ks(0:2) = (/4, 8, 16/), same(3) = 5
integer, parameter :: table(2, 3) = reshape((/(i*i, i=1, 6)/), (/2, 3/))
integer, parameter :: absent = selected_real_kind(99), wp = merge(absent, 8, absent > 0)
logical, parameter :: fast = .not. (n > 9 .or. n == 0)
character(*), parameter :: word = 'ab' // "c"
real :: a(-2:n, 3), none(5:4)
real, allocatable :: b(:)
integer :: m = 3, iv(2)
"""
CONSTANTS = """
-n/2; n/(-2); mod(-n, 3); modulo(-n, 3); 2**10; 2**(-1); (-1)**(-3); -2**2; 2**3**2; 2_8**40
million; ks(1); same(2); table(2, 2); sum(table); maxval(ks); product(ks); absent; wp
merge(1, 2, fast); merge(1, 2, fast .and. .false.); sign(n, -1); dim(3, n); max(1, n, 3); abs(-n)
ishft(n, 2); ishft(n, -1); iand(n, 5); ieor(n, 5); not(n); int(2.9); int(z'ff'); iachar('A')
kind(1d0); kind(a); kind((1, 2d0)); selected_int_kind(10); selected_int_kind(99)
selected_real_kind(7); selected_real_kind(r=40); selected_real_kind(16); selected_char_kind('ascii')
selected_real_kind(r=9999); selected_real_kind(99, 9999); precision(1d0); range(1); digits(a)
huge(1_2); bit_size(1_8); maxexponent(a); minexponent(1d0); len(word); len(word(2:))
size(a); size(a(::3, 1)); size(a(n:0:-2, iv), 1); lbound(a, 1); ubound(a, 1); ubound(a(:, 1), 1)
size(none); lbound(none, 1); ubound(none, 1); size(transpose(a), 1); size((/a, 1./))
"""


def test_values_are_those_of_gfortran(tmp_path: Path) -> None:
    texts = [text for line in CONSTANTS.strip().splitlines() for text in line.split("; ")]
    source = f"{DECLARATIONS}print *, {', '.join(texts)}\nend\n"
    (tmp_path / "p.f90").write_text(source)
    subprocess.run(
        [find_compiler().path, "-ffree-line-length-none", "p.f90"], cwd=tmp_path, check=True
    )
    output = subprocess.run([tmp_path / "a.out"], check=True, capture_output=True).stdout
    ours = map(integer_value, printed(last_unit(source)))
    theirs = map(int, output.split())
    assert dict(zip(texts, ours, strict=True)) == dict(zip(texts, theirs, strict=True))


@pytest.mark.parametrize(
    "text", ["m", "size(b)", "size(a(:m, 1))", "ks(m)", "ks(3)", "n/0", "2**31", "1.0", "ks"]
)
def test_what_is_not_a_scalar_integer_constant_has_no_value(text: str) -> None:
    assert integer_value(expression(text, DECLARATIONS)) is None


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("m", ()),
        ("1 + sin(a)", (10, 3)),
        ("a(iv, 3:1)", (2, 0)),
        ("b + a(:, 1)", (10,)),
        ("reshape(b, (/n, 2/))", (7, 2)),
        ("(/(iv, i=1, 5, 2)/)", (6,)),
        ("b", None),
        ("a(:m, :)", None),
        ("(/((1, i=1, j), j=1, m)/)", None),
        ("pack(a, a > 0)", None),
    ],
)
def test_constant_shapes(text: str, shape: tuple[int, ...] | None) -> None:
    assert constant_shape(expression(text, DECLARATIONS)) == shape
