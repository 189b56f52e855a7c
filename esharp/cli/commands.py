"""The commands and their options."""

from __future__ import annotations

import os
import shlex
import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from inspect import Signature, signature
from typing import Annotated

import typer

import esharp
from esharp.cli import show
from esharp.cli.tune import show as tuning
from esharp.cli.tune.plot import check_plot_path
from esharp.options import FloatingPoint, Loops, Options, Target
from esharp.parse.kernel_files import read_kernel_files

Command = Callable[..., None]
COMMANDS_THAT_RUN = ("run", "profile", "verify", "tune")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


Files = Annotated[
    list[str],
    typer.Argument(metavar="FILE", help="Source files, in any order; objects and libraries."),
]
March = Annotated[
    str | None,
    typer.Option("--march", metavar="CPU", help="Build for this CPU, as x86-64-v3, not this one."),
]
Defines = Annotated[
    list[str] | None,
    typer.Option("-D", metavar="NAME[=VALUE]", help="Define a macro for .F90 and .F files."),
]
IncludeDirs = Annotated[
    list[str] | None, typer.Option("-I", metavar="DIR", help="Look here for included files.")
]
ByProfile = Annotated[
    str | None,
    typer.Option("--profile", metavar="FILE.json", help="Rank by what ESHARP_PROFILE wrote."),
]
Ranks = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="With --distribute, start N ranks on this machine."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _source_options(defines: Defines = None, include_dirs: IncludeDirs = None) -> Options:
    return Options(defines=tuple(defines or ()), include_dirs=tuple(include_dirs or ()))


def _build_options(
    target: Annotated[
        Target,
        typer.Option(help="cpu is threads and SIMD; cuda and opencl add GPUs; serial is loops."),
    ] = "auto",
    fp: Annotated[
        FloatingPoint,
        typer.Option(help="strict gives the bits of gfortran -O2; loose regroups a loop's sums."),
    ] = "fast",
    loops: Annotated[
        Loops, typer.Option(help="auto runs DO loops in parallel where that is proved safe.")
    ] = "auto",
    always_parallel: Annotated[
        bool, typer.Option("--always-parallel", help="Run even small arrays in parallel.")
    ] = False,
    gpu_arch: Annotated[
        list[str] | None,
        typer.Option(metavar="sm_NN", help="Build for these GPUs, not this machine's."),
    ] = None,
    kernel: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=FILE", help="On a GPU, run this .cu or .cl for that procedure."),
    ] = None,
    distribute: Annotated[
        bool, typer.Option("--distribute", help="Spread the work over the ranks of an MPI job.")
    ] = False,
    march: March = None,
    defines: Defines = None,
    include_dirs: IncludeDirs = None,
) -> Options:
    archs = tuple(each for listed in gpu_arch or () for each in listed.split(","))
    options = replace(_source_options(defines, include_dirs), gpu_archs=archs, march=march)
    options = replace(options, kernels=read_kernel_files(kernel or ()), distribute=distribute)
    return replace(options, target=target, fp=fp, loops=loops, always_parallel=always_parallel)


def _takes(read_options: Callable[..., Options]) -> Callable[[Command], Command]:
    """Typer sees the parameters of `read_options` in place of a command's parameter `options`."""

    def decorate(command: Command) -> Command:
        own, shared = (signature(x, eval_str=True).parameters for x in (command, read_options))

        @wraps(command)
        def with_options(**given: object) -> None:
            options = read_options(**{name: given.pop(name) for name in shared})
            command(options=options, **given)

        parameters = [each for each in (own | shared).values() if each.name != "options"]
        with_options.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return with_options

    return decorate


def _print_version(asked: bool) -> None:
    if asked:
        print(f"esharp {esharp.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Compile Fortran loops and array code to threads and SIMD, with no directives."""


@app.command("compile")
@_takes(_build_options)
def compile_command(
    files: Files,
    options: Options,
    output: Annotated[
        str | None,
        typer.Option(
            "-o", "--output", metavar="OUT", help="Default: named after the main program's file."
        ),
    ] = None,
    objects_only: Annotated[
        bool, typer.Option("-c", help="Write an object for each file, and do not link.")
    ] = False,
    module_folder: Annotated[
        str | None, typer.Option("-J", metavar="DIR", help="With -c, put module files here.")
    ] = None,
) -> None:
    """Write an executable, and its generated code in OUT.esharp/."""
    if objects_only:
        for each in esharp.compile_objects(files, output, options, module_folder or "."):
            remark = ", unchanged" if each.was_unchanged else ""
            show.our_faults(each.sites)
            print(f"{output or each.path.name}: {show.tally(each.sites)}{remark}")
        return
    if module_folder is not None:
        raise typer.BadParameter("-J needs -c")
    executable, sites = esharp.compile_program(files, output, options)
    show.our_faults(sites)
    print(f"{output or executable.name}: {show.tally(sites)}")


@app.command(epilog="Arguments after -- go to the program.")
@_takes(_build_options)
def run(context: typer.Context, files: Files, options: Options, ranks: Ranks = None) -> None:
    """Compile, unless the cache has the program, and run it."""
    executable, arguments = esharp.cached_executable(files, options), context.obj
    if ranks is not None:
        from esharp.cli.trials.ranks import local_launch

        launch = local_launch(options, ranks)
        executable, arguments = launch.launcher, launch.arguments(executable, arguments)
        os.environ.update(launch.settings)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    # The program takes this process over, so its input, signals and status are its own.
    os.execv(executable, [executable.name if ranks is None else executable, *arguments])


@app.command("profile", epilog="Arguments after -- go to the program.")
@_takes(_build_options)
def profile_command(
    context: typer.Context,
    files: Files,
    options: Options,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="FILE.json", help="Keep the profile.")
    ] = None,
    ranks: Ranks = None,
) -> None:
    """Run the program, and show where its time goes."""
    from esharp.cli.profile.show import after_the_run

    profile, status = esharp.profile_program(files, options, context.obj, output, ranks)
    after_the_run(profile)
    raise typer.Exit(status if status >= 0 else 128 - status)


