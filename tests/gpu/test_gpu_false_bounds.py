"""Code that breaks the standard and works: false bounds, shared storage, misaligned data."""

from pathlib import Path

from dropin_support import Builder
from gpu_support import agree_on_gpu, gpu_environment
from support import Explained, assert_close, assert_ran, gfortran_output, text_of
from test_assumptions import PROGRAM, marked

FAULTS = Path(__file__).with_name("faults")
FALSE_BOUNDS = FAULTS / "false_bounds.f90"
ON_THE_GPU = ("field = field + 1", "picked + v(at + offset)", "x = x + 7", "x = 1.5d0")


def test_false_bounds_on_the_host_and_in_kernels(tmp_path):
    run = agree_on_gpu(FALSE_BOUNDS, tmp_path, always_parallel=True)
    assert run.errors == ""
    for statement in ON_THE_GPU:
        assert run.tier(statement) == "cuda", statement
    assert run.tier("3 * a(at + 1500)") == run.tier("grid(at / 2 + 1, 2)") == "simd"


def test_false_bounds_in_other_forms(tmp_path):
    run = agree_on_gpu(FAULTS / "more_false_bounds.f90", tmp_path, fp="fast", always_parallel=True)
    assert run.tier("sum(g(at / 2") == "simd" and run.tier("c = matmul(a, b)") == "cuda"


def test_a_dummy_may_be_declared_longer_than_its_argument(tmp_path):
    run = agree_on_gpu(FAULTS / "shorter_than_declared.f90", tmp_path, always_parallel=True)
    assert run.errors == "" and run.tier("do i = 1, n") == run.tier("do j = 1, n") == "cuda"


def test_false_bounds_where_files_are_compiled_apart(tmp_path):
    builder = Builder(tmp_path)
    options = "--target cuda --gpu-arch sm_90 --always-parallel"
    builder.ours("-O2", "-w", FALSE_BOUNDS, ESHARP_OPTIONS=options)
    output, tiers = builder.run(**gpu_environment())
    assert output == gfortran_output(FALSE_BOUNDS)
    lines = map(Explained(text_of(FALSE_BOUNDS), ()).line, ON_THE_GPU)
    assert {tiers[f"{FALSE_BOUNDS.name}:{line}"] for line in lines} == {"cuda"}


def test_the_host_s_own_tests_find_their_data(tmp_path):
    run = agree_on_gpu(PROGRAM, tmp_path, always_parallel=True)
    assert_ran(run, dict.fromkeys(marked("parallel") + marked("in place"), "cuda"))


def test_a_walk_through_a_common_block(tmp_path):
    run = agree_on_gpu(FAULTS / "common_span.f90", tmp_path)
    assert (run.output, run.tier("c = b + 1")) == ("60000.0\n", "cuda")


def test_a_misaligned_work_array(tmp_path):
    builder, flags = Builder(tmp_path), ("-O2", "-w", "-fallow-argument-mismatch")
    builder.write(work_f90=(FAULTS / "misaligned_work_array.f90").read_text())
    builder.ours(*flags, "work.f90", ESHARP_OPTIONS="--target cuda --gpu-arch sm_90")
    output, tiers = builder.run(**gpu_environment())
    assert_close(output, builder.expected(*flags, "work.f90"))
    assert set(tiers.values()) == {"simd"}
