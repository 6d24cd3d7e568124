"""Seeded logs that mislead a fit: single steps with drift, two time scales or an inverse response, and closed loops."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
import numpy as np
from numpy.typing import NDArray
from scipy import signal

Array = NDArray[np.float64]


def save_log(times: Array, inputs: Array, outputs: Array) -> Path:
    path = harness.SCRATCH / "log.csv"
    np.savetxt(path, np.c_[times, inputs, outputs], fmt="%.7g", delimiter=",", header="time_s,u,y", comments="")
    return path


def fit_log(times: Array, inputs: Array, outputs: Array) -> dict[str, Any]:
    return harness.identify(save_log(times, inputs, outputs), "--input", "u", "--output", "y").summary


def draw_step_log(kind: str, seed: int) -> tuple[tuple[Array, Array, Array], float]:
    """One step of a plant of that `kind`, and the plant's response to a unit step at the end of the log."""
    generator = np.random.default_rng(seed)

    def draw(low: float, high: float) -> float:
        return float(np.exp(generator.uniform(np.log(low), np.log(high))))

    times = np.arange(int(draw(200, 1500)), dtype=float)
    length, gain, size = times[-1], generator.choice([-1, 1]) * draw(0.1, 20), generator.choice([-1, 1]) * draw(1, 50)
    start, lag = round(length * draw(0.015, 0.15)), length * draw(0.02, 0.2)
    elapsed = np.maximum(times - start - lag * draw(0.02, 0.4), 0)

    def rise(time_constant: float) -> Array:
        return -np.expm1(-elapsed / time_constant)

    drift = generator.uniform(-0.3, 0.3) * times / length if kind == "drift" else 0
    share, fast_lag, lead = generator.uniform(0.2, 0.7), lag * draw(0.1, 0.6), -lag * draw(0.2, 1.5)
    response = {
        "drift": rise(lag),
        "two time scales": (1 - share) * rise(lag / 2) + share * rise(length * draw(0.3, 3)),
        "inverse response": ((lag - lead) * rise(lag) - (fast_lag - lead) * rise(fast_lag)) / (lag - fast_lag),
    }[kind]
    noise = signal.lfilter([1], [1, -generator.choice([0, 0.6])], generator.normal(0, draw(0.001, 0.02), len(times)))
    return (times, 10 + size * (times >= start), 20 + gain * size * (response + drift + noise)), gain * response[-1]


def draw_loop_log(excitation: str, seed: int) -> tuple[tuple[Array, Array, Array], float]:
    """A lag with delay under a PI or PID law, with a random disturbance, and the plant's gain."""
    generator = np.random.default_rng(seed)
    count, delay, lag = 1500, int(generator.integers(0, 8)), generator.uniform(10, 80)
    gain = generator.choice([-1, 1]) * generator.uniform(0.5, 4)
    kp, pole = lag / gain / (generator.uniform(2, 5) * (delay + 3)), np.exp(-1 / lag)
    kd, sensor_noise = kp * generator.choice([0, 2]), generator.choice([0.001, 0.02])
    disturbance = signal.lfilter([1], np.poly([0.99, generator.choice([0, 0.9])]), generator.normal(size=count))
    disturbance *= 0.5 / disturbance.std()
    levels = np.repeat(np.append(0, generator.uniform(-3, 3, 4)), count // 5)
    set_point = levels if excitation == "set point" else np.zeros(count)
    added = np.repeat(generator.choice([-3, 3], count // 30), 30) / gain * (excitation == "added signal")
    inputs, outputs = np.zeros(count), np.zeros(count)
    state = integral = derivative = 0.0
    for row in range(count):
        outputs[row] = state + disturbance[row] + sensor_noise * generator.normal()
        error = set_point[row] - outputs[row]
        derivative = 0.5 * derivative + 0.5 * (outputs[row] - outputs[max(row - 1, 0)])
        integral += kp * error / lag
        inputs[row] = kp * error + integral - kd * derivative + added[row]
        state = pole * state + (1 - pole) * gain * (inputs[row - delay] if row >= delay else 0)
    return (np.arange(count, dtype=float), 50 + inputs, 20 + outputs), gain


def classify(summary: dict[str, Any], expected: float) -> str:
    if not summary["fits"]:
        return "shows the controller" if "controller" in summary["warnings"][-1] else "refused"
    ratio = next(iter(summary["parameters"].values())) / expected
    return "wrong sign" if ratio < 0 else "within 25 %" if abs(ratio - 1) <= 0.25 else "right sign"


def count_outcomes(title: str, draw_log: Callable[[str, int], Any], counts: dict[str, int]) -> None:
    rows = []
    for kind, count in counts.items():
        logs = (draw_log(kind, seed) for seed in range(count))
        outcomes = Counter(classify(fit_log(*log), expected) for log, expected in logs)
        names = ("within 25 %", "right sign", "wrong sign", "shows the controller", "refused")
        rows.append({"": kind} | {name: outcomes[name] for name in names})
    harness.table(title, rows)


if __name__ == "__main__":
    count_outcomes("Single steps", draw_step_log, {"drift": 168, "two time scales": 166, "inverse response": 166})
    count_outcomes("Closed loops", draw_loop_log, {"none": 100, "set point": 100, "added signal": 100})
