"""The statements of a DO nest. Each kind has a form that may run in parallel, and one that differs
from it only by a hidden dependence.

    a(i + k) = a(i) + 1         k is 0 or beyond the loop; or, if `hides`, it is 2
"""

from __future__ import annotations

from collections.abc import Callable

from fuzz.nest_drafts import Draft, plus

Piece = Callable[[Draft, bool], list[str]]


def _shift(d: Draft) -> int:
    return d.one_of(-2, -1, -1, 1, 1, 2)


def affine(d: Draft, hides: bool) -> list[str]:
    if d.level == 1 and d.chance(0.5):
        a, (i,) = d.array(1), d.axes()
        apart = [("2 * I", "2 * I + 1"), ("I", "I + n"), ("3 * I + 1", "3 * I"), ("-I + 300", "I")]
        meeting = [("2 * I", "I"), ("I", "n + 1 - I"), ("I", "n / 2"), ("I / 2", "I / 2")]
        stored, read = (x.replace("I", i) for x in d.one_of(*(meeting if hides else apart)))
        return [f"{a(stored)} = {a(read)} + {d.value()}"]
    a = d.array(d.level)
    if hides and d.level == 2 and d.chance(0.25):
        return [f"{a('i', 'j')} = {a('j', 'i')} + {d.value()}"]
    if hides:
        line = f"{d.cell(a)} = {d.cell(a, _shift(d), d.one_of(0, 0, -1, 1))} + {d.value()}"
        return [f"if ({d.rarely()}) {line}" if d.chance(0.3) else line]
    # A recurrence along an inner loop leaves the outer one free.
    read = d.one_of("", f"{d.cell(a)} + ", f"{d.cell(a, 0, _shift(d))} - ")
    line = f"{d.cell(a)} = {read}({d.value()})"
    d.known.append(d.cell(a))
    return [line]


def offset(d: Draft, hides: bool) -> list[str]:
    a, at = d.array(1), d.number()
    if d.level == 1 and d.chance(0.4):
        stride = d.size("stride", 0 if hides else d.one_of(1, 2, 3))
        return [f"{a(f'{at} * {stride}')} = {a(f'{at} * {stride}')} / 2 + {d.value()}"]
    far = d.one_of(0, d.sizes["n"], 400) if d.level == 1 else 0
    gap = d.size("gap", d.one_of(1, -1, 3, min(d.sizes["n"] - 1, 30)) if hides else far)
    return [f"{a(f'{at} + {gap}')} = {a(at)} + {d.value()}"]


def linearised(d: Draft, hides: bool) -> list[str]:
    if d.level == 1:
        return offset(d, hides)
    a, n = d.array(1), d.sizes["n"]
    at = d.number(d.size("width", d.one_of(max(n - 1, 0), 1) if hides else n + d.one_of(0, 0, 2)))
    if d.chance(0.5):
        k = d.scalar("k", "integer", shown=0.3)
        return [f"{k} = {at}\n{a(k)} = {d.value()} - {a(k)}"]
    return [f"{a(at)} = {d.value()} - {a(at)}"]


def alias(d: Draft, hides: bool) -> list[str]:
    views = ("explicit", "shape", "pointer", "equivalence")
    first = d.one_of(*views)
    second = first if d.chance(0.7) else d.one_of(*views)
    d.is_lawful &= not hides or (first == second and first in views[2:])
    a = d.array(d.level, first)
    if d.chance(0.25):
        d.is_lawful &= not hides
        element = a.start + {1: 12, 2: 5 * 32 + 5, 3: 333}[d.level]  # an early trip stores to it
        d.scalar_dummies[z := d.name("z")] = element if hides else 5
        use = d.one_of(f"{d.cell(a)} = {z} + {d.value()}", f"{z} = max({z}, {d.cell(a)} + 1)")
        return [use]
    gap = d.one_of(1, -1, 2, 32, -32, 33, 0)
    b = d.array(d.level, second, a.start + gap if hides else None)
    if d.chance(0.3):
        return [f"{d.cell(a)} = {d.value()}", f"{d.cell(b)} = {d.cell(b)} - {d.cell(a)}"]
    return [f"{d.cell(a)} = {d.cell(b)} + {d.value()}"]


def false_bounds(d: Draft, hides: bool) -> list[str]:
    d.is_lawful = False
    if d.level == 2 and d.chance(0.6):  # on into the next column
        a = d.array(2, "explicit")
        read = (a if hides else d.array(2, "explicit"))(plus("i", d.one_of(32, -32)), "j")
        return [f"{a('i', 'j')} = {read} + {d.value()}"]
    a, at = d.array(1, "one"), d.number()
    b = d.array(1, "one", a.start + d.one_of(1, -1, 30) if hides else None)
    return [f"{a(at)} = {b(at)} + {d.value()}"]


