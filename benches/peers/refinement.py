"""Refinement: its speed beside jax, and what it recovers over three seeds, on three plants and under surprises."""

import re
from typing import Any

import harness

harness.pin_to_one_core()

import jax
import jax.numpy as jnp
import numpy as np
import pendulum

BATCH, JAX_UPDATES = 64, 40
REFINED = '[controllers.refined]\nkind = "network"\nteacher = "lqr"\nrefine = true\n'
BOX = (0.2, 0.2, 0.2, 0.2, 0.5, 0.5)
SURPRISES = """
[scenarios.fresh]
sampling = "random"
unseen = true
[scenarios.late]
input_delay = 0.01
duration = 5
unseen = true
"""
RANGES = "parameters = { m2 = [0.11, 0.15], l2 = [0.23, 0.27], m3 = [0.2, 0.27] }"
WIDER_RANGES = (
    "[scenarios.wider]\nparameters = { m2 = [0.09, 0.17], l2 = [0.21, 0.29], m3 = [0.17, 0.3] }\nunseen = true\n"
)


def with_lqr(name: str, **boxes: float) -> str:
    """A built-in study as far as its LQR, with other starts if some are given."""
    text = harness.builtin(name).split("[controllers.network]")[0]
    start = ", ".join(f"{state} = [{-size}, {size}]" for state, size in boxes.items())
    return re.sub("start = .*", f"start = {{ {start} }}", text, count=1) if boxes else text


def span(values: list[float], digits: int = 1) -> str:
    return f"{min(values):.{digits}f} to {max(values):.{digits}f}"


def recoveries() -> None:
    double = with_lqr("double-pendulum")
    near = "[scenarios.near]" + harness.builtin("double-pendulum").split("[scenarios.near]")[1]
    short_arm = with_lqr("rotary-pendulum", arm=0.3, tilt=0.3, arm_rate=2, tilt_rate=2)
    jobs = {
        "double pendulum": double + REFINED + SURPRISES + near,
        "u within 20": double.replace("-30, 30", "-20, 20") + REFINED + near,
        "8,000 updates": double + REFINED + "updates = 8000\n" + SURPRISES + near,
        "on ranges": double.replace("# parameters", RANGES + " #") + REFINED + WIDER_RANGES,
        "rotary, short arm travel": short_arm.replace("abs(arm) > 90*deg", "abs(arm) > 0.5") + REFINED,
        "rotary": with_lqr("rotary-pendulum", arm=0.8, tilt=0.75, arm_rate=4, tilt_rate=4) + REFINED,
        "quadrotor": with_lqr("quadrotor", x=1.8, z=1.8, roll=1.4, vx=5, vz=5, omega=10) + REFINED,
    }
    rows = []
    for job, text in jobs.items():
        runs = [harness.run(text.replace("seed = 1", f"seed = {seed}")) for seed in (1, 2, 3)]
        for scenario in runs[0].summary["results"]:
            pairs = [[run.summary["results"][scenario][name] for name in ("lqr", "refined")] for run in runs]
            rows.append(
                {
                    "job": f"{job}, {scenario}",
                    "LQR, %": span([100 * lqr["success_rate"] for lqr, _ in pairs]),
                    "refined, %": span([100 * own["success_rate"] for _, own in pairs]),
                    "not failed, %": span([100 - 100 * own["failed"] / own["cases"] for _, own in pairs]),
                    "survivors' cost ratio": span(
                        [own["survivor_cost"] / lqr["survivor_cost"] for lqr, own in pairs], 3
                    ),
                    "CPU s": span([run.cpu for run in runs]),
                }
            )
    harness.table("Recovered starts, over three seeds", rows)


def baselines() -> None:
    """They have converged if three times the budget brings nothing."""
    text = harness.builtin("double-pendulum").replace("refine = true", "")
    rows = []
    for name, study in (("as built in", text), ("tripled", text.replace("= 1e", "= 3e"))):
        results = harness.run(study).summary["results"]["nominal"]
        rows.append({"budget": name, **{own: 100 * results[own]["success_rate"] for own in ("retuned", "switch")}})
    harness.table("The baselines, in % recovered", rows)


def jax_seconds_a_step(horizon: int) -> float:
    """Only the gradient, of the same loop in f32: no optimiser, penalty or validation."""
    _, period = pendulum.equations(lambda angle: (jnp.sin(angle), jnp.cos(angle)), lambda function: function)

    def loss(layers: Any, starts: Any) -> Any:
        def step(carry: Any, _: None) -> Any:
            state, total, peak = carry
            values = jnp.stack(state, axis=1)
            for weights, bias in layers[:-1]:
                values = jax.nn.elu(values @ weights + bias)
            command = jnp.clip((values @ layers[-1][0])[:, 0], -pendulum.LIMIT, pendulum.LIMIT)
            moved, cost, _ = period(state, command, pendulum.M2)
            state = tuple(jnp.where(peak < 0.8, new, old) for new, old in zip(moved, state, strict=True))
            return (state, total + cost, jnp.maximum(peak, jnp.abs(state[0]))), None

        zeros = jnp.zeros(BATCH, jnp.float32)
        _, total, peak = jax.lax.scan(step, (tuple(starts), zeros, zeros), length=horizon)[0]
        return jnp.mean(jnp.log1p(0.001 * total + 0.2 * jax.nn.softplus((peak - 0.385) / 0.01)))

    generator = np.random.default_rng(1)
    sizes = [(6, 9), (9, 9), (9, 9), (9, 1)]
    layers = [[np.float32(generator.uniform(-1, 1, shape) / n**0.5) for shape in ((n, m), m)] for n, m in sizes]
    starts = np.float32(generator.uniform(-1, 1, (6, BATCH)) * np.array(BOX)[:, None])
    gradient = jax.jit(jax.grad(loss))
    assert gradient(layers, starts)[0][0].dtype == np.float32
    seconds, _ = harness.timed(lambda: [jax.block_until_ready(gradient(layers, starts)) for _ in range(JAX_UPDATES)])
    return seconds / (JAX_UPDATES * BATCH * horizon)


def speed() -> None:
    ours = harness.run(with_lqr("double-pendulum") + REFINED)
    details = ours.summary["controllers"]["refined"]
    own, peer = ours.cpu / details["refinement_steps"], jax_seconds_a_step(round(details["horizon"] / pendulum.PERIOD))
    rows = [
        {"": name, "million differentiated steps a second": 1e-6 / seconds, "against Upright": seconds / own}
        for name, seconds in (("Upright, the whole command", own), ("jax: jit, scan, grad", peer))
    ]
    harness.table("Gradients through the loop", rows)


if __name__ == "__main__":
    speed()
    recoveries()
    baselines()
