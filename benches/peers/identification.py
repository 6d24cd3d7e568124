"""Fitting: how often the intervals hold the truth, its speed beside SciPy over numba, and long logs."""

import itertools
from functools import partial
from pathlib import Path
from typing import Any

import harness
import numba
import numpy as np
import upright
from scipy import optimize, signal

PENDULUM = """
outputs = ["angle"]
equations = "angle' = rate; rate' = push*u - stiffness*sin(angle) - drag*rate"
parameters = { push = 1, stiffness = 5, drag = 1 }
"""
SWING = {"push": 2.0, "stiffness": 9.0, "drag": 0.6}
LAG = {"gain": 2.0, "lag": 12.0, "delay": 3.3}
PERIOD = 0.02


@numba.njit(fastmath=True)
def lag_response(gain: float, lag: float, delay: float, times: Any, u: Any) -> Any:
    """Exact for a held input at any times."""
    y, state, row = np.empty(len(times)), 0.0, 0
    for k in range(len(times)):
        while row + 1 < len(times) and times[row + 1] <= times[k] - delay:
            state += (u[row] - state) * -np.expm1((times[row] - times[row + 1]) / lag)
            row += 1
        y[k] = gain * (state + (u[row] - state) * -np.expm1(min(0.0, times[row] + delay - times[k]) / lag))
    return y


@numba.njit(fastmath=True)
def swing_response(push: float, stiffness: float, drag: float, angle: float, rate: float, u: Any) -> Any:
    y, h = np.empty(len(u)), PERIOD
    for k in range(len(u)):
        y[k] = angle
        a1 = push * u[k] - stiffness * np.sin(angle) - drag * rate
        a2 = push * u[k] - stiffness * np.sin(angle + h / 2 * rate) - drag * (rate + h / 2 * a1)
        a3 = push * u[k] - stiffness * np.sin(angle + h / 2 * (rate + h / 2 * a1)) - drag * (rate + h / 2 * a2)
        a4 = push * u[k] - stiffness * np.sin(angle + h * (rate + h / 2 * a2)) - drag * (rate + h * a3)
        angle, rate = angle + h * rate + h * h / 6 * (a1 + a2 + a3), rate + h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
    return y


def simulated(own: bool, rows: int, seed: int, memory: float = 0.0, jitter: float = 0.0) -> tuple[Path, Any]:
    """A log of random steps. `memory` is the noise's correlation from one row to the next."""
    generator = np.random.default_rng(seed)
    u = np.repeat(np.append(0, generator.uniform(-1, 1, rows // 60 + 1)), 60)[:rows]
    times = (np.arange(rows) + generator.uniform(0, jitter, rows)) * (PERIOD if own else 0.5)
    clean = swing_response(*SWING.values(), 0.0, 0.0, u) if own else 20 + lag_response(*LAG.values(), times, u)
    y = clean + signal.lfilter([(1 - memory**2) ** 0.5], [1, -memory], generator.normal(0, 0.03, rows))
    path = harness.SCRATCH / "log.csv"
    np.savetxt(path, np.c_[times, u, y], fmt="%.10g", delimiter=",", header="time_s,u,y", comments="")
    return path, (times, u, y)


def identify(path: Path, own: bool, *options: str) -> harness.Run:
    model = ["--model", str(harness.write(PENDULUM, "pendulum")), "--fit", ",".join(SWING)] if own else []
    return harness.identify(path, "--input", "u", "--output", "y", *model, *options)


def coverage() -> None:
    rows = []
    for own, memory in itertools.product((False, True), (0.0, 0.8)):
        truth = SWING if own else LAG
        fits = [identify(simulated(own, 600, seed, memory, 0 if own else 0.3)[0], own).summary for seed in range(100)]
        held = [
            sum(fit["intervals"][name][0] <= value <= fit["intervals"][name][1] for fit in fits)
            for name, value in truth.items()
        ]
        rows.append(
            {"plant": "pendulum" if own else "lag and delay", "noise's correlation": memory, "held, by parameter": held}
        )
    harness.table("True values inside their 95 % intervals, of 100 logs", rows)


def scipy_fit(path: Path, own: bool, thorough: bool) -> Any:
    """From one good guess; or, as Upright does, from a second start too and again on 70 % for validation."""
    times, u, y = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)

    def fit(start: Any, rows: int) -> Any:
        def residuals(p: Any) -> Any:
            if own:
                return swing_response(*p, u[:rows]) - y[:rows]
            return p[3] + lag_response(*p[:3], times[:rows], u[:rows]) - y[:rows]

        return optimize.least_squares(residuals, start, method="lm").x

    best = fit([1.5, 8, 1, 0, 0] if own else [1, 8, 2, y[0]], len(y))
    if thorough:
        fit([3, 10, 0.4, 0, 0] if own else [3, 20, 5, y[0]], len(y))
        fit(best, int(0.7 * len(y)))
    return best[:3]


def speed() -> None:
    table = []
    for own, rows in itertools.product((False, True), (600, 20_000, 1_000_000)):
        path, _ = simulated(own, rows, 1)
        options = () if own else ("--form", "first-order")
        ours = min((identify(path, own, *options) for _ in range(2)), key=lambda run: run.cpu)
        once, peer = harness.timed(lambda: scipy_fit(path, own, False), repeats=1)  # noqa: B023
        alike, _ = harness.timed(lambda: scipy_fit(path, own, True), repeats=1, warm_up=False)  # noqa: B023
        assert np.allclose(list(ours.summary["parameters"].values()), peer, rtol=0.03), (ours.summary, peer)
        table.append(
            {
                "plant": "pendulum" if own else "lag and delay",
                "rows": rows,
                "Upright, s": ours.cpu,
                "every form, s": "-" if own else identify(path, own).cpu,
                "SciPy, the same job": alike,
                "against Upright": alike / ours.cpu,
                "SciPy, one fit": once,
            }
        )
    harness.table("Reading and fitting, in CPU seconds", table)


def measure_short_logs() -> None:
    """From Python, where neither side pays for starting a program."""
    table = []
    for own in (False, True):
        path, _ = simulated(own, 600, 1)
        options = {"model": harness.write(PENDULUM, "pendulum"), "fit": list(SWING)} if own else {"form": "first-order"}
        ours, _ = harness.timed(partial(upright.identify, path, input="u", output="y", **options), repeats=30)
        peer, _ = harness.timed(partial(scipy_fit, path, own, True), repeats=30)
        name = "pendulum" if own else "lag and delay"
        table.append({"plant": name, "Upright, ms": 1e3 * ours, "SciPy, ms": 1e3 * peer, "ratio": peer / ours})
    harness.table("600 rows from Python, in CPU time", table)


if __name__ == "__main__":
    coverage()
    speed()
    measure_short_logs()
