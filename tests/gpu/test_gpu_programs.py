"""The traps, benchmarks and apps on the GPU."""

import pytest
from gpu_support import agree_on_gpu, assert_promises_kept, build_for_gpu, on_gpu
from support import (
    assert_close,
    assert_ran,
    assert_same,
    codes,
    file_of,
    gfortran_output,
    marked_tiers,
)
from test_example_programs import HOT_IN_APPS, HOT_STATEMENTS, PROGRAMS, smaller
from test_traps import FOLDER, each_trap, expected

from esharp import Options, explain_program

LARGE = [name for name, path in PROGRAMS.items() if path.parent.name != "small"]


@each_trap
def test_trap_on_the_gpu(trap, tmp_path):
    options = {"fp": "fast", "always_parallel": True, "loops": "off"}
    run = agree_on_gpu(trap, tmp_path, expected=expected(trap), **options)
    if trap.stem != "characters":
        lines = (line for line, tier in marked_tiers(trap).items() if tier == "simd")
        assert_ran(run, {x: "cuda" for x in lines if "character" not in codes(run.built.site(x))})
        assert_same(on_gpu(run.built, memory="600K").output, expected(trap))


def test_a_trap_with_the_cost_model(tmp_path):
    assert_promises_kept(agree_on_gpu(FOLDER / "residency.f95", tmp_path))


@pytest.mark.parametrize("name", LARGE)
def test_program_on_the_gpu(name, tmp_path):
    run = agree_on_gpu(smaller(name), tmp_path, fp="fast")
    assert_promises_kept(run)
    for statement in (HOT_STATEMENTS | HOT_IN_APPS)[name]:
        assert run.tier(statement) == "cuda", statement
    sites = [site for site in run.built.sites if site.cpu == "simd"]
    assert all(site.cuda or {"small", "function-result"} & set(codes(site)) for site in sites)
    kernels = [kernel for site in sites for kernel in site.kernels]
    assert kernels and not any(kernel.spill_bytes for kernel in kernels)


@pytest.mark.parametrize("name", HOT_STATEMENTS)
def test_no_benchmark_spills_at_full_size(name):
    sites = explain_program([PROGRAMS[name]], Options("cuda", gpu_archs=("sm_90",)))
    kernels = [kernel for site in sites for kernel in site.kernels]
    assert kernels and all(k.registers and not k.spill_bytes for k in kernels), kernels


@pytest.mark.parametrize(
    ("name", "few", "many", "bytes_in_all"),
    [
        ("stream", "rounds = 4", "rounds = 12", 3 * 8 * 500009),
        ("heat2d", "steps = 50", "steps = 80", 5 * 8 * 422 * 202),
    ],
)
def test_a_time_loop_moves_each_array_at_most_once(name, few, many, bytes_in_all, tmp_path):
    texts = smaller(name), smaller(name).replace(few, many)
    short, long = (on_gpu(build_for_gpu(each, tmp_path, loops="off")) for each in texts)
    assert (short.to_device, short.to_host) == (long.to_device, long.to_host)
    assert 0 < long.to_device <= bytes_in_all and long.to_host <= bytes_in_all


@pytest.mark.parametrize(("name", "memory"), [("conjugate_gradient", "2600K"), ("fft", "700K")])
def test_a_working_set_larger_than_the_device(name, memory, tmp_path):
    built = build_for_gpu(file_of(smaller(name), tmp_path), tmp_path)
    roomy, tight = on_gpu(built, memory="1G"), on_gpu(built, memory=memory)
    assert_close(tight.output, gfortran_output(smaller(name)))
    assert tight.to_host > 2 * roomy.to_host
    assert_ran(tight, dict.fromkeys(HOT_IN_APPS[name], "cuda"))
