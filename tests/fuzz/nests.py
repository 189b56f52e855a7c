"""Programs that hold one DO nest, which is independent or has one hidden dependence.

! independent: private, fold
nest: do j = m, 1, -1
  t1 = a2(j) * 3
  do i = j, n
    s3 = max(s3, v4(i, j) + t1)
"""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from random import Random

from fuzz.nest_drafts import KEYS, SLOT, SLOTS, TYPES, Array, Draft, support
from fuzz.nest_pieces import BESIDE_AN_EXIT, NEVER_GUARDED, PIECES, Piece, early_exit
from fuzz.program import Program
from fuzz.tree import Node, block, code

_STATEMENTS, _NUMBER = "<statements>", "<number>"


@dataclass(frozen=True)
class NestProgram(Program):
    around: str = ""  # the text of its module
    pool: str = ""

    @property
    def has_quick_reference(self) -> bool:
        return True

    @property
    def modules(self) -> tuple[str, ...]:
        return KEYS, support(self.pool)

    def pieces(self, number: int) -> dict[str, str]:
        text = self.around.replace(_STATEMENTS, self.statements.text)
        return {"cases": text.replace(_NUMBER, str(number))}


def generate_nest(seed: int, is_large: bool) -> Program:
    random = Random(seed)
    depth = random.choices([1, 2, 3], [5, 5, 1])[0]
    most = {1: 200, 2: 24, 3: 6}[depth]
    n = random.randint(most // 2, most) if random.random() < 0.95 else random.randint(0, 2)
    if is_large and depth == 1:  # past a quarter of a slot, and so on to the second of four ranks
        n = random.randint(265, 300)
    counters = list("kji"[-depth:])
    if random.random() < 0.3:
        random.shuffle(counters)
    sizes = {"n": n, "m": random.randint(n // 2, n)}
    d = Draft(random, seed % 3 == 0, random.choice([*TYPES, "r8"]), counters, sizes)
    hides = d.chance(0.45)
    statements = _product(d, hides) if depth == 2 and d.chance(0.1) else _nest(d, hides)
    if d.chance(0.4):
        d.shown += d.counters
    if is_large:
        _shorten_arrays(d, statements.text)
    return NestProgram(
        seed,
        d.exact,
        "plain",
        (),
        block([statements]),
        is_lawful=d.is_lawful,
        around=_module(d, seed),
        pool=d.pool,
    )


def _shorten_arrays(d: Draft, text: str) -> None:
    """A loop is shared among ranks or devices only if it goes through much of its arrays."""
    for array in d.arrays:
        if array.rank == 1 and not re.search(rf"\b{array.name}\b(?!\([ijk]( [+-] \d)?\))", text):
            array.upper = d.sizes["n"] + 9


def _heading(kinds: list[str], hidden: str) -> str:
    return f"! hides a dependence: {hidden}" if hidden else f"! independent: {', '.join(kinds)}"


def _product(d: Draft, hides: bool) -> Node:
    d.counters = d.random.sample("ijk", 3)
    c, a, b = d.array(2), d.input(2), d.input(2)
    total, left = c("i", "j"), a(*d.one_of("ik", "ik", "ki"))
    other = d.one_of(c("i - 1", "j"), c("i", "j + 1"), c("i", "k"), c("k", "j"))
    line = f"{total} = {f'max({total}, {other})' if hides else total} + {left} * {b('k', 'j')}"
    if not hides and d.counters[-1] == "k" and d.chance(0.5):
        s = d.scalar("s", shown=0.3)
        line = f"{s} = 0\ndo k = 1, m\n{s} = {s} + {left} * {b('k', 'j')}\nend do\n{total} = {s}"
        loops = d.counters[:2]
    else:
        loops = d.counters
    heads = [f"do {each} = 1, {d.one_of('n', 'm')}" for each in loops]
    heading = _heading(["product"], "product" * hides)
    return code("\n".join([heading, *heads, line, *["end do"] * len(loops)]))


def _nest(d: Draft, hides: bool) -> Node:
    count = d.weighted({1: 5, 2: 4, 3: 1})
    leaves, d.leaves_backwards = d.chance(0.08), d.chance(0.3)
    pieces = [d.weighted(BESIDE_AN_EXIT if leaves else PIECES) for _ in range(count - leaves)]
    pieces += [early_exit] * leaves
    d.random.shuffle(pieces)
    hidden = d.random.randrange(count) if hides else None
    # Most stand in the innermost loop. The others make the nest imperfect.
    places: dict[tuple[int, bool], list[tuple[Piece, bool]]] = defaultdict(list)
    for number, piece in enumerate(pieces):
        is_inner = number == 0 or d.chance(0.7)
        level = len(d.counters) if is_inner else d.random.randint(1, len(d.counters))
        places[level, d.chance(0.5)].append((piece, number == hidden))

    def statements(level: int, is_late: bool) -> list[Node]:
        d.level = level
        return [x for each in places[level, is_late] for x in _statements(d, *each)]

    def loop(level: int) -> Node:
        outer = list(d.known)
        body = statements(level, False)
        body += [loop(level + 1)] if level < len(d.counters) else []
        body += statements(level, True)
        d.level, d.known = level, outer
        return _loop(d, block(body), leaves)

    kinds = [each.__name__.replace("_", " ") for each in pieces]
    heading = _heading(kinds, "" if hidden is None else kinds[hidden])
    return code(f"{heading}\n{{0}}" + "\nprint *, 'to the end'\n9999 continue" * leaves, loop(1))


def _statements(d: Draft, piece: Piece, hides: bool) -> list[Node]:
    known, arrays = list(d.known), len(d.arrays)
    lines = [code(each) for each in piece(d, hides)]
    form = d.weighted({"": 12, "if": 2, "go to": 1.5, "case": 0.5, "associate": 1.5})
    if not form or piece in NEVER_GUARDED:
        return lines
    d.known = known
    if form == "associate":
        named = [x for x in d.arrays[arrays:] if x.view not in ("size", "one")][-1:]
        for array in named:
            alias = d.name("same")
            lines = [code(x.template.replace(f"{array.whole}(", f"{alias}(")) for x in lines]
            return [
                code(f"associate ({alias} => {array.whole})\n{{0}}\nend associate", block(lines))
            ]
        return lines
    label = d.label()
    template = {
        "if": f"if ({d.condition()}) then\n{{0}}\nend if",
        "go to": f"if ({d.condition()}) go to {label}\n{{0}}\n{label} continue",
        "case": f"select case ({d.key()})\ncase (2:7)\n{{0}}\nend select",
    }[form]
    return [code(template, block(lines))]


def _loop(d: Draft, body: Node, is_named: bool) -> Node:
    counter, outer = d.counters[d.level - 1], d.counters[: d.level - 1]
    last = "n" if counter == "i" else "m"
    ranges = {f"1, {last}": 10, f"{last}, 1, -1": 2, f"2, {last}, 2": 1, f"{last}, 2, -3": 0.5}
    ranges |= {f"1, {d.sizes[last]}": 1.5, f"1, {last}, STEP": 0.5}
    for each in outer[-1:]:
        ranges |= {f"{each}, {last}": 1.5, f"1, min({each}, {last})": 1}
    bounds = d.weighted(ranges)
    if "STEP" in bounds:
        bounds = bounds.replace("STEP", d.size("step", d.one_of(1, 2)))
    head = f"{counter} = {bounds}"
    if is_named and d.level == 1:
        bounds = "n, 1, -1" if d.leaves_backwards else "1, n"
        return code(f"nest: do {counter} = {bounds}\n{{0}}\nend do nest", body)
    if d.chance(0.2):
        label = d.label()
        return code(f"do {label} {head}\n{{0}}\n{label} continue", body)
    return code(f"do {head}\n{{0}}\nend do", body)


def _module(d: Draft, seed: int) -> str:
    """`run` hands out the pool, and `work` has the nest."""
    parts: dict[str, list[str]] = defaultdict(list)
    for each in d.arrays:
        for section, line in _view(d, each).items():
            parts[section].append(line)
    for name, place in d.scalar_dummies.items():
        parts["dummy"].append(name)
        parts["actual"].append(f"pool({place})")
        parts["local"].append(f"{d.type} :: {name}")
    if parts["component"]:
        d.module += ["type grid", *parts["component"], "end type grid"]
        parts["local"].append("type(grid) :: g")
    if parts["equivalence"]:
        parts["local"] += [f"{d.type} :: store({SLOT * SLOTS})", f"common /nest_{d.pool}/ store"]
    dummies = [*d.sizes, *parts["dummy"]]
    actuals = [*map(str, d.sizes.values()), *parts["actual"]]
    lines = [
        f"module case_{_NUMBER} ! seed {seed}" + ", which breaks the standard" * (not d.is_lawful),
        f"use nest_keys\nuse nest_pool_{d.pool}, only: copy, fill, show",
        f"implicit none\nprivate\npublic :: run_{_NUMBER}",
        *d.module,
        "contains",
        *d.procedures,
        f"subroutine run_{_NUMBER}()\nuse nest_pool_{d.pool}, only: pool, reset",
        *parts["owner"],
        f"call reset({seed})\ncall reset_keys({seed})",
        *parts["before"],
        f"call work({', '.join(actuals)})\ncall show(pool, size(pool))",
        f"end subroutine run_{_NUMBER}",
        f"subroutine work({', '.join(dummies)})",
        f"integer :: {', '.join([*d.sizes, 'i', 'j', 'k'])}",
        *parts["local"],
        *parts["equivalence"],
        *d.locals,
        "i = 0; j = 0; k = 0",
        *parts["setup"],
        *d.setup,
        _STATEMENTS,
        *parts["closing"],
        *d.closing,
        *([f"print *, {', '.join(d.shown)}"] if d.shown else []),
        f"end subroutine work\nend module case_{_NUMBER}\n",
    ]
    return "\n".join(lines)


def _view(d: Draft, array: Array) -> dict[str, str]:
    """The lines that give the nest an array, by section."""
    name, of, element = array.name, d.type, f"pool({array.start})"
    passed = {"dummy": name, "actual": element}
    if array.view == "explicit":
        return passed | {"local": f"{of} :: {name}({array.bounds})"}
    if array.view == "size":
        return passed | {"local": f"{of} :: {name}({array.bounds.rpartition(':')[0]}:*)"}
    if array.view == "one":
        return passed | {"local": f"{of} :: {name}(1)"}
    if array.view == "equivalence":
        first = array(*[str(array.lower)] * array.rank)
        return {
            "local": f"{of} :: {name}({array.bounds})",
            "equivalence": f"equivalence ({first}, store({array.start}))",
        }
    if array.view == "component":
        own, count = array.whole, f"size({array.whole})"
        return passed | {
            "component": f"{of}, allocatable :: {name}({array.colons})",
            "local": f"{of} :: {name}({SLOT})",
            "setup": f"allocate({own}({array.bounds}))\ncall copy({name}, {own}, {count})",
            "closing": f"call copy({own}, {name}, {count})",
        }
    pointer = f"{of}, pointer :: {name}({array.colons})"
    shape = ", ".join([f"{array.lower}:"] * array.rank)
    return {
        "dummy": name,
        "actual": name,
        "owner": pointer,
        "before": f"{name}({array.bounds}) => pool({array.start}:)",
        "local": pointer if array.view == "pointer" else f"{of} :: {name}({shape})",
    }
