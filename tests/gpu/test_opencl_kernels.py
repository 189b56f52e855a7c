"""What OpenCL kernels compute, where one thread does a block's work and where many do."""

from pathlib import Path

import pytest
from opencl_support import agree_on_opencl, under_oclgrind
from support import assert_ran, assert_same

FORMS = Path(__file__).with_name("faults") / "opencl_forms.f90"
STATEMENTS = ("sieve(a", "whole = ", "x = erfc", "w = acos", "= matmul", "%norm()", "do j = 1, ny")
TIERS = dict.fromkeys(STATEMENTS, "opencl") | {"m(a, 1)": "simd"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("forms"), {"fp": "fast", "always_parallel": True}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ESHARP_DEVICE_BLAS", "off")
        yield agree_on_opencl(FORMS, folder, **options)


def test_each_form_on_one_device_and_on_two(run):
    assert_ran(run, TIERS)
    assert "_wide(" in run.built.generated("kernels.cl").read_text()


def test_oclgrind_finds_no_race_and_no_stray_access(run):
    checked = under_oclgrind(run.built)
    assert_same(checked.output, run.output)
    assert_ran(checked, TIERS)
