"""Turns a translation into one object file, which holds the parts of the runtime that it needs."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from esharp.errors import EsharpError
from esharp.options import Options
from esharp.report import Translation
from esharp.toolchain import binding_tables, device, elf, flags, parts
from esharp.toolchain.compiler import Compiler
from esharp.toolchain.compiler_options import spell_out_options
from esharp.toolchain.kernels import KernelBuild
from esharp.toolchain.linking import as_distributed
from esharp.toolchain.originals import scratch_folder
from esharp.toolchain.preprocessing import LINE_MARKER
from esharp.toolchain.remarks import with_remarks
from esharp.toolchain.rounding import may_round, rounding_parts
from esharp.toolchain.runtime import DEVICE_SOURCES, compiled_runtime

_PRODUCTS = {"esharp_matmul", "esharp_complex_matmul"}
_SETS_ROUNDING = re.compile(r"ieee_set_rounding_mode|fesetround", re.I)
_REACH = 2**31 - 1  # of an address in x86-64's usual code model


def compile_object(
    compiler: Compiler,
    translation: Translation,
    options: Options,
    fortran_flags: Sequence[str],
    output: Path,
    *,
    is_pic: bool = False,
    c_flags: Sequence[str] = (),
    cwd: Path | None = None,
    on_warning: Callable[[], object] | None = None,
    user_command: Sequence[str] = (),
) -> None:
    """Raises CommandFailed if the compiler rejects a generated file.

    gfortran runs in `cwd`, and writes module files there unless `fortran_flags` has a -J. Those
    flags choose the optimisation too. `c_flags` are added for the kernels. `on_warning` is called
    if gfortran warns about the host. `user_command` is what `compiler_options()` tells of.
    """
    output = Path(cwd or "", output).absolute()
    pic = ("-fPIC",) if is_pic else ()
    is_serial, code = options.target == "serial", translation.device
    with scratch_folder() as scratch, ThreadPoolExecutor(2) as pool:
        own = (*pic, "-fvisibility=hidden", *c_flags)
        others = []
        if not is_serial and (translation.sites or code or not options.unit):
            kernels = KernelBuild(compiler, translation, options, scratch, own)
            others.append(pool.submit(kernels.run))
        if code:
            for name, content in device.device_files(code).items():
                (scratch / name).write_bytes(content)
            others.append(
                pool.submit(device.compile_device_code, compiler, code, options, scratch, *own)
            )
        words = [*_host_flags(compiler, translation, options, fortran_flags), *pic]
        if not user_command and _SETS_ROUNDING.search(translation.host):
            words.append("-fno-tree-vectorize")  # libmvec is accurate only in the usual mode
        if not on_warning:
            words.append("-w")
        source, host = scratch / ("serial.f90" if is_serial else "host.f90"), scratch / "host.o"
        source.write_bytes(
            (translation.serial if is_serial else translation.host).encode("latin-1")
        )
        if options.binding_tables:
            binding_tables.compile_our_module_apart(compiler, source, words, cwd)
        plain = [*flags.fortran_optimisation(compiler, options.fp), source.name]
        spell_out_options(compiler, source, words, user_command or plain, cwd)
        words += _take_users_name(source, is_one_file=bool(user_command))
        if compiler.warns(*words, "-c", source, "-o", host, cwd=cwd) and on_warning:
            on_warning()
        if options.binding_tables:
            binding_tables.check_binding_tables(options.binding_tables, words)
        if far := _flags_for_far_data(compiler, options, host, words):
            compiler.run(*words, *far, "-c", source, "-o", host, cwd=cwd)
        if user_command and os.fsencode(f"-I {compiled_runtime(compiler)} ") in host.read_bytes():
            raise EsharpError("it calls compiler_options by a name that esharp cannot follow")
        # The host comes last, so that a vast array of its own lies behind all other data.
        objects = [*(scratch / name for each in others for name in each.result()), host]
        _join(compiler, translation, options, words, objects, output)
    if not is_serial:
        output.write_bytes(with_remarks(output.read_bytes(), translation.remarks))
    if options.distribute:
        output.write_bytes(as_distributed(output.read_bytes()))


def _take_users_name(host: Path, *, is_one_file: bool) -> list[str]:
    """A failed ALLOCATE names the main file. In preprocessed text, the first line says which it is.

    Returns the flag for that. The marker stands twice, or gfortran loses the next character.
    """
    text = host.read_bytes()
    names = list(dict.fromkeys(LINE_MARKER.findall(text)))
    if not names or (len(names) > 1 and not is_one_file):
        return []
    host.write_bytes(b'# 1 "%s"\n' % names[0] * 2 + text)
    return ["-fpreprocessed", "-ffree-form"]


def _host_flags(
    compiler: Compiler, translation: Translation, options: Options, given: Sequence[str]
) -> list[str]:
    common = [*given, flags.LONG_LINES, "-fno-lto"]
    if options.target == "serial":
        return common
    modules = [f"-I{compiled_runtime(compiler)}"]
    if translation.device:
        modules.append(f"-I{compiled_runtime(compiler, DEVICE_SOURCES)}")
    openmp = flags.OPENMP_HOST if translation.uses_openmp and "-fopenmp" not in given else ()
    return [*modules, *openmp, *common]


def _flags_for_far_data(
    compiler: Compiler, options: Options, host: Path, given: Sequence[str]
) -> list[str]:
    """More than 2 GB of static data links only if a vast array happens to come last.

    Our text may order variables otherwise than the user's did, so we do not leave that to chance.
    """
    if "__x86_64__" not in compiler.macros or "__code_model_small__" not in compiler.macros:
        return []
    # The linker places the COMMON blocks that files share, as it does for gfortran.
    sizes = elf.variable_sizes(host.read_bytes(), with_common=not options.unit)
    if sum(sizes) < _REACH or {"-mcmodel=medium", "-mcmodel=large"} & set(given):
        return []
    # Other files still expect a module's arrays within reach, so only the largest may move.
    threshold = [f"-mlarge-data-threshold={min(max(sizes) - 1, _REACH)}"] if options.unit else []
    return ["-mcmodel=medium", *threshold]


def _join(
    compiler: Compiler,
    translation: Translation,
    options: Options,
    host_flags: Sequence[str],
    objects: list[Path],
    output: Path,
) -> None:
    wraps = [flags.OUR_TEAM] if translation.uses_openmp and options.target != "serial" else []
    wraps += parts.WRAP_OUTPUT if translation.device and options.distribute else ()
    if wraps := wraps + list(parts.WRAP_FREE if translation.device else ()):
        wrapped = objects[0].with_name("wrapped.o")  # apart, since the runtime calls the real ones
        parts.join(compiler.path, [*wraps, *objects], wrapped)
        objects = [wrapped]
    needed = _needed_parts(compiler, translation, options, objects)
    keeps_libm = options.target == "serial" or options.imports_round
    if not keeps_libm and may_round(translation.host, host_flags):
        needed += rounding_parts(compiler, objects[-1].read_bytes())
    if needed or len(objects) > 1:
        parts.join_with_parts(compiler, objects, needed, output)
    else:
        shutil.copyfile(objects[0], output)


def _needed_parts(
    compiler: Compiler, translation: Translation, options: Options, objects: Sequence[Path]
) -> list[parts.Part]:
    # Whoever gives gfortran a CPU may choose among objects at run time, so these must all load.
    checks_cpu = translation.has_main or not options.unit or not compiler.has_users_cpu_flags
    check = [parts.cpu_check_part(compiler)] if checks_cpu else []
    if options.target == "serial":
        return [] if options.unit else check
    needed = [parts.device_part(compiler)] if translation.device else []
    files = [*objects, *(each.file for each in needed)]
    wanted = {name for each in files for name in elf.undefined_symbols(each.read_bytes())}
    core = parts.core_part(compiler)
    if not wanted & elf.global_definitions(core.file.read_bytes()):
        return needed
    if wanted & _PRODUCTS:
        needed.append(parts.matmul_part(compiler))
    # The libraries of `esharp.load` share the core that Python calls them through.
    return [*needed, *check] if options.entries else [*needed, *check, core]
