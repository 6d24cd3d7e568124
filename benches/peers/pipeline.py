"""The paper's pipeline: an LQR, 200 runs of it, its network trained on jittered samples, and 20 test runs."""

import math
from typing import Any

import harness

harness.pin_to_one_core()

import control
import numpy as np
import pendulum
import torch
from pendulum import LIMIT, M2, PERIOD

RUNS, TESTS, STEPS = 200, 20, 1000
# The starts that the networks of the built-in paper study learn from.
BOX = (0.1, 0.05, 0.05, 0.1, 0.2, 0.2)
rates, period = pendulum.equations(lambda x: (math.sin(x), math.cos(x)), lambda function: function)


def simulate(law: Any, start: Any) -> Any:
    loop = control.nlsys(
        lambda t, s, _, p: period(s, min(max(law(s), -LIMIT), LIMIT), M2)[0], states=6, inputs=0, dt=PERIOD
    )
    return control.input_output_response(loop, np.arange(STEPS) * PERIOD, initial_state=start).states.T


def peer() -> tuple[Any, int]:
    generator = np.random.default_rng(1)
    torch.manual_seed(1)
    plant = control.nlsys(lambda t, s, u, p: rates(s, u[0], M2), states=6, inputs=1).linearize(np.zeros(6), [0.0])
    gain = control.dlqr(plant.sample(PERIOD), np.diag(pendulum.Q), 1)[0][0]
    runs = np.array([simulate(lambda s: -gain @ s, start) for start in generator.uniform(-1, 1, (RUNS, 6)) * BOX])
    states = runs.reshape(-1, 6) + 0.2 * np.median(abs(runs).max(axis=1), axis=0) * generator.normal(
        size=(RUNS * STEPS, 6)
    )
    x, y = torch.tensor(states, dtype=torch.float32), torch.tensor(-states @ gain, dtype=torch.float32)

    nn = torch.nn
    hidden = [module for inputs in (6, 9, 9) for module in (nn.Linear(inputs, 9), nn.BatchNorm1d(9), nn.ELU())]
    first = nn.BatchNorm1d(6)
    first.bias.requires_grad_(False)
    network = nn.Sequential(first, *hidden, nn.Linear(9, 1, bias=False))
    optimiser = torch.optim.Adam(network.parameters(), 1e-2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 6000)
    for _ in range(6000):
        batch = torch.randint(len(x), (256,))
        error = network(x[batch])[:, 0] - y[batch]
        optimiser.zero_grad()
        (error.square().mean() + (error / y[batch]).abs().mean()).backward()
        optimiser.step()
        schedule.step()

    network.eval()
    with torch.no_grad():
        starts = generator.uniform(-1, 1, (TESTS, 6)) * BOX
        tests = [
            simulate(lambda s: float(network(torch.tensor(s[None], dtype=torch.float32))), start) for start in starts
        ]
    return gain, sum(abs(test[:, 0]).max() < 0.4 for test in tests)


def main() -> None:
    controllers = f'{pendulum.LQR}{pendulum.NETWORK}variant = "paper"\njitter = 0.2'
    ours = harness.run(pendulum.study(TESTS, controllers, parameters="", steps=STEPS, box=BOX), repeats=3)
    seconds, (gain, held) = harness.timed(peer, repeats=1, warm_up=False)
    np.testing.assert_allclose(gain, ours.summary["controllers"]["lqr"]["gain"][0], rtol=1e-4)
    sides = [
        ("Upright, the whole command", ours.cpu, ours.summary["results"]["nominal"]["network"]["succeeded"]),
        ("python-control and PyTorch", seconds, held),
    ]
    rows = [
        {"": name, "CPU s": cpu, "against Upright": cpu / ours.cpu, "test runs held": count}
        for name, cpu, count in sides
    ]
    harness.table("The paper's pipeline", rows)


if __name__ == "__main__":
    main()
