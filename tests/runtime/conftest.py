"""Fixtures for the runtime's tests."""

from pathlib import Path

import pytest
from runtime_programs import Builder


@pytest.fixture(scope="session")
def builder(tmp_path_factory: pytest.TempPathFactory) -> Builder:
    return Builder(tmp_path_factory)


@pytest.fixture
def scenarios(builder: Builder) -> Path:
    return builder.program("scenarios.c")


@pytest.fixture
def host(builder: Builder) -> Path:
    return builder.program("host.f90")
