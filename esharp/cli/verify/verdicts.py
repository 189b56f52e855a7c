"""The verdict of `esharp verify` on two runs: their output, their exit status and their files."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum

from esharp.cli.trials.runs import Run
from esharp.cli.verify.compare import LineDifference, NumberDifference, compare_outputs

Content = Callable[[str], bytes]  # of a file, by its digest


class Verdict(Enum):
    IDENTICAL = "identical"
    ROUNDING = "equal within rounding"
    DIFFERENT = "different"
    NOT_VERIFIABLE = "not verifiable"


@dataclass(frozen=True)
class Verification:
    verdict: Verdict
    serial: Run
    parallel: Run
    line: LineDifference | None = None
    largest: NumberDifference | None = None
    remark: str = ""
    file: str | None = None  # that `line` or `largest` is in; None for the standard output
    left_out: tuple[int, ...] = ()  # lines of the output that differ between gfortran's own runs

    @property
    def speed_up(self) -> float:
        return self.serial.seconds / self.parallel.seconds

    @property
    def is_success(self) -> bool:
        return self.verdict in (Verdict.IDENTICAL, Verdict.ROUNDING)

    def with_remark(self, remark: str) -> Verification:
        return replace(self, remark="\n".join(filter(None, [self.remark, remark])))


def compared(serial: Run, parallel: Run, content: Content, *, may_round: bool) -> Verification:
    result = Verification(Verdict.ROUNDING, serial, parallel)
    if serial.agrees_with(parallel):
        return replace(result, verdict=Verdict.IDENTICAL)
    different = replace(result, verdict=Verdict.DIFFERENT)
    for file in (None, *sorted({*serial.files, *parallel.files})):
        old, new = serial.stdout, parallel.stdout
        if file is not None:
            theirs, ours = serial.files.get(file, ""), parallel.files.get(file, "")
            if theirs == ours:
                continue
            if not (theirs and ours):
                fates = f"gfortran's build {_fate(theirs)} it, and esharp's {_fate(ours)} it"
                return replace(different, file=file, remark=f"{file}: {fates}.")
            old, new = content(theirs), content(ours)
            if b"\0" in old or b"\0" in new:  # which bytes are real numbers is not known
                if not may_round or len(old) != len(new):
                    return replace(different, file=file, remark=f"{file} differs, and is not text.")
                result = result.with_remark(f"{file} is not text, so its difference is unmeasured.")
                continue
        found = compare_outputs(old, new)
        if line := found.first_serious if may_round else found.first:
            return replace(different, line=line, file=file)
        if serial.status != parallel.status:
            return different
        if found.largest and not (
            result.largest and result.largest.relative >= found.largest.relative
        ):
            result = replace(result, largest=found.largest, file=file)
    return result


def _fate(file_digest: str | None) -> str:
    return "writes" if file_digest else "deletes" if file_digest is None else "leaves"


def judge(serial: Run, parallel: Run, strict_builds_agree: bool, content: Content) -> Verification:
    """The verdict on two runs that differ under `--fp fast`."""
    result = compared(serial, parallel, content, may_round=strict_builds_agree)
    if not strict_builds_agree:
        return result.with_remark("They differ under --fp strict too: it is not rounding.")
    if result.is_success:
        return result.with_remark("Under --fp strict they are identical.")
    return result.with_remark(
        "Under --fp strict they are identical, so the program may be amplifying rounding.\n"
        "Compile with --fp strict to get gfortran's bits."
    )
