"""Builds the stand-in libcuda.so.1, and gives the variables that make a program use it.

    subprocess.run(command, env={**os.environ, **environment(memory="1M", log=path)})
    assert ("cuMemcpyHtoD", "8000") in calls(path)

It needs only Python's own library and a C compiler. stand_in/README.md describes the driver.
"""

from __future__ import annotations

import argparse
import fcntl
import functools
import hashlib
import os
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "stand_in"
BUILDS = SOURCES.parents[2] / "build" / "stand-in"
KEPT_BUILDS = 8
FLAGS = (
    *("-std=gnu11", "-D_GNU_SOURCE", "-Wall", "-O2", "-fPIC", "-fvisibility=hidden"),
    *("-ftree-vectorize", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
    *(("-march=native",) if platform.machine() == "x86_64" else ()),
    *("-shared", "-pthread", "-Wl,-Bsymbolic"),
)
SETTINGS = {
    "memory": ("SIZE", "bytes of each device, with K, M or G if you like (4G)"),
    "launch_memory": ("SIZE", "bytes that must be free for a kernel to start (0)"),
    "devices": ("N", "the number of devices (1)"),
    "driver_version": ("N", "as cuDriverGetVersion gives it (12090)"),
    "capability": ("N", "the compute capability (90)"),
    "fail": ("cuFunction:CODE[:NTH],...", "makes a function fail, from its NTH call on"),
    "log": ("FILE", "gets a line for each call"),
}


class BuildError(Exception):
    pass


def c_compiler() -> str:
    for name in (os.environ.get("CC"), "gcc", "cc", "gfortran"):
        if name and (path := shutil.which(name)):
            return path
    try:  # the gfortran that `esharp setup` fetched compiles C too
        from esharp.toolchain.compiler import find_compiler
    except ImportError:
        raise BuildError("the stand-in driver needs gcc or gfortran on PATH") from None
    return str(find_compiler().path)


def processor_features() -> str:
    with open("/proc/cpuinfo") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")


def build(library: Path) -> None:
    library.parent.mkdir(exist_ok=True)
    partial = library.with_name("partial")
    command = [c_compiler(), *FLAGS, *map(str, sorted(SOURCES.glob("*.c"))), "-lm", "-ldl"]
    done = subprocess.run([*command, "-o", partial], capture_output=True, text=True, check=False)
    if done.returncode:
        raise BuildError(f"cannot build the stand-in driver:\n{done.stderr}")
    partial.rename(library)
    folders = sorted(filter(Path.is_dir, BUILDS.iterdir()), key=os.path.getmtime)
    for folder in folders[:-KEPT_BUILDS]:
        shutil.rmtree(folder)


@functools.cache
def library() -> Path:
    """The path of libcuda.so.1, which is built if these sources have not been."""
    digest = hashlib.sha256(repr((FLAGS, processor_features())).encode())
    for source in sorted(SOURCES.glob("*.[ch]")):
        digest.update(source.read_bytes())
    path = BUILDS / digest.hexdigest()[:16] / "libcuda.so.1"
    if not path.exists():
        BUILDS.mkdir(parents=True, exist_ok=True)
        with open(BUILDS / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                build(path)
    return path


def environment(**settings: object) -> dict[str, str]:
    """The variables to add to a program's own. The keywords are those of SETTINGS."""
    if unknown := settings.keys() - SETTINGS.keys():
        raise TypeError(f"the stand-in driver has no setting {', '.join(sorted(unknown))}")
    if settings.get("log"):
        settings["log"] = os.path.abspath(str(settings["log"]))
    folders = [str(library().parent), os.environ.get("LD_LIBRARY_PATH")]
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders)),
        "ESHARP_POISON": os.environ.get("ESHARP_POISON", "1"),
        "ESHARP_DEVICE_BLAS": "off",  # a real cuBLAS cannot work with it
        "ESHARP_GPU_START_MS": "1",  # it opens at once, and has no time for long programs
        **{f"STAND_IN_{k.upper()}": str(v) for k, v in settings.items() if v is not None},
    }


def calls(log: Path) -> list[tuple[str, ...]]:
    """The words of each line of a log. There is no log if the driver was never called."""
    return [tuple(line.split()) for line in log.read_text().splitlines()] if log.exists() else []


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="with-stand-in", description="Runs a command against the stand-in CUDA driver."
    )
    for name, (metavar, text) in SETTINGS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND...")
    settings = vars(parser.parse_args())
    command = settings.pop("command")
    if command[:1] == ["--"]:
        del command[0]
    if not command:
        parser.error("give a command to run")
    try:
        variables = {**os.environ, **environment(**settings)}
    except (BuildError, OSError) as error:
        sys.exit(f"with-stand-in: {error}")
    # Python ignores these signals, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, variables)
    except OSError as error:
        parser.exit(127, f"with-stand-in: cannot run {command[0]}: {error.strerror}\n")
