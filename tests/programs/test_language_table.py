"""Runs each example in the table of docs/language.md."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest
from manual import table
from support import agree, codes, explain

from esharp.ir.intrinsics import SIGNATURES

BATCHES = 4
MODULE = Path(__file__).with_name("language.f90").read_text()
# What to print after an example that mentions a name.
SHOWN = {
    **{name: name for name in ("r", "s", "c", "k", "l", "w", "seven", "grown", "points")},
    **{name: name for name in ("long", "double", "wide", "words", "port")},
    "shapes": "(shapes(p)%x, p = 1, n)",
    "copies": "(copies(p)%items, p = 1, n)",
}


class Example(NamedTuple):
    intrinsic: str  # empty for a construct
    text: str
    tier: str


def names_in(cell: str) -> list[str]:
    return re.findall(r"`(\w+)`", cell)


def read_examples() -> list[Example]:
    return [
        Example(name, re.sub(r"\bf\(", f"{name}(", text.strip("`")), tier.strip("`"))
        for subject, text, tier, _ in table("language.md", "Construct or intrinsic")
        for name in names_in(subject) or [""]
    ]


EXAMPLES = read_examples()


def program(examples: list[Example]) -> tuple[str, list[range]]:
    """The source, and the numbers of each example's lines."""
    lines = [*MODULE.splitlines(), "program examples", "use language", "use ieee_arithmetic"]
    lines += ["implicit none", "integer :: p, q"]
    places = []
    for example in examples:
        lines += ["call reset", f"print '(a)', '{example.text}'"]
        statements = example.text.split("; ")
        places.append(range(len(lines) + 1, len(lines) + 1 + len(statements)))
        words = dict.fromkeys(re.findall(r"\w+", example.text))
        lines += [*statements, *(f"print *, {SHOWN[word]}" for word in words if word in SHOWN)]
    return "\n".join([*lines, "end program examples", ""]), places


def test_every_intrinsic_has_one_row():
    listed = [example.intrinsic for example in EXAMPLES if example.intrinsic]
    recent = [name for row in table("language.md", "Newer intrinsic") for name in names_in(row[0])]
    assert sorted(listed + recent) == sorted([*SIGNATURES, "random_number"])


def test_every_example_of_an_intrinsic_uses_it():
    in_the_module = {"present"}
    lacking = {each.intrinsic for each in EXAMPLES if f"{each.intrinsic}(" not in each.text}
    assert lacking - {""} == in_the_module


@pytest.mark.parametrize("batch", range(BATCHES))
def test_examples_run_on_their_tiers(batch, tmp_path):
    examples = EXAMPLES[batch::BATCHES]
    source, places = program(examples)
    run = agree(source, tmp_path, fp="fast", always_parallel=True)
    wrong = []
    for example, lines in zip(examples, places, strict=True):
        sites = [site for site in run.built.sites if site.line in lines]
        ran = {run.tier(line) for line in lines} - {None}
        if example.tier == "serial":
            ran.add("serial")  # not every serial statement is timed
        if {site.cpu for site in sites} != {example.tier} or ran != {example.tier}:
            wrong.append(f"{example.text} ran on {ran}: {list(map(run.built.describe, sites))}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("batch", range(BATCHES))
def test_examples_give_the_bytes_of_gfortran_under_strict(batch, tmp_path):
    examples = EXAMPLES[batch::BATCHES]
    source, places = program(examples)
    run = agree(source, tmp_path, fp="strict", always_parallel=True)
    for example, lines in zip(examples, places, strict=True):
        sites = [site for site in run.built.sites if site.line in lines]
        if example.tier != "serial" and not any("strict-order" in codes(x) for x in sites):
            assert {run.tier(line) for line in lines} - {None} == {example.tier}, example.text


@pytest.mark.parametrize("text", ["k = j + sizeof(j)", "k(:1) = maxloc(names)"])
def test_what_the_page_calls_serial_in_passing(text):
    source, [lines] = program([Example("", text, "serial")])
    assert explain(source, always_parallel=True).site(lines[0]).cpu == "serial"
