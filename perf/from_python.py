"""Times Black-Scholes through `esharp.load`, against NumPy and Numba's parallel `vectorize`.

All three use the formulas of python/pricing.f95 in double precision, and allocate their result.
The exit status is 1 if the prices differ, or if esharp misses a target.
"""

from __future__ import annotations

import argparse
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import esharp

Pricer = Callable[..., Any]
TIMES_NUMPY = 5
_SECONDS_A_TURN = 0.1


def numpy_cdf(x: Any) -> Any:
    k = 1 / (1 + 0.2316419 * np.abs(x))
    series = 0.319381530 + k * (
        -0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))
    )
    tail = 0.3989422804014327 * np.exp(-0.5 * x * x) * k * series
    return np.where(x >= 0, 1 - tail, tail)


def numpy_price(spot: Any, strike: Any, rate: Any, volatility: Any, years: Any, is_put: Any) -> Any:
    deviation = volatility * np.sqrt(years)
    d1 = (np.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / deviation
    discounted = strike * np.exp(-rate * years)
    call = spot * numpy_cdf(d1) - discounted * numpy_cdf(d1 - deviation)
    return np.where(is_put, call + discounted - spot, call)


def numba_pricer() -> Pricer | None:
    try:
        import numba
    except ImportError:
        return None

    def scalar_cdf(x: float) -> float:
        k = 1 / (1 + 0.2316419 * abs(x))
        series = 0.319381530 + k * (
            -0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))
        )
        tail = 0.3989422804014327 * math.exp(-0.5 * x * x) * k * series
        return 1 - tail if x >= 0 else tail

    cdf = numba.njit(scalar_cdf, fastmath=True, error_model="numpy")

    def price(
        spot: float, strike: float, rate: float, volatility: float, years: float, is_put: bool
    ) -> Any:
        deviation = volatility * math.sqrt(years)
        d1 = (math.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / deviation
        discounted = strike * math.exp(-rate * years)
        call = spot * cdf(d1) - discounted * cdf(d1 - deviation)
        return call + discounted - spot if is_put else call

    vectorize = numba.vectorize(["f8(f8, f8, f8, f8, f8, b1)"], target="parallel", fastmath=True)
    pricer: Pricer = vectorize(price)
    return pricer


def options(count: int) -> list[Any]:
    random = np.random.default_rng(1)
    ranges = (40, 100), (40, 100), (0.02, 0.08), (0.1, 0.6), (0.1, 2)
    return [*(random.uniform(low, high, count) for low, high in ranges), random.random(count) < 0.5]


def least_seconds(pricers: dict[str, Pricer], arguments: list[Any], turns: int) -> dict[str, float]:
    least = dict.fromkeys(pricers, math.inf)
    for name, price in list(pricers.items()) * turns:
        time.sleep(0.02)  # the last one's threads stop spinning
        deadline = time.perf_counter() + _SECONDS_A_TURN
        while (started := time.perf_counter()) < deadline:
            price(*arguments)
            least[name] = min(least[name], time.perf_counter() - started)
    return least


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[100, 10**4, 10**6, 10**7])
    parser.add_argument("--turns", type=int, default=5, help="of each; its least time counts")
    parser.add_argument("--judged", type=int, default=10**6, help="the targets hold from this size")
    asked = parser.parse_args()
    if min(asked.turns, *asked.sizes) < 1:
        parser.error("sizes and turns must be at least 1")

    pricing = esharp.load(Path(__file__).parent / "python" / "pricing.f95")
    peers: dict[str, Pricer] = {"NumPy": numpy_price}
    if numba_price := numba_pricer():
        peers["Numba"] = numba_price
    else:
        print("Numba is left out. Install it with `pip install '.[perf]'`.", file=sys.stderr)
    headings = ["Options", *(f"{name}, ms" for name in ("esharp", *peers))]
    headings += (f"Speed-up over {name}" for name in peers)
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")

    faults = []
    for size in asked.sizes:
        arguments = options(size)
        ours = pricing.price(*arguments)
        for name, price in peers.items():
            if not np.allclose(ours, price(*arguments), rtol=0, atol=1e-10):
                faults.append(f"{size:,} options: the prices differ from {name}'s")
        seconds = least_seconds({"esharp": pricing.price, **peers}, arguments, asked.turns)
        gains = {name: seconds[name] / seconds["esharp"] for name in peers}
        cells = [f"{size:,}", *(f"{1e3 * each:.3g}" for each in seconds.values())]
        print(f"| {' | '.join([*cells, *(f'{each:.1f}' for each in gains.values())])} |")
        for name, target in (("NumPy", TIMES_NUMPY), ("Numba", 1)):
            if size >= asked.judged and gains.get(name, math.inf) < target:
                faults.append(f"{size:,} options: less than {target} times as fast as {name}")
    print("".join(f"{each}\n" for each in faults), end="", file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
