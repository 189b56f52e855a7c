"""Builds a translation, and builds it again without the sites that the compiler fails on.

The search starts with every site held back, and lets them in by groups. A group that does not build
is split: into the sites that the compiler's messages name and the rest, or else into halves. So a
message that misleads costs only time, and no site is blamed unless a build has failed for it or the
builds have run out.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from esharp.errors import is_debugging
from esharp.options import Rejection, SiteKey
from esharp.report import Suspect, Translation
from esharp.toolchain.compiler import CommandFailed

Rejections = Mapping[SiteKey, Rejection]

MOST_BUILDS = 48  # of one search
_MARKER = re.compile(r'^#(?= \d+ ")', re.MULTILINE)
_PLACE = re.compile(r"\b(host\.f90|serial\.f90|kernels\.c):(\d+)")
_CAUSE = re.compile(r"(?i)((?:internal compiler )?error: (?!\(1\)$).*|undefined .*)", re.MULTILINE)


class NothingBuilds(CommandFailed):
    """The caller builds the user's text as it is, unless ESHARP_DEBUG is on."""

    def __init__(self, failure: CommandFailed, tried: Translation, held_back: Translation) -> None:
        super().__init__(failure.messages)
        self.tried = tried  # what the messages are about
        self.held_back = held_back  # with the reason `internal` for each site that had code


def built(
    translate: Callable[[Rejections], Translation], build: Callable[[Translation], object]
) -> Translation:
    """The translation that `build` was given last. That raises CommandFailed to reject one."""
    whole = translate({})
    try:
        build(whole)
    except CommandFailed as failure:
        first = failure
    else:
        return whole
    if is_debugging():
        raise NothingBuilds(first, whole, whole)
    everything = {each.key: _rejection(first) for each in whole.suspects}
    try:
        reduced = translate(_Search(translate, build, everything).run(whole.suspects))
        build(reduced)
    except CommandFailed:
        raise NothingBuilds(first, whole, replace(translate(everything), device=None)) from None
    return reduced


def _rejection(failure: CommandFailed) -> Rejection:
    found = _CAUSE.search(failure.messages)
    cause = found[1] if found else failure.first_line
    cause = re.sub(r"(?i)^error: | at \(1\)", "", cause)[:200]
    return Rejection(f"the compiler fails on its code ({cause}); please report this")


class _Search:
    def __init__(
        self,
        translate: Callable[[Rejections], Translation],
        build: Callable[[Translation], object],
        everything: Rejections,
    ) -> None:
        self._translate, self._build = translate, build
        self._held = dict(everything)  # without these, the program builds
        self._is_known_to_build = False
        self._failures: dict[object, tuple[CommandFailed, set[SiteKey]]] = {}
        self._builds_left = MOST_BUILDS

    def run(self, suspects: Sequence[Suspect]) -> Rejections:
        """Raises CommandFailed if no site is to blame."""
        self._let_in(list(self._held), as_loops=False)
        # gfortran may get the user's own statement wrong, so these need their plain loops.
        unsafe = {x.key: None for x in suspects if x.gfortran_may_err and x.key in self._held}
        self._builds_left = max(self._builds_left, MOST_BUILDS // 4)
        self._let_in(list(unsafe), as_loops=True)
        return self._held

    def _let_in(self, group: list[SiteKey], *, as_loops: bool) -> None:
        if not group or self._builds_left <= 0:
            return
        trial = dict(self._held)
        for key in group:
            if as_loops:
                trial[key] = replace(trial[key], keeps_loops=True)
            else:
                del trial[key]
        outcome = self._failure(trial)
        if outcome is None:
            self._held = trial
            return
        failure, named = outcome
        if not as_loops:
            self._held |= dict.fromkeys(group, _rejection(failure))
        if len(group) == 1:
            return
        parts = [[x for x in group if x not in named], [x for x in group if x in named]]
        if not all(parts):
            if not self._is_known_to_build and (without_any := self._failure(self._held)):
                raise without_any[0]
            parts = [group[: len(group) // 2], group[len(group) // 2 :]]
        for part in parts:
            self._let_in(part, as_loops=as_loops)

    def _failure(self, held: Rejections) -> tuple[CommandFailed, set[SiteKey]] | None:
        """With the sites that its messages name."""
        trial = frozenset((key, each.keeps_loops) for key, each in held.items())
        if trial not in self._failures:
            self._builds_left -= 1
            translation = self._translate(held)
            try:
                # Without line markers, messages name the lines of host.f90 itself.
                self._build(replace(translation, host=_MARKER.sub("!", translation.host)))
            except CommandFailed as failure:
                self._failures[trial] = failure, _named(translation, failure.messages)
            else:
                self._is_known_to_build = True
        return self._failures.get(trial)


def _named(translation: Translation, messages: str) -> set[SiteKey]:
    places = {(file == "kernels.c", int(line)) for file, line in _PLACE.findall(messages)}

    def lines_of(kernel: str) -> range:
        before, found, _ = translation.kernels.partition(kernel)
        first = before.count("\n") + 1
        return range(first, first + found.count("\n"))

    def is_named(suspect: Suspect) -> bool:
        in_c = list(map(lines_of, suspect.kernels))
        return any(
            line in lines for is_c, line in places for lines in (in_c if is_c else [suspect.lines])
        )

    return {each.key for each in translation.suspects if is_named(each)}
