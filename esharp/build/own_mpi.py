"""Under --distribute, refuses a program that calls MPI itself, or has coarrays with a library.

Only rank 0 runs a distributed program, so its own messages would wait for ever. A program may have
serial stand-ins under MPI's names, and those are no obstacle. What one file cannot tell of that is
left to the link.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from esharp.errors import EsharpError
from esharp.ir.source import Location, SourceError
from esharp.parse import Sources
from esharp.parse.outline import Unit
from esharp.parse.sources import module_defined_by, module_needed_by
from esharp.parse.summaries.module_files import ModuleFile
from esharp.toolchain import elf
from esharp.toolchain.archives import objects_holding
from esharp.toolchain.linking import holds, without_shared

_MODULES = ("mpi", "mpi_f08")
_HEADER = "mpif.h"
_INCLUDE = re.compile(rb"""\s*#?\s*include\s*["'<](?:.*/)?mpif\.h["'>]""", re.I)
_STRING = re.compile(r"'[^']*'|\"[^\"]*\"")
_CALL = re.compile(r"(?:^|\))\s*call\s*(mpi_\w+)\s*(?:\(|$)")
_COARRAYS = re.compile(
    r"[\w)]\s*\[|\bcodimension\b|^sync\s*(?:all|images)|\b(?:this_image|num_images)\b"
)
_STARTS_MPI = re.compile(r"(?i)mpi_(?:init|init_thread|session_init)(?:_f08)?_*")
_STARTS_IMAGES = "_gfortran_caf_init"


class OwnMpi(EsharpError):
    def __init__(self, where: object, what: str) -> None:
        super().__init__(
            f"{where}: {what}, and --distribute is for a program that does not start ranks of its "
            "own. Build it without --distribute: in that hybrid mode (see docs/mpi.md), each of "
            "your ranks still gets threads, vector code and a GPU"
        )


@contextmanager
def refusing_a_missing_header(paths: Sequence[str]) -> Iterator[None]:
    """Around the reading of these files, which fails where mpif.h is out of reach."""
    try:
        yield
    except Exception as problem:
        said = f"{problem}\n{problem.__context__}"
        if re.search(r"mpif\.h(?:'$|: No such file)", said, re.MULTILINE):
            is_placed = isinstance(problem, SourceError) and re.match(r"(.*?:\d+):", said)
            where = is_placed[1] if is_placed else _place_of_include(paths)
            raise OwnMpi(where, f"it includes {_HEADER}") from None
        raise


def check_sources(sources: Sources, flags: Iterable[str], linked: Sequence[str] = ()) -> None:
    """`sources` has its imports. `flags` are gfortran's."""
    kinds = [each for each in flags if each.startswith("-fcoarray=")]
    if kinds[-1:] == ["-fcoarray=lib"]:
        places = (x.location for x in sources.statements if _COARRAYS.search(_code(x.text)))
        where = next(places, sources.paths[0] if sources.paths else "the link")
        raise OwnMpi(where, "it is compiled with -fcoarray=lib")
    own_modules = {module_defined_by(each.text) for each in sources.statements}
    own_modules |= _compiled_modules(sources).keys()
    for each in sources.statements:
        if (module := module_needed_by(each.text)) in _MODULES and module not in own_modules:
            raise OwnMpi(each.location, f"it uses the module {module}")
    headers = [each for each in sources.included if os.path.basename(each) == _HEADER]
    if any(Path(each).with_name("mpi.h").exists() for each in headers):
        where = _place_of_include([*sources.paths, *sources.included])
        raise OwnMpi(where, f"it includes {_HEADER}")
    if not headers and own_modules.isdisjoint(_MODULES):
        _check_calls(sources, linked)


def _compiled_modules(sources: Sources) -> dict[str, ModuleFile]:
    """Those that it imports, but for a real MPI's, which has the names for profilers."""
    found = sources.imports.found.items() if sources.imports else ()
    return {Path(name).stem: each.file for name, each in found if "pmpi_" not in each.file.body}


def _check_calls(sources: Sources, linked: Sequence[str]) -> None:
    from esharp.residency.mpi_routines import is_harmless, routine_named

    own = set(procedure_names(sources.units))
    for module in _compiled_modules(sources).values():
        own |= names.names if (names := module.names()) else set()
    for statement in sources.statements:
        name = call[1] if (call := _CALL.search(_code(statement.text))) else ""
        # A program's own helper may well be called mpi_get_rank, so a family's name is too little.
        is_mpis = routine_named(name) or (is_harmless(name) and name.count("_") == 1)
        if (is_mpis or _STARTS_MPI.fullmatch(name)) and name not in own:
            if not _is_stood_in_for(f"{name}_", linked):
                raise OwnMpi(statement.location, f"it calls {name}")


def check_link(inputs: Sequence[str], procedures: Iterable[str] = ()) -> None:
    """For objects and static libraries, whoever compiled them. The link adds `procedures`."""
    added = {f"{each}_" for each in procedures}
    for path in without_shared(inputs):
        for text in (b"MPI_Init", b"mpi_init", b"ession_init", _STARTS_IMAGES.encode()):
            for content in filter(elf.is_object, objects_holding(text, path)):
                called = elf.undefined_symbols(content) - added
                if _STARTS_IMAGES in called:
                    raise OwnMpi(path, "it was compiled with -fcoarray=lib")
                for symbol in sorted(filter(_STARTS_MPI.fullmatch, called)):
                    if not _is_mpi_itself(path) and not _is_stood_in_for(symbol, inputs):
                        raise OwnMpi(path, f"it calls {symbol.rstrip('_')}")


def _is_stood_in_for(symbol: str, inputs: Sequence[str]) -> bool:
    own = (each for each in without_shared(inputs) if not _is_mpi_itself(each))
    contents = (each for path in own for each in objects_holding(symbol.encode(), path))
    return any(symbol in elf.global_definitions(each) for each in filter(elf.is_object, contents))


def _is_mpi_itself(path: str) -> bool:
    """The standard gives each routine a second name, for profilers."""
    return holds(path, b"PMPI_Init") or holds(path, b"pmpi_init")


def _code(statement: str) -> str:
    return _STRING.sub("''", statement).lower()


def procedure_names(units: Iterable[Unit]) -> Iterator[str]:
    for unit in units:
        yield unit.procedure_name
        yield from procedure_names(unit.contained)


def _place_of_include(paths: Sequence[str]) -> Location | str:
    for path in filter(os.path.isfile, paths):
        for number, line in enumerate(Path(path).read_bytes().split(b"\n"), 1):
            if _INCLUDE.match(line):
                return Location(path, number)
    return paths[0]