def private(d: Draft, hides: bool) -> list[str]:
    t, a = d.scalar("t", shown=0.5), d.cell(d.array(d.level))
    value, other, test = d.value(), d.value(), d.condition()
    if hides:
        return d.one_of(
            [f"if ({test}) {t} = {value}", f"{a} = {t}"],
            [f"{a} = {t}", f"{t} = {value}"],
            [f"if (.not. ({d.rarely()})) {t} = {value}", f"{a} = {t} + {other}"],
        )
    if d.chance(0.3):
        return [f"if ({test}) then\n{t} = {value}\n{a} = {t} + {other}\nend if"]
    d.known.append(t)
    return d.one_of(
        [f"{t} = {value}", f"{a} = {t} - 1"],
        [f"{t} = {value}", f"if ({test}) {t} = {t} + {other}", f"{a} = {t}"],
        [f"if ({test}) then\n{t} = {value}\nelse\n{t} = {other}\nend if", f"{a} = 2 * {t}"],
    )


def work_array(d: Draft, hides: bool) -> list[str]:
    w, k = d.name("w"), d.scalar("k", "integer", shown=0.2)
    d.locals.append(f"{d.type} :: {w}(0:11)")
    d.setup.append(f"call fill({w}, 12)")
    if d.chance(0.4):
        d.closing.append(f"call show({w}, 12)")
    last = d.one_of("4", d.size("length", d.random.randint(2, 9)), f"max({d.key()}, 1)")
    first, a = "1", d.cell(d.array(d.level))
    step, use = f"{w}({k}) = {d.value()} + {k}", f"{a} = {w}(1) - {w}({last})"
    if d.chance(0.4):
        step = f"{w}({k}) = {w}({k} - 1) + {d.value()}"
        first = f"1\n{w}(0) = 2"
    if hides:
        step, use, first = d.one_of(
            (f"if (.not. ({d.rarely()})) {step}", use, first),
            (step, f"{a} = {w}({last} + 1)\n{w}({last} + 1) = {d.value()}", first),
            (f"{w}({k}) = {w}({k} - 1) + 1", f"{use}\n{w}(0) = {d.value()}", "1"),
        )
    opening = "".join(f"{each}\n" for each in first.split("\n")[1:])
    return [f"{opening}do {k} = 1, {last}\n{step}\nend do", use]


def induction(d: Draft, hides: bool) -> list[str]:
    a, falls = d.array(1), d.chance(0.25)
    k = d.scalar("k", "integer", "900" if falls else "3", shown=0.6)
    step = d.one_of("1", "2", "3") if d.level == 1 else "1"
    if hides:
        step = d.one_of(f"iand({d.key()}, 1)", d.size("step", 0))
    elif d.chance(0.3):
        step = d.size("step", 1)
    lines = [f"{k} = {k} {'-' if falls else '+'} {step}", f"{a(k)} = {d.value()} - {a(k)}"]
    return lines[:: d.one_of(1, -1)]


def callee(d: Draft, hides: bool) -> list[str]:
    name, shared, a = d.name("f"), d.name("shared"), d.array(d.level, "explicit")
    d.module.append(f"{d.type} :: {shared} = 2")
    if d.chance(0.5):
        d.shown.append(f"{shared} + 0")
    free = [f"y = x + {shared}", f"{shared} = x - 1\ny = 2 * {shared}", "y = x\nif (x > 0) y = -x"]
    bound = [f"y = x + {shared}\n{shared} = x", "calls = calls + 1\ny = x + calls"]
    body = d.one_of(*(bound if hides else free))
    head = f"{d.type} :: x, y\n" + "integer :: calls = 0\n" * ("calls" in body)
    if d.chance(0.4):
        d.procedures.append(f"function {name}(x) result(y)\n{head}{body}\nend function {name}")
        return [f"{d.cell(a)} = {name}({d.value()})"]
    if d.chance(0.4):  # an element stands for the array that starts there
        body = f"y(1) = x + y({2 if hides else 1})"
        head = f"{d.type} :: x, y({d.one_of('2', '*')})\n"
    d.procedures.append(f"subroutine {name}(x, y)\n{head}{body}\nend subroutine {name}")
    return [f"call {name}({d.value()}, {d.cell(a)})"]


