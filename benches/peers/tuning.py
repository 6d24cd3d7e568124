"""The tuner against pycma: evaluations on test functions, and CPU time with a numba simulation at one budget."""

import json
import math
import re
import subprocess
from statistics import median
from typing import Any

import harness

harness.pin_to_one_core()

import cma
import control
import numba
import numpy as np
import pendulum
from rollouts import numba_plain

EVALUATIONS, PERIOD, LAG, STEPS = 3000, 0.1, 5, 2000
PID_STUDY = """
plant.transfer = "2*exp(-0.5*s) / ((s + 1)*(10*s + 1))"
loop = {{ period = 0.1, limits.u = [-3, 3], noise.y = {noise} }}
task = {{ duration = 200, reference.y = 1, disturbance.u = "-0.5*step(t - 100)" }}
tuning = {{ cases = {cases}, budget = {budget}, max_noise = 1 }}
controllers.pid = {{ kind = "pid" }}
"""


def evaluations() -> None:
    command = ["cargo", "bench", "--quiet", "--bench", "cmaes"]
    ours = json.loads(subprocess.run(command, cwd=harness.ROOT, capture_output=True, check=True).stdout)
    rows = []
    for name, function, start in (("rosenbrock", cma.ff.rosen, 0.0), ("ellipsoid", cma.ff.elli, 1.0)):
        options = {"ftarget": 1e-8, "maxfevals": 30_000, "verbose": -9}
        results = [
            cma.CMAEvolutionStrategy([start] * 10, 0.5, options | {"seed": seed}).optimize(function).result
            for seed in range(1, 32)
        ]
        theirs = median(result.evaluations if result.fbest < 1e-8 else math.inf for result in results)
        mine = median(count or math.inf for count in ours[name])
        rows.append({"function": name, "Upright": mine, "pycma": theirs, "ratio": mine / theirs})
    harness.table("Evaluations to 1e-8 in ten dimensions, medians of 31 seeds", rows)


@numba.njit(fastmath=True)
def pid_cost(gains: Any, a: Any, b: Any, c: Any, noise: Any, plant: Any, z: Any) -> float:
    """The mean cost, or a penalty that is ordered by Ms, as Upright's screen does it."""
    kp, ki, kd = gains
    lag = kd / kp / 10
    law = kp + ki * PERIOD / (z - 1) + kd * (z - 1) / ((lag + PERIOD) * z - lag)
    peak = 1 / np.abs(1 + law * plant).min()
    if peak > 1.6:
        return float(1e3 * peak)
    total, waiting = 0.0, np.zeros(LAG)
    for case in range(len(noise)):
        x0 = x1 = integral = smoothed = 0.0
        waiting[:] = 0
        slot = 0
        for step in range(STEPS):
            y = c[0] * x0 + c[1] * x1
            measured = y + noise[case, step]
            rate = (-measured - smoothed) / (lag + PERIOD)
            smoothed += PERIOD * rate
            wanted = kp * (1 - measured) + integral + kd * rate
            u = min(max(wanted, -3.0), 3.0)
            if (wanted - u) * (1 - measured) <= 0:
                integral += ki * PERIOD * (1 - measured)
            acting, waiting[slot] = waiting[slot], u - 0.5 * (step >= STEPS // 2)
            slot = slot + 1 if slot + 1 < LAG else 0
            x0, x1 = a[0, 0] * x0 + a[0, 1] * x1 + b[0] * acting, a[1, 0] * x0 + a[1, 1] * x1 + b[1] * acting
            total += (1 - y) ** 2 * PERIOD
    return total / len(noise)


def search(cost: Any, start: list[float], population: int, budget: int) -> float:
    """Spends `budget` simulations, with restarts. Screened-out candidates are free, as in Upright."""
    best, spent, seed = math.inf, 0, 0
    while spent < budget:
        seed += 1
        strategy = cma.CMAEvolutionStrategy(
            start, 0.7, {"popsize": population, "seed": seed, "verbose": -9, "tolx": 1e-3}
        )
        while spent < budget and not strategy.stop():
            candidates = strategy.ask()
            costs = [cost(candidate) for candidate in candidates]
            strategy.tell(candidates, costs)
            best, spent = min(best, *costs), spent + sum(value < 1e3 for value in costs)
    return best


def tune(study: str) -> harness.Run:
    """The run's CPU time, less that of the same run with the finished controller given."""
    tuned = harness.run(study, repeats=5)
    (name,) = tuned.summary["controllers"]
    saved = f"'saved'\ncontrollers.{name}.file = '{tuned.folder}/controllers/{name}.json'"
    given = re.sub(r"(controllers\.\w+) = .*", lambda found: f"{found[1]}.kind = {saved}", study)
    tuned.cpu -= harness.run(given, "given", repeats=5).cpu
    return tuned


def row(name: str, ours: harness.Run, cost: Any, start: list[float], population: int) -> dict[str, object]:
    (tuned,) = ours.summary["controllers"].values()
    (result,) = ours.summary["results"]["nominal"].values()
    cost(np.array(start))
    seconds, best = harness.timed(
        lambda: search(cost, start, population, tuned["tuning"]["evaluations"]), warm_up=False
    )
    assert result["survivor_cost"] < 1.1 * best, (result, best)
    figures = {"Upright, CPU s": ours.cpu, "pycma and numba, CPU s": seconds, "ratio": seconds / ours.cpu}
    return {"job": name, **figures, "Upright's cost": result["survivor_cost"], "pycma's": best}


def pid(cases: int, noise: float, population: int) -> dict[str, object]:
    study = PID_STUDY.format(noise=noise, cases=cases, budget=EVALUATIONS * cases * STEPS)
    plant = control.ss(control.tf([2], [10, 11, 1])).sample(PERIOD)
    z = np.exp(1j * PERIOD * np.geomspace(1e-3, np.pi / PERIOD, 300))
    draws = noise * np.random.default_rng(1).normal(size=(cases, STEPS))
    arguments = plant.A, plant.B[:, 0].copy(), plant.C[0].copy(), draws, plant(z) * z**-LAG, z
    name = f"PID, {cases} noisy cases" if noise else "PID, one case"
    return row(name, tune(study), lambda x: pid_cost(np.exp(x) * [1.5, 0.15, 0.5], *arguments), [0.0] * 3, population)


def pendulum_gain() -> dict[str, object]:
    """Every run starts from the same state, and the cases differ in their masses."""
    head = "controllers.gain = { kind = 'gain', max_sensitivity = false }"
    tuning = f"[tuning]\ncases = 16\nbudget = {1000 * 16 * pendulum.STEPS}"
    ours = tune(
        head + re.sub("start = .*", "start = { theta1 = 0.05 }", pendulum.study(16, tuning, loop="substeps = 1"))
    )
    starts = np.array([[0.0] * 16, [0.05] * 16, *[[0.0] * 16] * 4, ours.column("m2")])
    centre = -np.array([[*ours.summary["controllers"]["gain"]["gain"][0], 0]])

    def cost(x: Any) -> float:
        # Close to Upright's answer, so that the peer is not slowed, or flattered, by cases that fall early.
        return min(999.0, float(numba_plain(starts, (centre * np.append(np.exp(0.05 * np.asarray(x)), 0),)).mean()))

    return row("double pendulum's gain, 16 cases", ours, cost, [0.0] * 6, 32)


if __name__ == "__main__":
    harness.table("Tuning at one budget", [pid(1, 0, 96), pid(16, 0.002, 32), pendulum_gain()])
    evaluations()
