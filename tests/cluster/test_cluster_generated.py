"""Generated programs of every kind, on 1 to 4 ranks. docs/fuzzing.md describes the campaign."""

from pathlib import Path

import pytest
from fuzz.builds import BUILDS
from fuzz.campaign import Campaign
from fuzz.generator import (
    FIRST_FUSION_SEED,
    FIRST_LAWLESS_SEED,
    FIRST_MODERN_SEED,
    FIRST_NEST_SEED,
    LARGE,
)


def some(first: int, count: int) -> range:
    return range(first, first + count)


@pytest.mark.parametrize(
    ("name", "seeds"),
    [
        ("openmpi", [*some(0, 3), *some(FIRST_LAWLESS_SEED, 3), LARGE + 1]),
        ("mpich", [*some(FIRST_MODERN_SEED + 10, 2), *some(LARGE + FIRST_NEST_SEED + 200, 12)]),
        ("mpich-fast", [4, 5, FIRST_FUSION_SEED]),
        ("openmpi-loose", some(LARGE + FIRST_NEST_SEED + 128, 12)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_every_number_of_ranks_prints_the_same(
    name: str, seeds: list[int], tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("ESHARP_EXTRA_FLAGS", "-O0")
    campaign = Campaign([BUILDS[name]], tmp_path, shrink_each_kind=0)
    campaign.check(seeds)
    assert campaign.has_passed and not campaign.set_aside, campaign.summary()
    spread = campaign.sites[name].spread
    assert spread[True] > spread[False], campaign.summary()