def indirect(d: Draft, hides: bool) -> list[str]:
    a = d.array(1)(f"{'repeats' if hides else 'distinct'}({d.number()})")
    return [d.one_of(f"{a} = {d.value()}", f"{a} = {d.value()} - {a}")]


def scatter(d: Draft, hides: bool) -> list[str]:
    a = d.array(1)
    lines = [f"{a(d.key())} = {a(d.key())} + ({d.value()})"]
    return [*lines, f"{d.cell(d.array(d.level))} = {a('3')}"] if hides else lines


def accumulation(d: Draft, hides: bool) -> list[str]:
    form = d.one_of("scalar", "scalar", "element", "section", "operator")
    if form == "operator":
        s, name = d.name("s"), d.name("pair")
        d.module += [f"type {name}\n{d.type} :: u = 0\ninteger :: count = 0\nend type {name}"]
        d.module += [f"interface operator(+)\nmodule procedure add_{name}\nend interface"]
        d.procedures.append(
            f"function add_{name}(x, y) result(z)\ntype({name}), intent(in) :: x, y\n"
            f"type({name}) :: z\nz%u = x%u + y%u\nz%count = x%count + y%count\n"
            f"end function add_{name}"
        )
        d.locals.append(f"type({name}) :: {s}")
        d.shown += [f"{s}%u + 0", f"{s}%count"]
        lines, s = [f"{s} = {s} + {name}({d.value()}, {d.key()})"], f"{s}%u"
    elif form == "section":
        a = d.array(1)
        lines, s = [f"{a('1:3')} = {a('1:3')} + {d.input(1)('1:3')} * {d.key()}"], a("2")
    else:
        s = d.scalar("s") if form == "scalar" else d.array(1)(d.one_of("2", "n"))
        lines = [d.one_of(f"{s} = {s} + {d.value()}", f"{s} = {s} - ({d.value()})")]
    return [*lines, f"if ({d.rarely()}) {d.cell(d.array(d.level))} = {s}"] if hides else lines


def fold(d: Draft, hides: bool) -> list[str]:
    form = d.one_of("count", "bits", "logical", "extreme", "extreme")
    if form == "logical":
        s, test = d.scalar("flag", "logical", d.one_of(".true.", ".false.")), d.rarely()
        forms = [f"{s} = {s} .or. {test}", f"{s} = {s} .and. .not. ({test})"]
        line = d.one_of(*forms, f"{s} = {s} .neqv. {test}", f"if ({test}) {s} = .true.")
        return [line, f"if ({d.key()} == 1) {s} = .not. {s}"] if hides else [line]
    if form == "extreme":
        s, value, which = d.scalar("s"), d.value(), d.one_of("max", "min")
        line = d.one_of(
            f"{s} = {which}({s}, {value})",
            f"{s} = {which}({value}, {s}, {d.value()})",
            f"if ({value} {d.one_of('<', '<=', '>', '>=')} {s}) {s} = {value}",
        )
    else:
        s, bits = d.scalar("k", "integer"), d.one_of("iand", "ior", "ieor")
        counts = [f"if ({d.condition()}) {s} = {s} + 1", f"{s} = {d.key()} + {s} - 4"]
        line = f"{s} = {bits}({s}, {d.key()})" if form == "bits" else d.one_of(*counts)
    spoilers = [f"if ({d.rarely()}) {s} = 2", f"if ({s} > 4) {s} = {s} - {d.key()}"]
    return [line, d.one_of(*spoilers)] if hides else [line]


def location(d: Draft, hides: bool) -> list[str]:
    at, test = d.scalar("at", "integer"), d.one_of("<", "<=", ">", ">=")
    if d.level == 1 and not hides and d.chance(0.3):
        x, (i,) = d.input(1), d.axes()
        return [f"if (abs({x(i)}) {test} abs({x(at)})) {at} = {i}"]
    best, value = d.scalar("best", shown=0.7), d.value()
    taken = [f"{best} = {value}", f"{at} = {d.number()}"]
    if d.chance(0.3):
        taken.append(f"{d.scalar('t')} = {d.leaf()}")
    if hides:
        taken[0] = d.one_of(f"{best} = {value} + 1", f"{taken[0]}\n{at} = -{at}")
        taken[1] = f"{at} = {at} + 1"
    guard = d.one_of("", "", f"{d.key()} > 2 .and. ")
    return [
        "\n".join([f"if ({guard}{value} {test} {best}) then", *taken[:: d.one_of(1, -1)], "end if"])
    ]


