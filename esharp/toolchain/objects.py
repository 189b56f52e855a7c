"""Turns a translation into one object file, and says how to link such objects.

Each executable and shared library gets a copy of the runtime from a static archive. Its symbols are
unique, so that a process uses one copy however its libraries were loaded.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from esharp.options import Options
from esharp.report import Translation
from esharp.toolchain import device, elf, flags
from esharp.toolchain.cache import cached_folder, digest, digest_files
from esharp.toolchain.compiler import Compiler
from esharp.toolchain.machine import vector_math_symbols
from esharp.toolchain.originals import scratch_folder
from esharp.toolchain.runtime import (
    DEVICE_SOURCES,
    RUNTIME_SOURCES,
    compiled_runtime,
    precompiled_header,
)

_PIC = ("-fPIC", "-fno-semantic-interposition")
_AS_ONE_OBJECT = ("-r", "-nostdlib")
_WRAP_FREE = "-Wl,--wrap=free,--wrap=realloc"  # in our objects alone; other code is left as it is
_ONLY_IN_PROGRAMS = ("pages.c.o",)
_DIFFERENT_IN_LIBRARIES = ("cpu_check.c", "joining.c")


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
) -> None:
    """Raises CommandFailed if the compiler rejects a generated file.

    gfortran runs in `cwd`, and writes module files there unless `fortran_flags` has a -J. Those
    flags choose the optimisation too. `c_flags` are added for the kernels. `on_warning` is called
    if gfortran warns about the host.
    """
    output = Path(cwd or "", output).absolute()
    pic = ("-fPIC",) if is_pic else ()
    code = translation.device
    with scratch_folder() as scratch, ThreadPoolExecutor(2) as pool:
        is_serial = options.target == "serial"
        host = scratch / "host.f90"
        host.write_bytes((translation.serial if is_serial else translation.host).encode("latin-1"))
        fortran = [*fortran_flags, *flags.FORTRAN_DIALECT, *pic, "-c", host]
        if is_serial:
            compiler.run(*fortran, "-o", output, cwd=cwd)
            return
        own = (*pic, "-fvisibility=hidden", *c_flags)
        parts = []
        if translation.sites or code:
            parts.append(
                pool.submit(_compile_kernels, compiler, translation, options, scratch, own)
            )
        if code:
            (scratch / "launches.c").write_bytes(code.launches.encode("latin-1"))
            parts.append(
                pool.submit(device.compile_device_code, compiler, code, options, scratch, *own)
            )
        sources = [RUNTIME_SOURCES, DEVICE_SOURCES] if code else [RUNTIME_SOURCES]
        modules = [f"-I{compiled_runtime(compiler, each, *_PIC)}" for each in sources]
        openmp = flags.OPENMP_HOST if translation.uses_openmp else ()
        if "-fopenmp" in fortran_flags:
            openmp = ()
        host_object = scratch / "host.o" if parts else output
        words = [*modules, *openmp, *(x for x in fortran if x != "-w" or not on_warning)]
        if compiler.warns(*words, "-fno-lto", "-o", host_object, cwd=cwd) and on_warning:
            on_warning()
        if parts:
            objects = [name for each in parts for name in each.result()]
            wrap = [flags.OUR_TEAM, *([_WRAP_FREE] if code else [])]
            compiler.run(*_AS_ONE_OBJECT, *wrap, "host.o", *objects, "-o", output, cwd=scratch)


def _compile_kernels(
    compiler: Compiler,
    translation: Translation,
    options: Options,
    scratch: Path,
    extra_flags: Sequence[str],
) -> list[str]:
    (scratch / "kernels.c").write_bytes(translation.kernels.encode("latin-1"))
    pic = [each for each in extra_flags if each == "-fPIC"]
    search = [precompiled_header(compiler, options.fp, *pic)] if translation.uses_lanes else []
    includes = [f"-I{folder}" for folder in (*search, RUNTIME_SOURCES)]
    c_flags = [*flags.kernel_flags(compiler, options.fp), *flags.PLAIN_MESSAGES, *extra_flags]
    compiler.run(*c_flags, *includes, "-c", "kernels.c", cwd=scratch)
    return ["kernels.o"]


def link_arguments(
    compiler: Compiler, *, is_shared: bool = False, is_static: bool = False
) -> list[str]:
    """What follows all inputs on gfortran's line, to link an executable or a shared library.

    They add nothing to a link that has no object of esharp's, and the GPU's part only on demand.
    """
    folder = _archives(compiler)
    math = ["-lmvec", "-lm"] if vector_math_symbols(compiler) else ["-lm"]
    libraries = [*math, "-ldl", "-lpthread"]
    needed = ["-Wl,--push-state,--as-needed", *libraries, "-Wl,--pop-state"]
    if is_shared:
        # The runtime keeps pointers into a library, so dlclose must leave it in place.
        return [str(folder / "library.a"), *needed, "-Wl,-z,nodelete"]
    if is_static:  # with -static-pie, an exported thread-local symbol crashes the start
        return [str(folder / "program.a"), *needed]
    # Exported, so that a library that the program opens later finds the program's runtime.
    return [str(folder / "program.a"), *needed, "-Xlinker", f"--dynamic-list={folder / 'exports'}"]


def _archives(compiler: Compiler) -> Path:
    cpu, gpu = (
        compiled_runtime(compiler, each, *_PIC) for each in (RUNTIME_SOURCES, DEVICE_SOURCES)
    )

    def fill(folder: Path) -> None:
        def member(entry: str, *inputs: str | Path) -> tuple[bytes, list[str]]:
            # -d gives Fortran's COMMON symbols a place.
            compiler.run(*_AS_ONE_OBJECT, "-Wl,-d", *inputs, "-o", "joined.o", cwd=folder)
            content, names = elf.with_unique_symbols((folder / "joined.o").read_bytes())
            return content, [entry, *names]

        c_flags = (*flags.runtime_flags(compiler), *_PIC, "-DES_IN_LIBRARY")
        for name in _DIFFERENT_IN_LIBRARIES:
            compiler.run(*c_flags, "-c", RUNTIME_SOURCES / name, "-o", f"{name}.o", cwd=folder)
        for_programs = sorted(cpu.glob("*.o"))
        for_libraries = [
            folder / each.name if each.stem in _DIFFERENT_IN_LIBRARIES else each
            for each in for_programs
            if each.name not in _ONLY_IN_PROGRAMS
        ]
        on_gpu = member("es_join_device", _WRAP_FREE, *sorted(gpu.glob("*.o")))
        for name, objects in (("library.a", for_libraries), ("program.a", for_programs)):
            on_cpu = member("es_join", *objects)
            (folder / name).write_bytes(elf.archive({"runtime.o": on_cpu, "device.o": on_gpu}))
        exported = (*on_cpu[1][1:], *on_gpu[1][1:])
        (folder / "exports").write_text("{\n" + "".join(f"  {x};\n" for x in exported) + "};\n")
        for each in folder.glob("*.o"):
            each.unlink()

    recipe = digest_files([Path(__file__), Path(elf.__file__)])
    return cached_folder("archives", digest(cpu.name, gpu.name, recipe), fill, keep=16)
