from pathlib import Path

import pytest
from command_line import TOTAL, User


@pytest.fixture
def user(tmp_path: Path) -> User:
    """Someone at a shell, in a folder that holds total.f95."""
    someone = User(tmp_path)
    someone.write("total.f95", TOTAL)
    return someone
