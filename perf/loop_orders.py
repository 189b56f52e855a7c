"""Times a matrix product in three plain DO loops, in each of the six orders, beside MATMUL.

The goal is half of MATMUL's speed in every order. The exit status is 1 if a product is wrong.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
from itertools import permutations

from harness import builds

from esharp.toolchain.originals import scratch_folder

ORDERS = ["".join(each) for each in permutations("ijk")]
FORMS = {
    "plain": "c is set to zero before the nest",
    "inside": "c is set to zero within the nest, and a scalar holds a sum or a factor",
    "transposed": "as plain, with a(k, i) and b(j, k)",
}

_MAIN = """program loop_orders
  implicit none
  real({kind}), allocatable :: a(:, :), b(:, :), c(:, :), expected(:, :)
  integer(8) :: started, ended, rate
  integer :: n, i, j, run
  character(len=12) :: order
  call get_command_argument(1, order)
  read(order, *) n
  allocate(a(n, n), b(n, n), c(n, n), expected(n, n))
  do j = 1, n  ! small whole numbers, whose sums are exact in any order
    do i = 1, n
      a(i, j) = modulo(i * 7 + j * 13, 11) - 5
      b(i, j) = modulo(i * 11 + j * 3, 13) - 6
    end do
  end do
  do run = 1, {runs}
{timings}
  end do
end program
"""
_TIMING = """    call system_clock(started)
    {statement}
    call system_clock(ended, rate)
    print *, '{name}', real(ended - started) / rate, {is_right}"""


def nest(order: str, form: str) -> list[str]:
    a, b = ("a(k, i)", "b(j, k)") if form == "transposed" else ("a(i, k)", "b(k, j)")
    outer, middle, inner = (f"do {each} = 1, n" for each in order)
    update, end = f"c(i, j) = c(i, j) + {a} * {b}", "end do"
    if form != "inside":
        return ["c = 0", outer, middle, inner, update, end, end, end]
    if order[2] == "k":
        return [outer, middle, "t = 0", inner, f"t = t + {a} * {b}", end, "c(i, j) = t", end, end]
    factor = b if order[2] == "i" else a
    rest = [middle, f"t = {factor}", inner, update.replace(factor, "t"), end, end, end]
    if order[1] == "k":
        return [outer, inner, "c(i, j) = 0", end, *rest]
    return ["c = 0", outer, *rest]


def program(kind: int, form: str, runs: int) -> str:
    operands = "transpose(a), transpose(b)" if form == "transposed" else "a, b"
    lines: list[str] = []
    timings = [
        _TIMING.format(statement=f"expected = matmul({operands})", name="matmul", is_right="'T'")
    ]
    for order in ORDERS:
        lines += (f"subroutine {order}(a, b, c, n)", "integer :: n, i, j, k")
        lines += (f"real({kind}) :: a(n, n), b(n, n), c(n, n), t", *nest(order, form), "end")
        call, is_right = f"call {order}(a, b, c, n)", "all(c == expected)"
        timings.append(_TIMING.format(statement=call, name=order, is_right=is_right))
    return "\n".join([*lines, _MAIN.format(kind=kind, runs=runs, timings="\n".join(timings))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    forms = "; ".join(f"{name}: {meaning}" for name, meaning in FORMS.items())
    parser.add_argument("--form", choices=FORMS, default="plain", help=forms)
    parser.add_argument("--kind", type=int, choices=(4, 8), default=8, help="default: 8")
    parser.add_argument("--size", type=int, default=1024, help="default: 1024")
    parser.add_argument("--runs", type=int, default=5, help="default: 5")
    arguments = parser.parse_args()
    if arguments.size < 1 or arguments.runs < 1:
        parser.error("--size and --runs must be at least 1")
    with scratch_folder() as scratch:
        source, executable = scratch / "loop_orders.f90", scratch / "loop_orders"
        source.write_text(program(arguments.kind, arguments.form, arguments.runs))
        builds.timed_compile(source, executable)
        output = subprocess.check_output([executable, str(arguments.size)], text=True)
    rows = [line.split() for line in output.splitlines()]
    best = {name: min(float(row[1]) for row in rows if row[0] == name) for name, *_ in rows}
    print("order       ms  GFLOPS  of matmul")
    for name, seconds in best.items():
        rate, share = 2e-9 * arguments.size**3 / seconds, best["matmul"] / seconds
        print(f"{name:6} {1e3 * seconds:7.1f} {rate:7.0f} {share:10.0%}")
    if wrong := sorted({name for name, _, is_right in rows if is_right != "T"}):
        sys.exit(f"wrong products: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
