"""Generated programs that break the standard. They pass, and only thanks to the run-time tests."""

from pathlib import Path

import pytest
from fuzz.builds import BUILDS
from fuzz.campaign import Campaign
from fuzz.generator import FIRST_LAWLESS_SEED, generate

from esharp.partition import tiers

SEEDS = range(FIRST_LAWLESS_SEED, FIRST_LAWLESS_SEED + 14)


def checked(name: str, seeds: range, folder: Path) -> Campaign:
    campaign = Campaign([BUILDS[name]], folder, shrink_each_kind=0)
    campaign.check(seeds)
    assert len(campaign.set_aside) <= len(seeds) // 5, campaign.summary()
    return campaign


@pytest.mark.parametrize(("name", "first"), [("simd", SEEDS.start), ("threads", SEEDS.stop)])
def test_they_agree_with_gfortran(name: str, first: int, tmp_path: Path) -> None:
    campaign = checked(name, range(first, first + len(SEEDS)), tmp_path)
    assert campaign.has_passed, campaign.summary()
    sites = campaign.sites[name]
    possible = sites.planned.total() - sites.reasons["pure-host"]
    assert sites.ran[name] > possible / 2, campaign.summary()


def test_many_fail_without_preconditions(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(tiers, "tested", lambda _, steps, *others: steps)
    monkeypatch.setattr(tiers, "tests_ahead", lambda *_: ())
    campaign = checked("simd", SEEDS, tmp_path)
    wrong = [each for each in campaign.failures if each.actual.fault is None]
    assert len(wrong) >= 3, campaign.summary()


def test_they_take_each_liberty() -> None:
    text = "\n".join(generate(FIRST_LAWLESS_SEED + each).module(0) for each in range(400))
    wanted = "common %next %held repeat_some count( cshift( matmul( concurrent elemental forall"
    assert [word for word in wanted.split() if word not in text] == []
