"""What a site loses by trying its versions, against a made-up clock."""

from pathlib import Path

import pytest
from runtime_programs import PROGRAMS, gfortran, output, run


@pytest.fixture(scope="module")
def contests(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("contests")
    gfortran(folder, "-O1", PROGRAMS / "contests.c", "-o", "contests")
    return folder / "contests"


@pytest.mark.parametrize(
    ("runs", "early", "late", "estimate", "most_regret", "winner"),
    [
        (1_000_000, (1, 40), (1, 40), 120_000, 1.02, 0),
        (1_000_000, (40, 1), (40, 1), 3000, 1.02, 1),
        (1_000_000, (2, 1), (2, 1), 0, 1.02, 1),
        (1_000_000, (1, 2), (1, 2), 0, 1.01, 0),
        (100_000, (100, 100), (100, 100), 0, 1.001, 1),  # a team that gains nothing is let go
        (1000, (1000, 40_000), (1000, 40_000), 1.2e8, 1.05, 0),
        (1000, (2000, 1000), (2000, 1000), 3e6, 1.05, 1),
        (5, (1e6, 4e7), (1e6, 4e7), 1.2e11, 1.001, 0),
        (5, (1e6, 2e6), (1e6, 2e6), 0, 1.001, 0),
        (400_000, (10, 20), (400, 20), 60_000, 1.1, 1),  # the data change
        (400_000, (400, 20), (10, 20), 60_000, 1.25, 0),
    ],
)
def test_regret_is_bounded(
    contests: Path,
    runs: int,
    early: tuple[float, float],
    late: tuple[float, float],
    estimate: float,
    most_regret: float,
    winner: int,
) -> None:
    regret, best = output(run(contests, *map(str, (runs, *early, *late, estimate)))).split()
    assert float(regret) <= most_regret and int(best) == winner
