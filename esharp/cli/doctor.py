"""`esharp doctor`: what was found on this machine, and whether it works."""

from __future__ import annotations

import os
import platform
from dataclasses import dataclass

from esharp.build.project import open_project
from esharp.cli.trials.ranks import Launch, local_launch
from esharp.cli.trials.runs import timed_run
from esharp.errors import EsharpError
from esharp.ir.source import SourceError
from esharp.options import Options
from esharp.toolchain.cache import cache_root
from esharp.toolchain.compiler import Compiler, find_compiler
from esharp.toolchain.diagnostics import first_error
from esharp.toolchain.gpus import driver, local_gpus
from esharp.toolchain.machine import probe_machine
from esharp.toolchain.mpi import NoMpi, find_mpi
from esharp.toolchain.nvrtc import library_folder, nvrtc_version
from esharp.toolchain.opencl import OpenClDevice, opencl_devices, opencl_driver
from esharp.toolchain.originals import scratch_folder

_TRIAL = """\
program trial
  real, dimension(1000) :: a
  a = 0.0
  a = exp(a)
  print "(i0)", nint(sum(a))
end program trial
"""


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    is_problem: bool = False


def diagnose() -> list[Finding]:
    findings = [Finding("python", platform.python_version()), Finding("cache", str(cache_root()))]
    try:
        compiler = find_compiler()
    except EsharpError as error:
        return [*findings, Finding("gfortran", str(error), is_problem=True)]
    machine = probe_machine(compiler)
    maths = f"libmvec, {len(machine.vector_math)} functions" if machine.vector_math else None
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return [
        *findings,
        Finding("gfortran", f"{compiler.version} at {compiler.path}"),
        Finding("cpus", str(cpus)),
        Finding("vectors", f"{machine.vector_bytes * 8} bits ({compiler.cpu_flag})"),
        Finding("vector maths", maths or "no libmvec: maths functions run lane by lane"),
        _cuda(),
        *_opencl(),
        *_mpi(compiler),
        _try_a_program("test program", Options(always_parallel=True)),
    ]


def _cuda() -> Finding:
    """None of this is a problem, since a GPU is optional."""
    if library_folder():
        compiler = "NVRTC {}.{}".format(*nvrtc_version())
    else:
        compiler = "no NVRTC (install the cuda extra)"
    gpus = ", ".join(f"{n}: {each.name} ({each.arch})" for n, each in enumerate(local_gpus()))
    return Finding("cuda", f"{compiler}; {gpus or ('no GPU' if driver() else 'no NVIDIA driver')}")


def _opencl() -> list[Finding]:
    """Each device, with the number that ESHARP_DEVICES takes for it."""
    found = [Finding(f"opencl {n}", _described(each)) for n, each in enumerate(opencl_devices())]
    return found or [Finding("opencl", "no device" if opencl_driver() else "no OpenCL driver")]


def _described(device: OpenClDevice) -> str:
    remarks = {
        "a CPU, so only ESHARP_DEVICE=opencl uses it": device.is_cpu,
        "no real(8)": not device.has_doubles,
        "no real(4) under --fp strict": not device.has_exact_floats,
        "no pointers in structures": not device.has_shared_memory,
    }
    title = f"{device.name}, {device.memory / 2**30:.1f} GB"
    return "; ".join([title, *(text for text, holds in remarks.items() if holds)])


def _mpi(compiler: Compiler) -> list[Finding]:
    """To have none is no problem, but one that does not work is."""
    try:
        mpi = find_mpi(compiler)
    except NoMpi as absence:
        return [Finding("mpi", f"none. {absence}")]
    except EsharpError as error:
        return [Finding("mpi", str(error), is_problem=True)]
    options = Options(always_parallel=True, distribute=True)
    launch = local_launch(options, 2) if mpi.launcher else None
    starts = f"programs start with {mpi.launcher}" if launch else "no mpirun is beside it"
    return [
        Finding("mpi", f"{mpi.wrapper}; {starts}"),
        _try_a_program("mpi program", options, launch),
    ]


def _try_a_program(subject: str, options: Options, launch: Launch | None = None) -> Finding:
    with scratch_folder() as scratch:
        source, executable = scratch / "trial.f90", scratch / "trial"
        source.write_text(_TRIAL)
        try:
            open_project([source], options).build(executable)
        except (EsharpError, SourceError) as error:
            return Finding(subject, str(error), is_problem=True)
        if options.distribute and not launch:  # a login node may let no rank start
            return Finding(subject, "builds")
        run = timed_run(executable, launch=launch)
    if run.status != 0 or run.stdout != b"1000\n":
        cause = first_error(_without_rules(os.fsdecode(run.stderr or run.stdout)))
        return Finding(subject, f"builds, but does not run right: {cause}", is_problem=True)
    return Finding(subject, "builds and runs" + (f" on {launch.ranks} ranks" if launch else ""))


def _without_rules(messages: str) -> str:
    """Launchers frame their messages with rows of dashes."""
    return "\n".join(line for line in messages.split("\n") if line.strip("-= "))
