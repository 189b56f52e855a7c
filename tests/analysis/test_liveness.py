"""Liveness against brute force: an interpreter takes every path through a generated procedure."""

from itertools import count

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from support import agree, file_of

from esharp.analysis.liveness import is_live_after
from esharp.ir.statement_walk import all_statements, procedure_scopes
from esharp.parse import analyse, read_sources

MARKED = "t = 7"
# Each simple statement, and what it does with the elements of `t`.
SIMPLE = {
    "t = 1": "replaces",
    "t(:) = size(t)": "replaces",
    "t = t + 1": "reads",
    "x = t(1)": "reads",
    "t(int(t(1))) = 0": "reads",
    "print *, (t(k), k = 1, 2)": "reads",
    "write (*, *, iostat=k) t": "reads",
    "where (u > 0) u = t": "reads",
    "allocate (v(1), source=t(1))": "reads",
    "t(1) = 0": "",
    "t(1:k) = 0": "",
    "x = size(t)": "",
    "print *, 't'": "",
    "continue": "",
}
LABELS = (1, 2, 3)
# A jump's text, how many labels it takes, and whether the next statement may follow.
JUMPS = {
    "go to {}": (1, False),
    "go to ({}, {}), k": (2, True),
    "if (x) {0}, {1}, {0}": (2, False),
    "read (*, *, end={}) x": (1, True),
    "call other(x, *{})": (1, True),
}
# A construct's lines, between which stand its bodies.
CONSTRUCTS = {
    "if": ("{0}: if (x > 0) then", "end if {0}"),
    "else": ("{0}: if (x > 0) then", "else if (x < 0) then", "else", "end if {0}"),
    "case": ("{0}: select case (k); case (1)", "case (2)", "end select {0}"),
    "default": ("{0}: select case (k); case (1)", "case default", "end select {0}"),
    "block": ("{0}: block", "end block {0}"),
    "counted": ("{0}: do i{0} = 1, k", "end do {0}"),
    "while": ("{0}: do while (t(1) > 0)", "end do {0}"),
    "endless": ("{0}: do", "end do {0}"),
}
LOOPS = ("counted", "while", "endless")

leaves = st.one_of(
    st.sampled_from(sorted(SIMPLE)).map(lambda text: ("simple", text)),
    st.sampled_from(["t = 1", "x = t(1)"]).map(lambda text: ("simple", text)),
    st.tuples(st.just("jump"), st.sampled_from(sorted(JUMPS)), st.permutations(LABELS)),
    st.tuples(st.sampled_from(["exit", "cycle"]), st.integers(0, 2)),
    st.sampled_from([("return",), ("stop",)]),
)


def constructs(inner):
    bodies = st.lists(st.lists(inner, max_size=3), min_size=3, max_size=3)
    return st.tuples(st.sampled_from(sorted(CONSTRUCTS)), bodies)


programs = st.lists(st.recursive(leaves, constructs, max_leaves=8), min_size=1, max_size=5)


class Listing:
    """A procedure as lines. For the interpreter, each has an effect and the lines that may follow.

    A line may be named by its number, or by a key of `places`.
    """

    def __init__(self, body):
        self.lines, self.places, self.statements, self._names = [], {}, [], count()
        self._body(body, [])
        self.places["end"] = len(self.lines)

    def _line(self, text, effect="", following=None):
        self.lines.append([text, effect, [len(self.lines) + 1] if following is None else following])

    def _body(self, body, around):
        for kind, *details in body:
            self.statements.append(len(self.lines))
            loops = [each for each in around if each[1] in LOOPS]
            if kind == "simple":
                self._line(details[0], SIMPLE[details[0]])
            elif kind == "jump":
                (number, goes_on), labels = JUMPS[details[0]], details[1]
                targets = [("label", each) for each in labels[:number]]
                self._line(
                    details[0].format(*labels), "", targets + [len(self.lines) + 1] * goes_on
                )
            elif kind in ("return", "stop"):
                self._line(kind, "", [])
            elif kind in CONSTRUCTS:
                self._construct(kind, details[0], around)
            elif loops and not details[0]:
                self._line(kind, "", [(kind, loops[-1][0])])
            elif named := around if kind == "exit" else loops:
                name, _ = named[details[0] % len(named)]
                self._line(f"{kind} {name}", "", [(kind, name)])
            else:
                self._line("continue")

    def _construct(self, kind, bodies, around):
        name, (*heads, end), first = f"c{next(self._names)}", CONSTRUCTS[kind], len(self.lines)
        starts = []
        for position, (head, body) in enumerate(zip(heads, bodies, strict=False)):
            # Control comes to a later head only as the body before it ends.
            effect = "reads" if kind == "while" else ""
            self._line(head.format(name), effect, [("exit", name)] if position else starts)
            starts.append(len(self.lines))
            self._body(body, [*around, (name, kind)])
        self.statements.append(len(self.lines))
        self._line(end.format(name), "", [first] if kind in LOOPS else None)
        self.places["cycle", name], self.places["exit", name] = first, len(self.lines)
        if kind in ("if", "case", "counted", "while"):
            starts.append(("exit", name))

    def is_read_after(self, marked):
        """The state is a line, and whether `t` holds what the marked line or a last call left."""
        pending, seen = [(0, True), (marked, True)], set()
        while pending:
            line, holds = state = pending.pop()
            if state not in seen and line < len(self.lines):
                seen.add(state)
                _, effect, following = self.lines[line]
                if effect == "reads" and holds:
                    return True
                holds = line == marked or (holds and effect != "replaces")
                pending += ((self.places.get(each, each), holds) for each in following)
        return False


