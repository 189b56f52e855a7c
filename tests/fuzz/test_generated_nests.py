"""Generated DO nests: independent ones, and ones with a single hidden dependence."""

import re
from pathlib import Path

import pytest
from fuzz.builds import BUILDS
from fuzz.campaign import Campaign
from fuzz.generator import FIRST_NEST_SEED, generate
from fuzz.nest_pieces import PIECES


@pytest.mark.parametrize(
    ("name", "first", "count"), [("simd", 0, 30), ("threads", 30, 12), ("cuda", 566, 8)]
)
def test_they_agree_with_gfortran(
    name: str, first: int, count: int, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("ESHARP_EXTRA_FLAGS", "-O0")
    campaign = Campaign([BUILDS[name]], tmp_path, shrink_each_kind=0)
    campaign.check(range(FIRST_NEST_SEED + first, FIRST_NEST_SEED + first + count))
    assert campaign.has_passed, campaign.summary()
    assert len(campaign.set_aside) <= 1, campaign.summary()
    nests = campaign.sites[name].nests
    assert 2 * sum(each.is_parallel for each in nests) > len(nests), campaign.summary()


def test_each_kind_comes_with_and_without_a_dependence() -> None:
    text = "\n".join(generate(FIRST_NEST_SEED + each).module(0) for each in range(600))
    kinds = {"product", "early exit", *(each.__name__.replace("_", " ") for each in PIECES)}
    assert set(re.findall(r"! hides a dependence: (.*)", text)) == kinds
    assert set(", ".join(re.findall(r"! independent: (.*)", text)).split(", ")) == kinds


def test_an_unrolled_accumulation_that_has_variables_of_its_own(tmp_path: Path) -> None:
    campaign = Campaign([BUILDS["simd"]], tmp_path, shrink_each_kind=0)
    campaign.check([FIRST_NEST_SEED + 1586, FIRST_NEST_SEED + 2329])
    assert campaign.has_passed and not campaign.set_aside, campaign.summary()
