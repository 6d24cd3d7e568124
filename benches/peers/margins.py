"""Step figures and margins on 200 random plants, against python-control."""

from collections import defaultdict
from typing import Any

import control
import harness
import numpy as np

PLANTS = 200


def random_plant(generator: np.random.Generator) -> Any:
    """Stable, of order one to six, with zeros on either side and a gain of either sign."""
    poles = list(-(10 ** generator.uniform(-0.7, 0.7, generator.integers(1, 3))))
    for _ in range(generator.integers(0, 3)):
        size, damping = 10 ** generator.uniform(-0.5, 0.7), generator.uniform(0.15, 0.9)
        poles += [size * complex(-damping, sign * (1 - damping**2) ** 0.5) for sign in (1, -1)]
    count = generator.integers(0, min(len(poles), 3))
    zeros = 10 ** generator.uniform(-0.3, 1, count) * generator.choice([-1, -1, 1], count)
    plant = control.tf(np.poly(zeros), np.poly(poles).real)
    return plant * generator.choice([-1, 1]) * generator.uniform(0.5, 3) / plant.dcgain()


def text(plant: Any) -> str:
    sides = (
        " + ".join(f"{float(c)!r}*s^{power}" for power, c in enumerate(side[0][0][::-1]))
        for side in (plant.num, plant.den)
    )
    return 'transfer = "({}) / ({})"'.format(*sides)


def step_figures(plant: Any) -> dict[str, tuple[float, float]]:
    ours = harness.analyze(text(plant))
    theirs = control.step_info(
        plant, np.linspace(0, 2.5 * ours["step"]["settling_time"] + 12 / min(-plant.poles().real), 60_001)
    )
    names = {"rise_time": "RiseTime", "settling_time": "SettlingTime", "final": "SteadyStateValue"}
    figures = {key: (ours["step"][key], theirs[name]) for key, name in names.items()}
    # As a share of the final value, since many are zero.
    figures |= {key: (100 + ours["step"][key], 100 + theirs[key.title()]) for key in ("overshoot", "undershoot")}
    gains = control.stability_margins(plant * np.sign(plant.dcgain()), returnall=True)[0]
    return figures | {"ultimate_gain": (abs(ours["ultimate_gain"] or np.inf), min(gains, default=np.inf))}


def loop_figures(plant: Any, generator: np.random.Generator) -> dict[str, tuple[float, float]]:
    period, lag = 0.05, int(generator.integers(0, 6))
    kp, ki, kd = (float(gain) for gain in generator.uniform([0.05, 0.02, 0], [0.8, 0.3, 0.2]) / plant.dcgain())
    loop = f"loop = {{ period = {period}, input_delay = {lag * period} }}"
    pid = f"controllers.pid = {{ kind = 'pid', kp = {kp}, ki = {ki}, kd = {kd}, filter = 0.1 }}"
    ours = harness.run(f"plant.{text(plant)}\n{loop}\n{pid}").summary["controllers"]["pid"]

    z = control.tf([1, 0], [1], period)
    law = kp + control.ss(ki * period / (z - 1)) + control.ss(kd * (z - 1) / ((0.1 + period) * z - 0.1))
    around = control.ss(plant).sample(period) * law * control.ss(z**-lag)
    radius = max(abs(control.feedback(around).poles()))
    figures = {
        "slowest pole": (float(np.hypot(*ours["poles"][0])), radius),
        "stable": (1 + ours["stable"], 1 + (radius < 1)),
    }
    if not ours["stable"]:
        return figures
    # Its polynomial method is ill-conditioned for sampled loops, so it is given their exact frequency response.
    omegas = np.geomspace(1e-4, 0.999999 * np.pi / period, 6000)
    response = around(np.exp(1j * omegas * period))
    gains, phases, distances, _, crossovers, _ = control.stability_margins(
        control.frd(response, omegas, smooth=True), returnall=True
    )
    at_nyquist = [-1 / response[-1].real] if response[-1].real < 0 else []
    return figures | {
        "gain_margin": (ours["gain_margin"], min(gain for gain in [*gains, *at_nyquist] if gain > 1)),
        "phase_margin": (ours["phase_margin"], min(abs(phases))),
        "delay_margin": (ours["delay_margin"], min(np.radians(phases % 360) / crossovers)),
        "peak_sensitivity": (ours["peak_sensitivity"], 1 / min([*distances, abs(1 + response[-1])])),
    }


def main() -> None:
    generator = np.random.default_rng(1)
    errors = defaultdict(list)
    for _ in range(PLANTS):
        plant = random_plant(generator)
        for name, (ours, theirs) in (step_figures(plant) | loop_figures(plant, generator)).items():
            errors[name].append(0.0 if ours == theirs else float(abs(ours / theirs - 1)))
            assert errors[name][-1] < 5e-3, (name, ours, theirs, text(plant))
    rows = [
        {"figure": name, "plants": len(values), "largest relative difference": max(values)}
        for name, values in errors.items()
    ]
    harness.table("Against python-control", rows)


if __name__ == "__main__":
    main()
