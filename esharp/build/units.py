"""The steps from one file's sources to its object, which a compilation and a relink share.

The translator is slow to load, so each part of it is imported only once the file needs it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from esharp.errors import EsharpError
from esharp.options import Dialect, Options
from esharp.parse import Sources
from esharp.parse.intrinsic_names import is_intrinsic
from esharp.parse.summaries.imports import find_imports
from esharp.parse.summaries.published import write_whole
from esharp.toolchain.cache import digest
from esharp.toolchain.compiler import open_compiler, run_command
from esharp.toolchain.elf import global_definitions, undefined_symbols
from esharp.toolchain.flags import AUTOMATIC_LOCALS
from esharp.toolchain.linking import as_distributed
from esharp.toolchain.parts import join
from esharp.toolchain.rounding import imports_a_namesake

if TYPE_CHECKING:
    from esharp.build.fallback import Rejections
    from esharp.ir.entities import Program
    from esharp.report import Translation


def with_imports(sources: Sources, folders: Sequence[str]) -> Sources:
    imports = find_imports(sources.statements, folders, sources.dialect.meaning)
    return replace(sources, imports=imports)


def unit_options(options: Options, sources: Sources) -> Options:
    from esharp.toolchain.gpus import with_settled_target

    options = with_settled_target(options)
    if options.has_places and sources.has_directives:
        # Clauses copy arrays where no statement shows it, so we could not track their data.
        options = replace(options, target="cpu", gpu_archs=(), distribute=False)
    unit = options.unit or digest(sources.paths, sources.source.text)
    return replace(options, unit=unit, imports_round=imports_a_namesake(sources))


def translate(
    compiler: str, program: Program, dialect: Dialect, options: Options, rejected: Rejections
) -> Translation:
    from esharp.pipeline import translate_program
    from esharp.toolchain.device import accepted
    from esharp.toolchain.machine import probe_machine

    machine = probe_machine(open_compiler(compiler, options.march))
    machine = replace(machine, rejected_sites=rejected)
    return accepted(partial(translate_program, program, dialect, options), machine, options)


def with_markers(compiler: str, built: Path, markers: Sequence[str]) -> bytes:
    """The object, with these symbols."""
    if not markers:
        return built.read_bytes()
    with TemporaryDirectory(prefix="esharp-") as scratch:
        lines = [f".globl {x}\n.type {x}, %object\n.size {x}, 1\n{x}: .byte 1" for x in markers]
        stack = '.section .note.GNU-stack, "", %progbits'
        text, marked = Path(scratch, "markers.s"), Path(scratch, "marked.o")
        text.write_text("\n".join([".section .rodata", *lines, stack, ""]))
        run_command([compiler, "-c", text.name], Path(scratch))
        join(compiler, [built.absolute(), text.with_suffix(".o")], marked)
        return marked.read_bytes()


def mark_distributed(output: str) -> None:
    """Even an object that is gfortran's own must tell the link of --distribute."""
    if os.path.isfile(output):
        content = Path(output).read_bytes()
        if (marked := as_distributed(content)) != content:
            write_whole(os.path.realpath(output), marked)


def without_saving(flags: Sequence[str], program: Program) -> Sequence[str]:
    """-fno-automatic would save our variables too, so the host has SAVE statements instead."""
    from esharp.ir.entities import Attribute
    from esharp.ir.statement_walk import procedure_scopes

    saving = [each for each in procedure_scopes(program) if each.saves_locals]
    for procedure in filter(None, (each.procedure for each in saving)):
        if procedure.result and procedure.result.has(Attribute.SAVE):  # which no statement can say
            why = f"under -fno-automatic, {procedure.name} may return its last result again"
            raise EsharpError(why)
    return [*flags, *AUTOMATIC_LOCALS] if program.meaning.saves_locals else flags


def called_externals(plain: bytes, flags: Sequence[str]) -> list[str]:
    """With any of its own that has an intrinsic's name, since no symbol shows a call of that."""
    procedure = r"[a-z]\w*" if "-fno-underscoring" in flags else r"[a-z]\w*_"
    own = {each for each in global_definitions(plain) if is_intrinsic(each.rstrip("_"))}
    return sorted(each for each in undefined_symbols(plain) | own if re.fullmatch(procedure, each))


def check_calls(called: Iterable[str], built: bytes) -> None:
    """Under -std, a name such as `second` or `flush` is the user's, and not GNU's intrinsic."""
    if lost := sorted(set(called) - undefined_symbols(built)):
        raise EsharpError(f"without -std, gfortran takes {lost[0].rstrip('_')} for an intrinsic")
