"""Measures each rank's peak memory, in a program that fills arrays, steps them and writes them."""

from __future__ import annotations

from collections.abc import Sequence

from harness.tables import Table

from distributed.jobs import HERE, Job, Jobs
from esharp import EsharpError
from esharp.toolchain.cache import digest_files

FORMS = ("stream", "columns", "formatted")
_ARRAYS, _ELEMENT_BYTES = 3, 8  # of snapshot.f90


def measure(jobs: Jobs, names: Sequence[str], ranks: int, side: int) -> list[Table]:
    executable, written = jobs.build(HERE / "snapshot.f90"), jobs.scratch / "written"
    data = _ARRAYS * _ELEMENT_BYTES * side**2
    cells = [["Output", "File, MB", "One process", *(f"Rank {each}" for each in range(ranks))]]
    for form in names:
        job = Job(executable, ranks, arguments=(side, form, written))
        peaks: list[float] = [jobs.run(job.alone).peak_bytes]
        expected = digest_files([written])
        written.unlink()
        peaks += (each["peak_bytes"] for each in jobs.profiled(job)[1])
        if digest_files([written]) != expected:
            raise EsharpError(f"{job.name}: its file differs from that of one process")
        megabytes = f"{written.stat().st_size / 1e6:.1f}"
        cells.append([form, megabytes, *(f"{each / data:.0%}" for each in peaks)])
    caption = (
        f"As a share of the arrays' {data / 1e6:.1f} MB. It includes MPI's own memory. "
        "Each file is the same as that of one process."
    )
    return [Table("Peak resident memory", caption, cells)]
