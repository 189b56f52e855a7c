"""An entry of the cache is whole or absent, made once, and dropped when it is old."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from esharp.toolchain.cache import cache_root, cached_folder


@pytest.fixture(autouse=True)
def shelf(tmp_path, monkeypatch):
    monkeypatch.setenv("ESHARP_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "things"


def fill(folder):
    (folder / "product").write_text("whole")


def test_a_failed_build_leaves_nothing(shelf):
    def fail(folder):
        fill(folder)
        raise RuntimeError

    with pytest.raises(RuntimeError):
        cached_folder("things", "key", fail, keep=2)
    assert list(shelf.iterdir()) == []


def test_builds_at_the_same_time_share_one_entry():
    filled = []

    def count(folder):
        filled.append(folder)
        fill(folder)

    def build(_):
        return (cached_folder("things", "key", count, keep=2) / "product").read_text()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(build, range(8))) == ["whole"] * 8
    assert len(filled) == 1


def test_the_entry_that_was_used_longest_ago_goes(shelf):
    for age, key in enumerate(("first", "second")):
        os.utime(cached_folder("things", key, fill, keep=2), (age, age))
    cached_folder("things", "first", fill, keep=2)
    cached_folder("things", "third", fill, keep=2)
    assert sorted(entry.name for entry in shelf.iterdir()) == ["first", "third"]


def test_a_fallback_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("a file, so no folder can be made here")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    fallback = cache_root()
    assert (fallback.parent, cache_root()) == (tmp_path, fallback)
    fallback.chmod(0o777)
    assert cache_root() != fallback