def packing(d: Draft, hides: bool) -> list[str]:
    a, test, value = d.array(1), d.condition(), d.value()
    m, is_in_place = d.scalar("m", "integer", "0"), d.level == 1 and d.chance(0.4)
    if is_in_place:
        value = a(d.number())
        test = d.one_of(test, f"{value} > -4")
    if hides and is_in_place:
        d.setup.append(f"{m} = 3")
    elif hides:
        test = d.one_of(f"{d.key()} > modulo({m}, 7)", f"{value} > {a(m)}")
    lines = [f"{m} = {m} + 1", f"{a(m)} = {value}"][:: 1 if is_in_place else d.one_of(1, 1, -1)]
    if d.chance(0.3):
        lines.append(f"{d.array(1)(m)} = {d.number()}")
    return ["\n".join([f"if ({test}) then", *lines, "end if"])]


def split(d: Draft, hides: bool) -> list[str]:
    a, b = d.array(d.level), d.array(d.level)
    feeds_back = f" + min(abs({d.cell(a, -1)}), abs({d.cell(d.input(d.level))}))" * hides
    carried = f"{d.cell(a)} = {d.cell(a, -1)} + {d.cell(b)}"
    return [f"{d.cell(b)} = {d.value()}{feeds_back}", carried][:: d.one_of(1, 1, -1)]


def inner_loop(d: Draft, hides: bool) -> list[str]:
    s, k, a = d.scalar("s", shown=0.3), d.scalar("k", "integer", shown=0.3), d.array(d.level)
    first = f"if (.not. ({d.rarely()})) {s} = 0" if hides else f"{s} = 0"
    term, label = d.input(1)(f"{k} + {d.axes()[0]}"), d.label()
    step = d.one_of(
        f"{s} = {s} + {term}", f"{s} = max({s}, {term})", f"if ({term} < {s}) {s} = {term}"
    )
    last = d.one_of("n", d.key(), "19")
    loop = d.one_of(
        f"do {k} = 1, {last}\n{step}\nend do",
        f"do {k} = 1, {last}\n{step}\nif ({term} == 7) exit\nend do",
        f"{k} = 0\ndo while ({k} < {last})\n{k} = {k} + 1\n{step}\nend do",
        f"{k} = 0\n{label} {k} = {k} + 1\n{step}\nif ({k} < {last}) go to {label}",
    )
    return [first, loop, f"{d.cell(a)} = {s}"]


def stop(d: Draft, hides: bool) -> list[str]:
    """If it `hides`, a trip is likely to stop."""
    value, words = d.value(), f"print *, {', '.join(d.axes())}, X + 0, 'stops'\nstop"
    test = d.rarely() if hides else f"{value} > 1000000"
    if d.chance(0.4):
        name = d.name("fail")
        body = words.replace(", ".join(d.axes()), "i").replace("X", "x")
        d.procedures.append(
            f"subroutine {name}(i, x)\ninteger :: i\n{d.type} :: x\n{body}\nend subroutine {name}"
        )
        return [f"if ({test}) call {name}({d.axes()[0]}, {value})"]
    return [f"if ({test}) then\n{words.replace('X', value)}\nend if"]


def early_exit(d: Draft, hides: bool) -> list[str]:
    """The nest must be named `nest`, and be followed by the label 9999."""
    mark = d.size("mark", d.random.randint(1, d.sizes["n"] + 5))
    x, t = d.input(1), d.scalar("t", shown=0.6)
    i = f"(n + 1 - {d.counters[0]})" if d.leaves_backwards else d.counters[0]
    hazard = d.one_of(
        d.value(),
        x(f"merge({i}, 2000000000, {i} <= {mark})"),
        f"1000 / max({mark} + 1 - {i}, 0)",
    )
    jump = d.one_of("exit nest", "go to 9999")
    if d.chance(0.4):
        jump = f"then\nprint *, {t} + 0\n{jump}\nend if"
    lines = [f"{t} = {hazard}\nif ({i} == {mark}) {jump}"]
    return [*lines, f"{d.cell(d.array(d.level))} = {t}"] if hides else lines


# With the weight of each.
PIECES: dict[Piece, float] = {
    **dict.fromkeys([affine, private, fold, alias], 2),
    **dict.fromkeys([offset, linearised, false_bounds, work_array, induction, callee, indirect], 1),
    **dict.fromkeys([scatter, accumulation, location, packing, split, inner_loop, stop], 1),
}
BESIDE_AN_EXIT: dict[Piece, float] = {fold: 1}
NEVER_GUARDED = (induction, early_exit)
