"""Settings for every test."""

import compileall
import os
import shutil
import tempfile

import pytest


def pytest_configure(config: pytest.Config) -> None:
    """One fresh cache for the run. Workers inherit it, so the runtime is compiled once."""
    if hasattr(config, "workerinput"):
        return
    # Under PYTHONDONTWRITEBYTECODE, each command that a test runs would spend a second on this.
    compileall.compile_dir(config.rootpath / "esharp", quiet=2)
    cache = tempfile.mkdtemp(prefix="esharp-test-cache-")
    os.environ["ESHARP_CACHE_DIR"] = cache
    os.environ["ESHARP_DEBUG"] = "1"  # so that a crash cannot pass for a fallback
    config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
