"""The tuned PID on the 133 plants of Åström and Hägglund's batch: with no option set, and against the AMIGO rule."""

from collections.abc import Iterator
from statistics import geometric_mean, median
from typing import Any

import control
import harness
import numpy as np

LAGS = [0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.3, 1.5, 2, 4, 6, 8, 10, 20, 50, 100, 200, 500, 1000]
DELAYS = [0.01, 0.02, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9, 1]


def batch() -> Iterator[tuple[str, float]]:
    """Each plant's rational part and its delay."""
    yield from ((f"1/(1 + {t}*s)", 1) for t in LAGS)
    yield from ((f"1/(1 + {t}*s)**2", 1) for t in [0.01, *LAGS[:-1]])
    yield from ((f"1/((s + 1)*(1 + {t}*s)**2)", 0) for t in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 2, 5, 10))
    yield from ((f"1/(s + 1)**{n}", 0) for n in range(3, 9))
    yield from ((f"1/((1 + s)*(1 + {a / 10}*s)*(1 + {a**2 / 100}*s)*(1 + {a**3 / 1000}*s))", 0) for a in range(1, 10))
    yield from ((f"1/(s*(1 + {1 - delay}*s))", delay) for delay in DELAYS)
    yield from ((f"{t}/((1 + {t}*s)*(1 + {1 - delay}*s))", delay) for t in (1, 2, 5, 10) for delay in DELAYS)
    yield from ((f"(1 - {a / 10}*s)/(s + 1)**3", 0) for a in range(1, 12))
    yield from ((f"1/((s + 1)*(({t / 10}*s)**2 + 1.4*{t / 10}*s + 1))", 0) for t in range(1, 11))


def amigo(rational: str, delay: float) -> tuple[float, float, float, float]:
    """Kp, Ti, Td and the apparent delay, from the step response's steepest tangent and its 63 % point."""
    plant: Any = eval(rational, {"s": control.tf("s")})
    if min(abs(plant.poles())) == 0:
        return 0.45, 8, 0.5, 1  # Every integrating plant of the batch has a slope of 1 and an apparent delay of 1.
    times = np.linspace(0, 3 * sum(1 / abs(plant.poles())), 40_001)
    gain = float(plant.dcgain())
    y, slope = (response(plant / gain, times).outputs for response in (control.step_response, control.impulse_response))
    steepest = np.argmax(slope)
    dead = float(delay + times[steepest] - y[steepest] / slope[steepest])
    lag = float(delay + times[np.argmax(y >= 0.63)] - dead)
    kp, ti = (0.2 + 0.45 * lag / dead) / gain, dead * (0.4 * dead + 0.8 * lag) / (dead + 0.1 * lag)
    return kp, ti, 0.5 * dead * lag / (0.3 * dead + lag), dead


def against_amigo(plant: str, kp: float, ti: float, td: float, dead: float) -> float:
    """The tuned IAE over AMIGO's, for a load step, at AMIGO's own Ms and with its derivative filter."""
    study = f"""{plant}
loop.period = {dead / 25}
task = {{ duration = {20 * max(ti, 2 * dead)}, disturbance.u = 1, cost = "abs(y)" }}
controllers.amigo = {{ kind = "pid", kp = {kp}, ki = {kp / ti}, kd = {kp * td}, filter = {td / 10} }}
"""
    bound = harness.run(study).summary["controllers"]["amigo"]["peak_sensitivity"]
    study += f'controllers.pid = {{ kind = "pid", filter = {td / 10}, max_sensitivity = {bound} }}'
    summary = harness.run(study, threads=2).summary
    assert summary["controllers"]["pid"]["peak_sensitivity"] <= bound, study
    tuned, rule = (summary["results"]["nominal"][name]["survivor_cost"] for name in ("pid", "amigo"))
    return float(tuned / rule)


def main() -> None:
    plain, ratios = [], []
    for rational, delay in batch():
        plant = f'plant.transfer = "exp(-{delay}*s) * {rational}"'
        plain.append(harness.run(f'{plant}\ncontrollers.pid.kind = "pid"', threads=2))
        ratios.append(against_amigo(plant, *amigo(rational, delay)))
        if ratios[-1] > 1 or not plain[-1].summary["results"]["nominal"]["pid"]["succeeded"]:
            print(plant, "IAE ratio", ratios[-1], plain[-1].summary["verdict"])
    pids = [run.summary["controllers"]["pid"] for run in plain]
    figures = {
        "plants": len(pids),
        "stable, with no option set": sum(pid["stable"] for pid in pids),
        "meet their task": sum(run.summary["results"]["nominal"]["pid"]["succeeded"] for run in plain),
        "largest Ms": max(pid["peak_sensitivity"] for pid in pids),
        "median wall s": median(run.wall for run in plain),
        "longest wall s": max(run.wall for run in plain),
        "IAE no worse than AMIGO's": sum(ratio <= 1 for ratio in ratios),
        "IAE over AMIGO's, geometric mean": geometric_mean(ratios),
        "IAE over AMIGO's, worst": max(ratios),
    }
    harness.table("The Åström-Hägglund batch", [{"": name, "value": value} for name, value in figures.items()])


if __name__ == "__main__":
    main()
