"""Writes DO loops of the shapes that are hardest on the compiler, at any size.

`SHAPES["branches"](2000)` is a subroutine whose loop has about 2,000 statements, in IF constructs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable


def _subroutine(body: Iterable[str], names: Iterable[str] = (), callees: Iterable[str] = ()) -> str:
    lines = [
        "module work",
        "contains",
        "subroutine step(a, b, n, m)",
        "integer :: n, m",
        "real :: a(m, n), b(m, n)",
        *names,
        "do i = 2, n",
        *body,
        "end do",
        "end subroutine",
        *callees,
        "end module",
    ]
    return "".join(f"{each}\n" for each in lines)


def _updates(size: int) -> list[str]:
    return [f"a({k % 50 + 1}, i) = a({k % 7 + 1}, i) * {k}.5 + b({k + 1}, i)" for k in range(size)]


def _inner_loops(size: int) -> list[str]:
    return [
        line
        for k in range(size // 2)
        for line in ("do j = 1, m", f"a(j, i) = a(j, i) * {k}.5 + b(j, i)", "end do")
    ]


_CARRIED = "a(1, i) = a(1, i) + a(2, i - 1)"


def independent(size: int) -> str:
    return _subroutine(_updates(size))


def dependent_at_last(size: int) -> str:
    return _subroutine([*_updates(size), _CARRIED])


def summed_at_last(size: int) -> str:
    return _subroutine([*_updates(size), "b(1, 1) = b(1, 1) + a(1, i)"])


def scalars(size: int) -> str:
    chain = (f"t{k + 1} = t{k} * {k}.5 + t{k // 2}" for k in range(size))
    return _subroutine(["t0 = b(1, i)", *chain, f"a(1, i) = t{size}"])


def arrays(size: int) -> str:
    names = (f"real, save :: x{k}(100000)" for k in range(size + 1))
    chain = (f"x{k + 1}(i) = x{k}(i) * {k}.5 + b(1, i)" for k in range(size))
    return _subroutine(chain, names)


def branches(size: int) -> str:
    tests = (
        f"if (b({k + 1}, i) > t) then\nt = t + a(1, i)\nelse\na(2, i) = t * {k}.5\nend if"
        for k in range(size // 3)
    )
    return _subroutine(["t = 0", *tests])


def inner_loops(size: int) -> str:
    return _subroutine(_inner_loops(size))


def refused_inner_loops(size: int) -> str:
    return _subroutine([*_inner_loops(size), _CARRIED])


def _nests(size: int, innermost: str) -> str:
    """Of depth 10, with statements on both sides of each inner loop."""
    each, levels = max(size // 200, 1), range(9)
    lines = []
    for k in levels:
        lines += [*[f"t = b({k + 1}, i) + a({k + 1}, i)"] * each, f"do j{k} = 2, m"]
    lines.append(innermost.format(", ".join(f"j{k}" for k in levels)))
    for k in levels:
        lines += ["end do", *[f"a({k + 1}, i) = a({k + 1}, i) + b({k + 2}, i)"] * each]
    return _subroutine(lines, [f"real, allocatable, save :: c({', '.join(':' * 10)})"])


def deep_nest(size: int) -> str:
    return _nests(size, "c({0}, i) = c({0}, i) + t")


def refused_deep_nest(size: int) -> str:
    return _nests(size, "c({0}, i) = c({0}, i - 1) + t")


def serial_deep_nest(size: int) -> str:
    """No level is independent, so each is tried."""
    return _nests(size, "b(1, 1) = b(1, 1) * t + c({0}, i)")


def long_statements(size: int) -> str:
    terms = [f"+ a({k % 7 + 1}, i) * b({k + 1}, i) / (b({k + 2}, i) + {k}) &" for k in range(size)]
    sums = ([f"a({k + 8}, i) = &", *terms[k : k + 50], "+ 1"] for k in range(0, size, 50))
    return _subroutine(line for each in sums for line in each)


def _calls(depth: int, calls_each: int) -> str:
    callees = (
        f"subroutine s{k}(x, y)\nx = x * {k}.5 + y\n"
        + f"call s{k + 1}(x, y)\n" * (calls_each if k < depth else 0)
        + "end subroutine"
        for k in range(depth + 1)
    )
    return _subroutine(["call s0(a(1, i), b(1, i))"], callees=callees)


def call_chain(size: int) -> str:
    return _calls(size // 4, 1)


def call_tree(size: int) -> str:
    """Each procedure calls the next twice, so to inline them all would never end."""
    return _calls(size // 50, 2)


SHAPES: dict[str, Callable[[int], str]] = {
    each.__name__: each
    for each in (
        *(independent, dependent_at_last, summed_at_last, scalars, arrays, branches),
        *(inner_loops, refused_inner_loops, deep_nest, refused_deep_nest, serial_deep_nest),
        *(long_statements, call_chain, call_tree),
    )
}