@app.command()
@_takes(_build_options)
def explain(
    files: Files,
    options: Options,
    as_json: Json = False,
    as_html: Annotated[bool, typer.Option("--html", help="Print a web page.")] = False,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="FILE", help="Write the page here.")
    ] = None,
    profile: ByProfile = None,
) -> None:
    """Show each DO loop and array statement, its tier, and why."""
    if as_html and as_json:
        raise typer.BadParameter("choose --html or --json, not both")
    if as_html:
        page = esharp.explain_as_html(files, options, profile, output)
        print(page if output is None else "", end="")
        return
    if output is not None:
        raise typer.BadParameter("-o needs --html")
    if profile is not None:
        from esharp.cli.profile.show import ranked_sites

        ranking = esharp.explain_with_profile(files, profile, options)
        ranked_sites(ranking, lists_all=True, as_json=as_json)
        return
    sites = esharp.explain_program(files, options)
    (show.sites_as_json if as_json else show.sites)(sites)


@app.command(epilog="Arguments after -- go to both builds.")
@_takes(_build_options)
def verify(context: typer.Context, files: Files, options: Options, ranks: Ranks = None) -> None:
    """Run beside serial gfortran: same output? how much faster?"""
    result = esharp.verify_program(files, options, context.obj, _read_input, ranks)
    show.verification(result)
    raise typer.Exit(int(not result.is_success))


@app.command(epilog="Arguments after -- go to the program.")
@_takes(_build_options)
def tune(
    context: typer.Context,
    files: Files,
    options: Options,
    threads: Annotated[
        str | None,
        typer.Option(metavar="N,N,...", help="The counts to try. Default: from 1 to the CPUs."),
    ] = None,
    runs: Annotated[int, typer.Option(metavar="N", help="Runs of each; the least counts.")] = 3,
    plot: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A .png, .svg or .pdf. Default: PROGRAM.tune.png."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Time the program over thread counts, and say which to use."""
    counts = tuning.thread_counts(threads)
    if plot is not None:
        check_plot_path(plot)
    with tuning.progress_bar() as on_run:
        found = esharp.tune_program(files, options, context.obj, _read_input, counts, runs, on_run)
    plot = plot or f"{found.name}.tune.png"
    if as_json:  # the figures first, so that a plot that fails loses nothing
        tuning.show_json(found, plot)
    else:
        tuning.show_table(found)
    esharp.plot_tuning(found, plot)
    if not as_json:
        tuning.show_plot_path(plot)


def _read_input() -> bytes:
    if sys.stdin is None:
        return b""
    if sys.stdin.isatty():
        print("Type the program's input, if any, then Ctrl-D.", file=sys.stderr)
    return sys.stdin.buffer.read()


@app.command()
@_takes(_source_options)
def check(files: Files, options: Options, as_json: Json = False) -> None:
    """Show what is outside the F subset, and the F way to say it."""
    violations = esharp.check_program(files, options)
    (show.violations_as_json if as_json else show.violations)(violations)
    raise typer.Exit(int(bool(violations)))


@app.command()
def report(
    records: Annotated[str, typer.Argument(metavar="FILE", help="What ESHARP_REPORT named.")],
    lists_sites: Annotated[bool, typer.Option("--sites", help="Show each site too.")] = False,
    as_json: Json = False,
    profile: ByProfile = None,
) -> None:
    """Count the tiers and reasons of a project that esharp-gfortran built."""
    found = esharp.read_build_report(records)
    if profile is not None:
        from esharp.cli.profile.matching import ranked
        from esharp.cli.profile.show import ranked_sites

        ranking = ranked(esharp.read_profile(profile), found.sites)
        ranked_sites(ranking, found, lists_all=lists_sites, as_json=as_json)
        return
    if as_json:
        show.sites_as_json(found.sites)
        return
    if lists_sites:
        show.sites(found.sites)
    show.build_report(found)


@app.command()
def libs(
    shared: Annotated[bool, typer.Option("--shared", help="For a shared library.")] = False,
    march: March = None,
) -> None:
    """Print what a link of esharp's objects needs, beside -lgfortran, before glibc 2.34."""
    print(shlex.join(esharp.link_flags(is_shared=shared, march=march)))


@app.command()
def doctor() -> None:
    """Show what was found on this machine, and try it."""
    findings = [esharp.Finding("esharp", esharp.__version__), *esharp.diagnose()]
    show.findings(findings)
    raise typer.Exit(int(any(finding.is_problem for finding in findings)))


@app.command()
def setup(
    force: Annotated[
        bool, typer.Option("--force", help="Install one even if there is one already.")
    ] = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", help="Say nothing if there is one already.")
    ] = False,
    with_mpi: Annotated[
        bool, typer.Option("--mpi", help="Install MPI too, for --distribute.")
    ] = False,
) -> None:
    """Install gfortran, without root, if there is none."""
    path, is_new = esharp.install_compiler(force and not with_mpi)
    if is_new or not quiet:
        print(f"Installed gfortran as {path}" if is_new else f"Using {path}")
    if with_mpi:
        mpi, is_new = esharp.install_mpi(force)
        if is_new or not quiet:
            print(f"{'Installed' if is_new else 'Using'} the MPI of {mpi.wrapper}")
            if mpi.launcher:
                print(f"Start a program with: {shlex.quote(mpi.launcher)} -np N ./prog")