def answer(source, folder, name="t"):
    """Of the statement that is MARKED."""
    program = analyse(read_sources([str(file_of(source, folder))]))
    for scope in procedure_scopes(program):
        for each in all_statements(scope.body):
            if each.source.text == MARKED:
                return is_live_after(scope.lookup(name), [each])
    raise AssertionError("no statement is marked")


def test_liveness_agrees_with_brute_force(tmp_path):
    answers = []

    @seed(11)
    @settings(max_examples=400, deadline=None, database=None)
    @given(programs, st.integers(0, 99), st.lists(st.integers(0, 99), min_size=3, max_size=3))
    def check(body, place, targets):
        listing = Listing(
            [("simple", "t = 1"), ("simple", "continue"), *body, ("simple", "x = t(1)")]
        )
        plain = [n for n, line in enumerate(listing.lines[1:-1], 1) if line[0] in SIMPLE]
        marked = plain[place % len(plain)]
        listing.lines[marked][:2] = MARKED, ""
        free, is_exact = [*listing.statements, len(listing.lines)], True
        texts = [*(text for text, _, _ in listing.lines), "end"]
        for label, target in zip(LABELS, targets, strict=True):
            line = listing.places["label", label] = free.pop(target % len(free))
            # The tree does not keep these labels, so a jump to one leads everywhere.
            is_exact &= not texts[line].startswith(("end select", "end block"))
            texts[line] = f"{label} {texts[line]}"
        source = "\n".join(["subroutine s(k)", "real t(3), u(3)", "allocatable v(:)", *texts, ""])
        ours, truth = answer(source, tmp_path), listing.is_read_after(marked)
        assert ours == truth if is_exact else ours >= truth, source
        answers.append(ours)

    check()
    assert min(answers.count(True), answers.count(False)) > 50


@pytest.mark.parametrize(
    ("before", "after", "is_live"),
    [
        ("", "", False),
        ("", "call other(u); print *, 't', u", False),
        ("", "t = 0; print *, t", False),
        ("", "where (u > 0) t = 0; print *, t", True),
        ("", "forall (i = 1:2) t = 0; print *, t", True),
        ("print *, t", "", True),
        ("t = 0; do i = 1, 2; print *, t", "go to 1; t = 0; 1 end do", True),
        ("t = 0; do 1 i = 1, 2; print *, t; do 1 j = 1, 2", "go to 1; t = 0; 1 continue", True),
        ("t = 0; if (x > 0) then", "go to 1; t = 0; 1 end if; print *, t", True),
        ("t = 0; print *, t", "go to 1; print *, t; 1 continue", False),
        ("call keep(t)", "", True),
        ("t = 0; call keep(transpose(reshape(t, [1, 3])))", "", True),
        ("t = 0; k = loc(t)", "", True),
        ("t = 0; associate (a => t)", "print *, a; end associate", True),
        ("target t", "", True),
        ("equivalence (t, u)", "", True),
        ("namelist /g/ t", "", True),
        ("pointer (p, w(3))", "print *, w", True),
        ("f(i) = t(i)", "x = f(1)", True),
        ("save t; t = 0; call again; print *, t", "", True),
        ("", "return; entry e; print *, t", True),
        ("", "return; entry e(t)", True),
        ("t = 0; assign 1 to k; go to 2; 1 print *, t; return; 2 continue", "go to k", True),
        ("t = 0; print *, t", "sync team (x)", True),
        ("", "do x = 1, t(1); end do", True),
        ("", "print *, [character(len=int(t(1))) :: 'a']", True),
        ("", "block; real w(int(t(1))); end block", True),
        ("", "block; real t(3); print *, t; end block", False),
        ("", "contains; subroutine inner; print *, t; end", True),
        ("", "contains; subroutine inner; real w(int(t(1))); end", True),
        ("", "contains; subroutine inner(t); print *, t; end", False),
    ],
)
def test_every_way_to_read_a_variable_counts(tmp_path, before, after, is_live):
    source = f"subroutine s\nreal t(3), u(3)\n{before}\n{MARKED}\n{after}\nend\n"
    assert answer(source, tmp_path) == is_live


def test_loops_that_share_a_private_scalar_are_parallel(tmp_path):
    source = """
        integer, parameter :: n = 400
        integer :: a(n), b(n), t, u
        a = [(mod(i, 7) - 2, i = 1, n)]
        b = 0
        do concurrent (i = 1:n, a(i) > 0)
          t = a(i) + 1
          b(i) = t * t
        end do
        do concurrent (j = 1:n, b(j) > 4)
          t = b(j) - 1
          a(j) = t * t
        end do
        do concurrent (k = 1:n, a(k) < 0)
          u = a(k) * k
          b(k) = u
        end do
        if (n > 0) go to 1
        u = 0
        1 print *, sum(a), sum(b), u
        end
    """
    run = agree(source, tmp_path, always_parallel=True)
    assert [run.tier(f"do concurrent ({each}") for each in "ijk"] == ["simd"] * 3
