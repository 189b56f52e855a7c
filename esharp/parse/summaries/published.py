"""Puts a summary beside each module file that gfortran wrote, and its stamp in that file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from esharp.parse.sources import Sources, module_defined_by
from esharp.parse.summaries.contents import Dependency, Summary, summarise, summary_file_name
from esharp.parse.summaries.imports import Imports, needed_file_names
from esharp.parse.summaries.module_files import ModuleFile, module_file_name, read_module_file


class Published:
    """Made before gfortran runs, to see the module files as they were."""

    def __init__(self, sources: Sources, folder: str) -> None:
        self._folder = folder
        texts = (each.text for each in sources.statements)
        self._modules = list(filter(None, map(module_defined_by, texts)))
        self._before: dict[str, tuple[ModuleFile, int]] = {}
        for module in self._modules:
            for path, file in self._files_of(module).items():
                self._before[path] = file, os.stat(path).st_mtime_ns

    def _files_of(self, module: str) -> dict[str, ModuleFile]:
        names = (module_file_name(module, for_submodules=each) for each in (False, True))
        paths = (os.path.join(self._folder, name) for name in names)
        return {path: file for path in paths if (file := read_module_file(path))}

    @property
    def paths(self) -> list[str]:
        """The module files and summaries."""
        files = [path for module in self._modules for path in self._files_of(module)]
        return [*files, *filter(os.path.exists, map(self._summary_path, self._modules))]

    def _summary_path(self, module: str) -> str:
        return os.path.join(self._folder, summary_file_name(module))

    def summaries(self, sources: Sources) -> list[Summary]:
        imports = sources.imports or Imports()
        known = {
            name: Dependency(each.file.identity, os.path.relpath(each.folder, self._folder))
            for name, each in imports.found.items()
        }
        summaries = []
        for summary in summarise(sources):
            files = self._files_of(summary.module)
            needs = needed_file_names(summary.texts)
            whole = replace(
                summary,
                meaning=repr(sources.dialect.meaning),
                interface=" ".join(each.interface_digest for each in files.values()),
                dependencies={name: known[name] for name in needs if name in known},
            )
            known |= {os.path.basename(path): Dependency(whole.digest, ".") for path in files}
            summaries.append(whole)
        return summaries

    def write(self, summaries: Sequence[Summary]) -> None:
        for summary in summaries:
            if files := self._files_of(summary.module):
                write_whole(self._summary_path(summary.module), summary.to_json().encode())
            for path, file in files.items():
                write_whole(path, file.stamped(summary.digest))
                before, modified = self._before.get(path, (None, 0))
                if before == replace(file, stamp=summary.digest):
                    # As gfortran does, so that Make does not rebuild the module's users.
                    os.utime(path, ns=(modified, modified))

    def withdraw(self) -> None:
        for module in self._modules:
            with suppress(OSError):
                os.unlink(self._summary_path(module))


def write_whole(path: str, content: bytes) -> None:
    """A reader finds the old file or the new, and never a part."""
    temporary = f"{path}.{os.getpid()}.tmp"
    try:
        with open(temporary, "wb") as file:
            file.write(content)
        os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
