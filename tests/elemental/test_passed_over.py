"""No array statement is missing from `explain`, even if it can be no site."""

import subprocess
from pathlib import Path

from support import SECONDS, codes, explain

from esharp import Options, explain_program
from esharp.toolchain.compiler import find_compiler

COMPILED = """
module compiled
  type snapshot
    real :: time, values(3)
  end type
  type(snapshot) :: state
  real :: grid(4, 4), step
end module
"""


def test_each_is_listed_with_its_cause_and_no_scalar_statement_is(tmp_path):
    (tmp_path / "compiled.f90").write_text(COMPILED)
    command = [find_compiler().path, "-fsyntax-only", "compiled.f90"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=SECONDS)
    source = Path(__file__).with_name("listed.f90")
    sites = explain_program([source], Options(target="cpu", include_dirs=(str(tmp_path),)))
    sites = [each for each in sites if each.kind != "do"]
    lines = enumerate(source.read_text().split("\n"), 1)
    causes = {number: line.partition(" ! ")[2] for number, line in lines if " ! " in line}
    assert [site.line for site in sites] == list(causes)
    for site in sites:
        assert site.cpu == "serial" and causes[site.line] in site.reasons[0].message, site


def test_a_loop_with_a_local_pointer_is_listed():
    source = "real, pointer :: p\ndo concurrent (i = 1:9) local(p)\nnullify(p)\nend do\nend\n"
    (site,) = explain(source).sites
    assert (site.line, codes(site)) == (2, ["not-understood"])
    assert "locality" in site.reasons[0].message
