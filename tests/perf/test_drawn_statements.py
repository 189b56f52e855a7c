"""The benchmark of drawn statements: its programs are valid, and it notices what is wrong."""

from dataclasses import replace

import statements
from drawn import programs
from drawn.families import FAMILIES

from esharp.toolchain.compiler import find_compiler


def test_all_families_are_valid_fortran(tmp_path):
    drawn = [programs.draw(1, number) for number in range(1, 501)]
    assert {each.family for each in drawn} == {each.__name__ for each in FAMILIES}
    assert [each.text for each in drawn[:9]] != [programs.draw(2, n).text for n in range(1, 10)]
    (tmp_path / "all.f90").write_text(programs.module(drawn))
    find_compiler().run("-fsyntax-only", "all.f90", cwd=tmp_path)


def test_it_compares_answers_and_times(tmp_path, capsys):
    drawn = [programs.draw(1, number) for number in (2, 4, 9)]
    statements.build(drawn, tmp_path)
    found = list(statements.timings(drawn, tmp_path, threads=1, cases=1))
    assert [each.is_right for each in found] == [True] * 3
    even = replace(found[0], ours=1.0, gfortrans=1.0)
    assert statements.report([even], 1.2)
    assert not statements.report([replace(even, ours=1.3)], 1.2)
    assert not statements.report([replace(even, is_right=False)], 1.2)
    assert "WRONG #2" in capsys.readouterr().out
    assert not statements.agree([5.0, 0, 0], [6.0, 0, 0], tolerance=64)
    assert not statements.agree([1.001, 2, 1e-7], [1.0, 2, 1e-7], tolerance=64)
