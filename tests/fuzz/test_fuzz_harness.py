"""The tester itself: its programs are valid, and it finds faults that are planted in a build."""

import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from fuzz import campaign as campaign_command
from fuzz.builds import CHECKED, REFERENCE, Build
from fuzz.campaign import Campaign
from fuzz.generator import generate
from fuzz.program import batch_source
from fuzz.ways import on_teams


def planted(change: Callable[[str], str]) -> Build:
    """A compiler that misreads its source."""

    def build(source: Path, executable: Path) -> tuple[()]:
        source.write_text(change(source.read_text()))
        REFERENCE.builder(source, executable)
        return ()

    return Build("planted", build)


def with_in_case(seed: int, statement: str) -> Callable[[str], str]:
    pattern = re.compile(rf"(! seed {seed}\n.*?)(call work)", re.DOTALL)
    return lambda text: pattern.sub(rf"\1{statement}; \2", text, count=1)


def test_a_seed_gives_the_same_program_in_another_process() -> None:
    command = [sys.executable, campaign_command.__file__, "--seeds", "0:30", "--print"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == batch_source([generate(seed) for seed in range(30)])


def test_programs_cover_the_array_language() -> None:
    text = "\n".join(generate(seed).module(0) for seed in range(500))
    wanted = """
        cshift( eoshift( spread( transpose( reshape( pack( unpack( merge( sum( product( maxval(
        minval( maxloc( minloc( count( any( all( dot_product( matmul( dim= mask= order= pad=
        elsewhere forall concurrent while select cycle exit return optional operator( pointer
        allocatable recursive elemental complex( character( real(16) type(cell) *)
    """
    assert [word for word in wanted.split() if word not in text] == []


def test_programs_pass_gfortrans_run_time_checks(tmp_path: Path) -> None:
    campaign = Campaign([CHECKED], tmp_path, shrink_each_kind=0)
    campaign.check(range(40))
    assert not campaign.failures, campaign.summary()
    assert not campaign.set_aside, campaign.summary()


def test_a_wrong_result_is_found_and_shrunk(tmp_path: Path) -> None:
    def is_suitable(seed: int) -> bool:
        program = generate(seed)
        uses = [".neqv." in each.text for each in program.statements.children]
        return len(uses) >= 3 and any(uses)

    seeds = [seed for seed in range(300) if is_suitable(seed)][:4]
    build = planted(lambda text: text.replace(".neqv.", ".eqv."))
    campaign = Campaign([build], tmp_path, shrink_each_kind=1)
    campaign.check(seeds)

    failure = campaign.failures[0]
    assert failure.kind == "wrong-output"
    assert len(failure.program.statements.children) == 1
    assert failure.program.size < generate(failure.program.seed).size / 2
    saved = tmp_path / "wrong-output" / f"planted_{failure.program.seed}.f90"
    assert ".neqv." in saved.read_text()
    REFERENCE.builder(saved, tmp_path / "alone")
    printed = subprocess.run(
        [tmp_path / "alone"], capture_output=True, text=True, check=True
    ).stdout
    assert printed == saved.with_suffix(".expected").read_text()
    assert printed != saved.with_suffix(".actual").read_text()


def test_each_fault_is_laid_to_its_own_program(tmp_path: Path) -> None:
    def change(text: str) -> str:
        if "! seed 3\n" in text:
            raise KeyError("planted")
        return with_in_case(0, "call abort()")(with_in_case(4, "nonsense")(text))

    campaign = Campaign([planted(change)], tmp_path, shrink_each_kind=0)
    campaign.check(range(5))
    faults = {failure.program.seed: failure.actual.fault for failure in campaign.failures}
    assert faults == {0: "crash", 3: "traceback", 4: "build"}


def test_a_build_in_which_nothing_runs_in_parallel_fails(tmp_path: Path) -> None:
    campaign = Campaign([replace(REFERENCE, ways=on_teams("simd", 1))], tmp_path)
    campaign.check(range(1))
    assert campaign.idle_builds() == ["reference"]
