"""esharp's own options. They come from ESHARP_OPTIONS, since the command line is gfortran's."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, get_args

from esharp.errors import EsharpError
from esharp.options import FloatingPoint, Loops, Options, Target

_CHOICES = {
    "--target": get_args(Target),
    "--fp": get_args(FloatingPoint),
    "--loops": get_args(Loops),
}
_WITH_VALUES = (*_CHOICES, "--march", "--gpu-arch")
_SWITCHES = ("--always-parallel", "--distribute", "--keep")


class Settings(NamedTuple):
    options: Options
    keeps_code: bool  # in OBJECT.esharp/


def read_settings(defaults: Options) -> Settings:
    options, keeps_code = defaults, False
    kernels: list[str] = []
    words = _words(os.environ.get("ESHARP_OPTIONS", ""))
    for word in words:
        if word == "--always-parallel":
            options = replace(options, always_parallel=True)
        elif word == "--distribute":
            options = replace(options, distribute=True)
        elif word == "--keep":
            keeps_code = True
        elif word == "--kernel":
            kernels.append(next(words, ""))
        elif word in _WITH_VALUES:
            options = _with_value(options, word, next(words, ""))
        else:
            known = ", ".join([*_WITH_VALUES, "--kernel", *_SWITCHES])
            raise EsharpError(f"ESHARP_OPTIONS has {word!r}. It takes {known}")
    if kernels:
        from esharp.parse.kernel_files import read_kernel_files

        options = replace(options, kernels=read_kernel_files(kernels))
    if options.distribute:
        from esharp.toolchain.gpus import check_distribution

        check_distribution(options)
    return Settings(options, keeps_code)


def _words(text: str) -> Iterator[str]:
    """Quotes keep a path with blanks together."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise EsharpError(f"ESHARP_OPTIONS cannot be read: {error}") from None
    parts = (part for x in words for part in (x.split("=", 1) if x[:1] in "-=" else [x]))
    return filter(None, parts)


def _with_value(options: Options, name: str, value: str) -> Options:
    if name in _CHOICES and value not in _CHOICES[name]:
        raise EsharpError(f"in ESHARP_OPTIONS, {name} takes {', '.join(_CHOICES[name])}")
    if not value or value.startswith("-"):
        raise EsharpError(f"in ESHARP_OPTIONS, {name} needs a value")
    if name == "--gpu-arch":
        return replace(options, gpu_archs=(*options.gpu_archs, *value.split(",")))
    return replace(options, **{name.removeprefix("--"): value})  # type: ignore[arg-type]
