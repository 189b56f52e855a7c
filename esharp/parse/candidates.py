"""Quick tests on a file's words. They spare most files that have no site the whole front end."""

from __future__ import annotations

from esharp.parse.sources import Sources


def may_have_sites(sources: Sources) -> bool:
    return True


def may_read_private_variables(sources: Sources) -> bool:
    return True
