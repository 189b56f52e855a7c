"""Compiles the GPU's kernels, and what links them into the executable."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from esharp.errors import KernelError
from esharp.ir.symbols import unit_declaration
from esharp.options import Machine, Options
from esharp.report import DeviceCode, Translation
from esharp.toolchain import flags, nvrtc, opencl
from esharp.toolchain.compiler import CommandFailed, Compiler
from esharp.toolchain.gpus import capability
from esharp.toolchain.nvrtc import Image, compile_cuda, nvrtc_version
from esharp.toolchain.runtime import DEVICE_SOURCES, HEADERS, device_headers

_KERNEL = re.compile(r"^ES_KERNEL void (\w+).*?^}\n", re.MULTILINE | re.DOTALL)


def images_of(code: DeviceCode, options: Options) -> list[Image]:
    """Oldest first."""
    if not re.search("ES_KERNEL|ES_PRODUCT_KERNEL|__global__", code.kernels):
        return []
    rounding = ["--fmad=false"] if options.fp == "strict" else []

    def image(arch: str) -> Image:
        try:
            return compile_cuda(code.kernels, arch, rounding)
        except CommandFailed:  # the program itself does not need the kernels of `esharp.cuda`
            return compile_cuda(code.kernels, arch, [*rounding, "-DES_NO_PROCEDURES"])

    with ThreadPoolExecutor() as pool:
        return list(pool.map(image, options.gpu_archs))


def accepted(
    translate: Callable[[Machine], Translation], machine: Machine, options: Options
) -> Translation:
    """A kernel that NVRTC fails on costs its site the GPU, and not the user the program."""
    translation = translate(machine)
    code = translation.device
    if code is None or _builds(code, options):
        return translation

    if options.used_kernels:
        _check_users_kernels(code, options)

    def rejected(among: list[str]) -> set[str]:
        text = _KERNEL.sub(lambda found: found[0] if found[1] in among else "", code.kernels)
        if not among or _builds(replace(code, kernels=text), options):
            return set()
        half = len(among) // 2
        return rejected(among[:half]) | rejected(among[half:]) if half else set(among)

    names = sorted({name for each in code.symbols for name in each})
    return translate(replace(machine, rejected_kernels=frozenset(rejected(names))))


def _check_users_kernels(code: DeviceCode, options: Options) -> None:
    try:
        images_of(replace(code, kernels=_KERNEL.sub("", code.kernels)), options)
    except CommandFailed as failure:
        errors = re.findall(
            r"^(.*)\((\d+)\): (?:catastrophic )?error: (.*)", failure.messages, re.M
        )
        said = "\n".join(f"{file}:{line}: {cause}" for file, line, cause in errors[:5])
        raise KernelError(said or f"NVRTC fails on your kernel:\n{failure.messages}") from None


def _builds(code: DeviceCode, options: Options) -> bool:
    try:
        images_of(code, options)
    except CommandFailed:
        return False
    return True


def with_usage(translation: Translation, options: Options) -> Translation:
    """With the registers and spills of each site's kernels."""
    if translation.device is None:
        return translation
    usage = [each for image in images_of(translation.device, options) for each in image.usage]
    sites = (
        replace(site, kernels=tuple(each for each in usage if each.name in symbols))
        for site, symbols in zip(translation.sites, translation.device.symbols, strict=True)
    )
    return replace(translation, sites=tuple(sites))


def device_files(code: DeviceCode) -> dict[str, bytes]:
    """With the headers, so that the kernels can be built where they lie."""
    texts = {
        "kernels.cu": code.kernels,
        "kernels.cl": code.opencl,
        "launches.c": code.launches,
        "procedures.json": code.procedures,
    }
    files = {name: text.encode("latin-1") for name, text in texts.items() if text}
    for prelude, text in ((nvrtc.PRELUDE, code.kernels), (opencl.PRELUDE, code.opencl)):
        files |= device_headers(prelude) if text else {}
    return files


def image_files(images: Sequence[Image]) -> dict[str, bytes]:
    """Machine code for each architecture, newest first, and then the PTX of the oldest."""
    cubins = {f"kernels.{each.arch}.cubin": each.cubin for each in reversed(images)}
    return cubins | {f"kernels.{each.arch}.ptx": each.ptx for each in images[:1]}


class _Images(NamedTuple):
    """What one kind of device loads. Its rows name the files as es_KIND_0 and so on."""

    files: dict[str, bytes]
    rows: list[str]
    version: int = 0


def _cuda_images(code: DeviceCode, options: Options) -> _Images:
    files, rows = image_files(images_of(code, options)) if any(code.symbols) else {}, []
    for number, name in enumerate(files):
        _, arch, kind = name.split(".")
        rows.append(f"{{{capability(arch)}, {int(kind == 'ptx')}, es_cuda_{number}}}")
    major, minor = nvrtc_version()
    return _Images(files, rows, 1000 * major + 10 * minor)


def _opencl_images(code: DeviceCode, _: Options) -> _Images:
    """The source, and then each kernel's needs and name."""
    if not code.opencl_needs:
        return _Images({}, [])
    rows = (f'{{{" | ".join(needs) or 0}, true, "{name}"}}' for name, needs in code.opencl_needs)
    source = opencl.with_headers(code.opencl.encode("latin-1"))
    return _Images({"whole.cl": source}, ["{0, true, es_opencl_0}", *rows])


def compile_device_code(
    compiler: Compiler, code: DeviceCode, options: Options, scratch: Path, *extra_flags: str
) -> list[str]:
    """`scratch` holds the generated files. Returns the objects that it makes there."""
    sources = ["launches.c"]
    if options.devices:
        _write_images(code, options, scratch)
        sources.append("images.c")
    includes = [f"-I{folder}" for folder in (HEADERS, DEVICE_SOURCES)]
    c_flags = ["-O1", "-fwrapv", "-ffp-contract=off", *flags.PLAIN_MESSAGES, *extra_flags]
    compiler.run(*c_flags, *includes, "-c", *sources, cwd=scratch)
    return [each.replace(".c", ".o") for each in sources]


def _write_images(code: DeviceCode, options: Options, scratch: Path) -> None:
    lines = ['#include "esharp_launch.h"', '#include "esharp_features.h"']
    lines += unit_declaration(options.unit)
    for kind in options.devices:
        files, rows, version = (_cuda_images if kind == "cuda" else _opencl_images)(code, options)
        for number, (name, content) in enumerate(files.items()):
            (scratch / name).write_bytes(content)
            lines.append(f'ES_EMBED(es_{kind}_{number}, "{name}");')
        facts = f"{len(rows)}, {version}, {int(options.fp == 'strict')}"
        lines += [
            f"extern const struct es_kind es_{kind};",
            f"static const es_image es_{kind}_items[] = {{{', '.join(rows)}}};",
            f"static es_images es_{kind}_images = {{&es_{kind}, es_{kind}_items, {facts}}};",
        ]
    lines += [
        "__attribute__((constructor)) static void es_start_images(void) {",
        *(f"  es_join_device(&ES_UNIT, &es_{kind}_images);" for kind in options.devices),
        "}",
    ]
    (scratch / "images.c").write_text("\n".join([*lines, ""]))
