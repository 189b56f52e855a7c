"""The list of passes: the checks after each, the dumps, and what happens when one fails."""

import re
from dataclasses import replace

import pytest
from support import ROOT, codes, file_of, gfortran_output, translated

from esharp import Options, explain_program, pipeline
from esharp.emit_fortran.steps import Steps
from esharp.emit_fortran.tiers import KernelCalls
from esharp.errors import EsharpError
from esharp.ir.loops import Label, Leave
from esharp.options import Machine
from esharp.parse import read_sources
from esharp.passes.invariants import Invariants

NAMES = [each.name for each in pipeline.PASSES]
PROGRAMS = sorted(
    path for folder in ("programs", "tests") for path in (ROOT / folder).rglob("*.f9[05]")
)
SOURCE = """\
subroutine square(a, b, n)
  integer :: n
  real :: a(n), b(n), t(n)
  t = b + 1
  a = t * t
  print *, a(1)
end
"""


def dumps(capsys):
    """The name of each pass that was dumped, with all that it printed."""
    found = {}
    for name, text in re.findall(r"(?ms)^== (\w+)(.*?)(?=^== |\Z)", capsys.readouterr().err):
        found[name] = found.get(name, "") + text
    return found


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: str(path.relative_to(ROOT)))
def test_the_ir_is_valid_after_every_pass(path, monkeypatch, capsys):
    checked, breaches = [], Invariants.breaches

    def counted(self, name, result):
        checked.append(result)
        return breaches(self, name, result)

    monkeypatch.setattr(Invariants, "breaches", counted)
    monkeypatch.setenv("ESHARP_DEBUG", "1")  # a breach is then an error
    monkeypatch.setenv("ESHARP_DUMP", "all")
    translated(path, target="cuda" if "gpu" in path.relative_to(ROOT).parts else "cpu")
    ran = re.findall(r"(?m)^== (\w+)", capsys.readouterr().err)
    assert len(checked) == len(ran) and ran[-1] == "emit"


@pytest.mark.parametrize("name", [each.name for each in pipeline.PASSES if each.on_demand])
def test_a_pass_that_breaks_the_ir_is_named(name, tmp_path, monkeypatch):
    def spoiled(step):
        def function(*arguments):
            result = step.function(*arguments)
            return replace(result, body=(*result.body, Leave(Label("nowhere"))))

        return replace(step, function=function) if step.name == name else step

    monkeypatch.setattr(pipeline, "PASSES", tuple(map(spoiled, pipeline.PASSES)))
    monkeypatch.delenv("ESHARP_DEBUG", raising=False)
    for site in explain_program([file_of(SOURCE, tmp_path)], Options(target="cpu")):
        assert site.cpu != "simd" and codes(site)[0] == "internal"
        assert f"after the pass {name}, nowhere is left from outside" in site.reasons[0].message


def test_each_pass_can_be_dumped(monkeypatch, capsys):
    monkeypatch.setenv("ESHARP_DUMP", "all,times")
    translated(SOURCE, target="cuda")
    found = dumps(capsys)
    assert list(found) == [*NAMES, "times"]
    assert "Assignment a; t * t" in found["parse"]
    assert "a = t * t, assignment, may fuse" in found["sites"]
    assert "t($i) = b($i) + 1" in found["lower"] and "never store t" in found["fuse"]
    assert "require" in found["prove"] and "require" not in found["fuse"]
    assert "guard" in found["schedule"] and "guard" not in found["prove"]
    assert "kernel esharp_kernel_" in found["outline"]
    assert "on the tier simd" in found["select"]
    assert "kernel esharp_launch_" in found["offload"]
    assert ":6: acquire a(" in found["residency"]
    assert all(re.search(rf"(?m)^{name} +\d+\.\d+ s$", found["times"]) for name in NAMES)


def test_only_the_named_passes_are_dumped(monkeypatch, capsys):
    monkeypatch.setenv("ESHARP_DUMP", "lower, select")
    translated(SOURCE)
    assert list(dumps(capsys)) == ["lower", "select"]
    monkeypatch.setenv("ESHARP_DUMP", "lowr")
    with pytest.raises(EsharpError, match=r"ESHARP_DUMP names lowr; it may name parse, .*lower"):
        translated(SOURCE)


def test_what_is_not_chosen_is_not_worked_out(monkeypatch, capsys):
    monkeypatch.setenv("ESHARP_DUMP", "lower,fuse,emit")
    loop = "real :: g(999, 999)\ndo concurrent (j = 1:999)\n  g(:, j) = j\nend do\nend\n"
    translation = translated(loop, target="cpu")
    found = dumps(capsys)
    assert "g(:, j)" not in found["lower"]
    assert re.findall(r", as (.*)", found["fuse"]) == ["kernels"]
    assert "as plain loops" in translation.serial
    assert re.findall(r", as (.*)", dumps(capsys)["fuse"]) == ["plain Fortran loops"]


@pytest.mark.parametrize("printer", [KernelCalls, Steps])
def test_a_fault_in_printing_costs_only_its_site(printer, tmp_path, monkeypatch):
    text = "real :: a(90000)\na = 2\nprint *, a(1)\nprint *, sum(a)\nend\n"
    monkeypatch.delenv("ESHARP_DEBUG", raising=False)
    printed = printer.parallel_loop

    def fail_on_stores(self, loop):
        if type(loop.body[0]).__name__ == "Store":
            raise KeyError("a fault of ours")
        printed(self, loop)

    monkeypatch.setattr(printer, "parallel_loop", fail_on_stores)
    target = "serial" if printer is Steps else "cpu"
    sources = read_sources([str(file_of(text, tmp_path))])
    translation = pipeline.translate(sources, Options(target=target), Machine())
    faulty, other = translation.sites
    assert (faulty.cpu, codes(faulty)) == ("serial", ["internal"])
    assert "a fault of ours" in faulty.reasons[0].message
    assert "internal" not in codes(other)
    assert other.cpu == ("serial" if printer is Steps else "simd")
    if printer is Steps:
        assert gfortran_output(translation.serial) == gfortran_output(text)
