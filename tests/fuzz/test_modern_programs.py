"""Generated programs with objects and several files, built together and file by file."""

from pathlib import Path

import pytest
from fuzz.builds import BUILDS
from fuzz.campaign import Campaign
from fuzz.files import in_some_order, write_files
from fuzz.generator import FIRST_MODERN_SEED, generate
from fuzz.program import batch_source
from support import codes, explain


@pytest.mark.parametrize(("name", "first", "count"), [("simd", 0, 12), ("apart", 16, 6)])
def test_they_agree_with_gfortran(name: str, first: int, count: int, tmp_path: Path) -> None:
    campaign = Campaign([BUILDS[name]], tmp_path, shrink_each_kind=0)
    campaign.check(range(FIRST_MODERN_SEED + first, FIRST_MODERN_SEED + first + count))
    assert campaign.has_passed, campaign.summary()
    assert len(campaign.set_aside) <= 1, campaign.summary()
    statements = campaign.sites[name].statements
    assert statements[True] > statements[False], campaign.summary()


def test_they_have_each_feature() -> None:
    text = "\n".join(generate(FIRST_MODERN_SEED + each).module(0) for each in range(300))
    wanted = """
        extends( deferred pass(self) %apply( %either( .to. %take( assignment(=) nopass final class(
        procedure(like operator(*) impure submodule own_interface findloc( back= %re z"f3" ieee_
    """
    assert [word for word in wanted.split() if word not in text] == []


def test_files_keep_their_lines_and_change_their_order(tmp_path: Path) -> None:
    orders, source = set(), tmp_path / "batch.f90"
    for first in range(FIRST_MODERN_SEED, FIRST_MODERN_SEED + 40, 10):
        source.write_text(batch_source([generate(seed) for seed in range(first, first + 10)]))
        files, whole = write_files(source), source.read_text().split("\n")
        lines = [x for file in files for x in enumerate(file.read_text().split("\n")) if x[1]]
        assert lines == [each for each in enumerate(whole) if each[1]]
        orders.add(tuple(in_some_order(files, needs_modules_first=True)))
    assert len(orders) > 1


def test_threads_leave_a_hosts_polymorphic_array_alone() -> None:
    source = """
        module m
          type item
            real(16) :: c
          end type
        contains
          subroutine work(items)
            class(item) :: items(:)
            call inner()
          contains
            subroutine inner()
              items%c = 2
            end subroutine
          end subroutine
        end module
    """
    assert "object-oriented" in codes(explain(source).site("items%c = 2"))


def test_a_gpu_procedure_reads_a_part_of_a_module_variable() -> None:
    source = """
        module m
          complex :: z
        contains
          elemental real function scaled(x)
            real, intent(in) :: x
            scaled = x * z%im
          end function
          subroutine work(a)
            real :: a(:)
            a = scaled(a)
          end subroutine
        end module
    """
    assert explain(source, target="cuda").site("a = scaled(a)").cuda
