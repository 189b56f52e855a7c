"""The apps and benchmarks in programs/, cut down to a size that runs in a moment."""

import pytest
from support import (
    ROOT,
    STRICT,
    agree,
    assert_close,
    codes,
    explain,
    gfortran_output,
    text_of,
    translated,
)

GROUPS = ("apps", "benchmarks", "small")
PROGRAMS = {
    path.stem: path for group in GROUPS for path in sorted(ROOT.glob(f"programs/{group}/*.f95"))
}
APPS = [name for name, path in PROGRAMS.items() if path.parent.name == "apps"]

# Each size stays large enough for the cost model to choose threads.
SMALLER = {
    "blackscholes": {"n = 262144, runs = 100": "n = 50001, runs = 4"},
    "jaccard": {"vertices = 30000": "vertices = 1500"},
    "mandelbrot": {"side = 2048": "side = 301"},
    "mandelbrot_blocked": {"side = 2048": "side = 384"},
    "matmul": {"n = 1536": "n = 301"},
    "nbody": {"n = 8192": "n = 1024", "steps = 8": "steps = 3"},
    "power": {"n = 2000000": "n = 100003", "round * 77777": "round * 777"},
    "stream": {"n = 16777216, rounds = 20": "n = 500009, rounds = 4"},
    "swaptions": {"trials = 20000": "trials = 800", "n = 128": "n = 50"},
    "conjugate_gradient": {"n = 96, iterations = 80": "n = 40, iterations = 30"},
    "fft": {"n = 512, steps = 24": "n = 128, steps = 12"},
    "heat2d": {"nx = 840, ny = 800, steps = 450": "nx = 420, ny = 200, steps = 50"},
    "kmeans": {"samples = 150000": "samples = 20000", "sweeps = 35": "sweeps = 8"},
    "life": {"rows = 1024, columns = 1024": "rows = 256, columns = 256"},
    "monte_carlo": {"batch_size = 250000, batches = 16": "batch_size = 20000, batches = 4"},
    "saturation_adjust": {"nx = 128, ny = 96": "nx = 48, ny = 32"},
    "shallow_water": {"nx = 384, ny = 384, steps = 150": "nx = 192, ny = 192, steps = 30"},
    "short_calls": {"steps = 2500000": "steps = 2500"},
    "vectors3": {"steps = 8000000": "steps = 8000"},
    "short_rows": {"steps = 80000": "steps = 80"},
    "runge_kutta": {"steps = 2000000": "steps = 2000"},
    "elimination": {"systems = 1000000": "systems = 1000"},
}

HOT_STATEMENTS = {
    "blackscholes": ["prices = price(options)"],
    "jaccard": ["weight = similarity("],
    "mandelbrot": ["image = shade(pixels)"],
    "mandelbrot_blocked": ["image = shade_square(corners)"],
    "matmul": ["c = matmul(a, b)", "matmul(transpose(a), c)"],
    "nbody": ["parts = pull(tiles)"],
    "power": ["y = raised("],
    "stream": ["b = alpha * c", "c = a + b", "a = b + alpha * c", "dot_product(a, b)"],
    "swaptions": ["prices = simulate("],
}
HOT_IN_APPS = {
    "conjugate_gradient": ["alpha = rho / dot_product(p, q)", "av = diagonal * v"],
    "fft": ["y(:, 2, :) = (x(:, :, 1) - x(:, :, 2))", "y(:, 1, :) = x(:, :, 1) + x(:, :, 2)"],
    "heat2d": ["t(1:nx, 1:ny) = t(1:nx, 1:ny) + power"],
    "kmeans": ["d2(:, c) = sum(", "members(c) = count(label == c)"],
    "life": ["where (n == 3 .or."],
    "monte_carlo": ["call follow(", "track(b) = sum(path)"],
    "saturation_adjust": ["CALL adjust(", "WHERE (qc > 0.0_r8)"],
    "shallow_water": ["uh = s%u * mean(", "call leapfrog(old%u"],
}


def smaller(name: str) -> str:
    text = text_of(PROGRAMS[name])
    for old, new in SMALLER[name].items():
        assert text.count(old) == 1, f"{name} has no single {old!r}"
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_with_gfortran_and_repeats_for_any_team(name, tmp_path):
    run = agree(smaller(name), tmp_path, fp="fast", threads=(1, 2, 3, 7, 128))
    teams = [entry["threads"] for entry in run.profile.values()]
    if PROGRAMS[name].parent.name == "small":
        assert max(teams, default=1) == 1
        return
    for statement in (HOT_STATEMENTS | HOT_IN_APPS)[name]:
        assert run.tier(statement) == "simd", statement
        assert run.threads(statement) > 1, statement


@pytest.mark.parametrize("name", PROGRAMS)
def test_strict_gives_the_bytes_of_gfortran(name, tmp_path):
    assert agree(smaller(name), tmp_path, fp="strict", threads=(3,)).built.sites


@pytest.mark.parametrize("name", PROGRAMS)
def test_serial_text_is_standard_and_needs_no_runtime(name):
    text = smaller(name)
    serial = translated(text).serial
    assert_close(gfortran_output(serial, (*STRICT, "-std=f2008")), gfortran_output(text))


@pytest.mark.parametrize("name", HOT_STATEMENTS)
def test_hot_statements_are_simd_at_full_size(name):
    explained = explain(PROGRAMS[name])
    for site in map(explained.site, HOT_STATEMENTS[name]):
        assert site.cpu == "simd" and "small" not in codes(site), explained.describe(site)


@pytest.mark.parametrize("name", APPS)
def test_only_impure_statements_of_an_app_are_serial(name):
    explained = explain(PROGRAMS[name])
    serial = [s for s in explained.statements if s.cpu == "serial" and "impure" not in codes(s)]
    assert not list(map(explained.describe, serial))


def test_nine_in_ten_statements_of_the_apps_are_simd():
    tiers = [site.cpu for name in APPS for site in explain(PROGRAMS[name]).statements]
    assert tiers.count("simd") >= 0.9 * len(tiers) > 0


def test_the_first_example(tmp_path):
    run = agree(ROOT / "programs" / "first.f95", tmp_path, fp="fast")
    assert run.tier("forall (i") == run.tier("sum(4") == "simd"
