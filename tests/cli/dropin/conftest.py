import pytest
from dropin_support import Builder


@pytest.fixture
def builder(tmp_path):
    return Builder(tmp_path)
