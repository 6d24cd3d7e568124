"""Emotion learning on the cart-pole: many seeds, real Gymnasium, and speed beside gymnax and numba."""

import math
import re
from statistics import median
from typing import Any

import harness
import gymnasium
import gymnax
import jax
import jax.numpy as jnp
import numba
import numpy as np

TEXT = harness.builtin("cart-pole")
HEAD = TEXT.split("[scenarios")[0]
BOXES = re.findall("^boxes.*", TEXT, re.MULTILINE)[0]
PLAIN = "mirror = false\nvalidation = 0\nwiden = false\nhorizon = 100_000\n"
FORMS = {
    "emotion alone": "evolution = false",
    "real values inherited (the default)": "",
    "four bits inherited (the paper)": "variant = 'paper'",
    "evolution alone": "learning = false",
    "no write-back": "inherit = false",
    "emotion alone, no failure signal": "evolution = false\nfailure = false",
}


def study(settings: str, seed: int = 1, cases: int = 1) -> str:
    head = HEAD.replace("seed = 1", f"seed = {seed}").replace("cases = 1000", f"cases = {cases}")
    return f"{head}[controllers.c]\nkind = 'emotion'\n{BOXES}\n{settings}"


def forms() -> None:
    rows = []
    for name, settings in FORMS.items():
        runs = [harness.run(study(PLAIN + settings, seed)).summary["controllers"]["c"] for seed in range(1, 101)]
        steps = median(run["steps"] if run["solved"] else math.inf for run in runs)
        rows.append(
            {"form": name, "solved of 100": sum(run["solved"] for run in runs), "median steps": f"{steps:,.0f}"}
        )
    harness.table("One episode of 100,000 steps, without mirror or validation", rows)


def frozen(about: dict[str, Any]) -> tuple[list[Any], Any]:
    return [np.array(edges) for edges in about["boxes"].values()], np.argmax(about["table"], axis=1)


def box(state: Any, edges: Any) -> Any:
    number = 0
    for value, own in zip(state, edges, strict=True):
        number = number * (len(own) + 1) + sum(value >= float(edge) for edge in own)
    return number


def in_gymnasium() -> harness.Run:
    environment, means, runs = gymnasium.make("CartPole-v1"), [], []
    for seed in range(1, 31):
        runs.append(harness.run(study("", seed)))
        (edges, actions), total = frozen(runs[-1].summary["controllers"]["c"]), 0
        for episode in range(100):
            state, over = environment.reset(seed=100 * seed + episode)[0], False
            while not over:
                state, _, fell, timed_out, _ = environment.step(actions[box(state.tolist(), edges)])
                total, over = total + 1, fell or timed_out
        means.append(total / 100)
    abouts = [run.summary["controllers"]["c"] for run in runs]
    figures = {
        "validated": sum(about["validated"] for about in abouts),
        "median steps, with validation": f"{median(about['steps'] for about in abouts):,.0f}",
        "median CPU s of the whole command": median(run.cpu for run in runs),
        "longest": max(run.cpu for run in runs),
        "lowest mean return in Gymnasium": min(means),
        "seeds with every episode perfect": means.count(500),
    }
    harness.table(
        "The default, 30 seeds of 100 episodes", [{"": name, "value": value} for name, value in figures.items()]
    )
    return runs[-1]


def gymnax_time(about: dict[str, Any], starts: Any, dtype: Any, steps: int = 500) -> tuple[float, Any]:
    (edges, actions), (environment, parameters) = frozen(about), gymnax.make("CartPole-v1")
    key = jax.random.key(0)
    first = environment.reset_env(key, parameters)[1]

    def episode(start: Any) -> Any:
        def step(carry: Any, _: None) -> Any:
            state, cost = carry
            cost += (state.x / 2.4) ** 2 + (state.theta / math.radians(12)) ** 2
            action = jnp.asarray(actions, jnp.int32)[box((state.x, state.x_dot, state.theta, state.theta_dot), edges)]
            return (environment.step_env(key, state, action, parameters)[1], cost), None

        state = first.replace(x=start[0], x_dot=start[1], theta=start[2], theta_dot=start[3])
        return 0.02 * jax.lax.scan(step, (state, jnp.zeros((), dtype)), length=steps)[0][1]

    batch = jax.jit(jax.vmap(episode))
    seconds, costs = harness.timed(lambda: np.asarray(batch(starts.astype(dtype))))
    return 1e9 * seconds / (steps * len(starts)), costs


def rollouts(trained: harness.Run) -> None:
    cases, about = 100_000, trained.summary["controllers"]["c"]
    saved = f"[controllers.c]\nkind = 'saved'\nfile = '{trained.folder}/controllers/c.json'"
    ours = harness.run(HEAD.replace("cases = 1000", f"cases = {cases}") + saved, "frozen", repeats=3)
    starts = np.array([ours.column(name)[:8192] for name in ("x", "v", "theta", "omega")]).T
    times = {"Upright": 1e9 * ours.cpu / (sum(ours.column("end_time")) / 0.02)}
    times["gymnax, f64"] = gymnax_time(about, starts, np.float64)[0]
    # A table does not damp a difference inside a box, so rounding parts the cases after some seconds. Compare two.
    short = harness.run(HEAD.replace("duration = 10", "duration = 2") + saved, "short")
    np.testing.assert_allclose(gymnax_time(about, starts[:1000], np.float64, 100)[1], short.column("cost"), rtol=1e-6)
    with jax.enable_x64(False):
        times["gymnax, f32"] = gymnax_time(about, starts, np.float32)[0]
    harness.table(
        "A frozen table",
        [{"": name, "ns a step": t, "against Upright": t / times["Upright"]} for name, t in times.items()],
    )


@numba.njit(fastmath=True, error_model="numpy")
def learn(steps: int) -> int:
    table, episodes, done = np.zeros((324, 2)), 0, 0
    while done < steps:
        x, v, theta, omega = np.random.uniform(-0.05, 0.05, 4)
        last, action, episodes = -1, 0, episodes + 1
        for _ in range(min(5000, steps - done)):
            a, w = math.radians(4), math.pi / 6
            now = (int(x >= -0.8) + int(x >= 0.8)) * 3 + int(v >= -0.5) + int(v >= 0.5)
            now = (
                now * 6
                + int(theta >= -2 * a)
                + int(theta >= -a)
                + int(theta >= 0)
                + int(theta >= a)
                + int(theta >= 2 * a)
            )
            now = (
                now * 6
                + int(omega >= -2 * w)
                + int(omega >= -w)
                + int(omega >= 0)
                + int(omega >= w)
                + int(omega >= 2 * w)
            )
            if last >= 0:
                table[last, action] += 0.5 * (max(table[now, 0], table[now, 1]) - table[last, action])
            last, action = (
                now,
                np.random.randint(2) if table[now, 0] == table[now, 1] else int(table[now, 1] > table[now, 0]),
            )
            sin, cos = math.sin(theta), math.cos(theta)
            push = (20 * action - 10 + 0.05 * omega**2 * sin) / 1.1
            alpha = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
            x, v, theta, omega = (
                x + 0.02 * v,
                v + 0.02 * (push - 0.05 * alpha * cos / 1.1),
                theta + 0.02 * omega,
                omega + 0.02 * alpha,
            )
            done += 1
            if abs(x) > 2.4 or abs(theta) > math.radians(12):
                table[last, action] += 0.5 * (-1 - table[last, action])
                break
    return episodes


def learning() -> None:
    times = {"numba, one loop": 1e9 * harness.timed(lambda: learn(10_000_000))[0] / 10_000_000}
    for population in (1, 4, 64, 256):
        # No episode of this length is won, so every step is one of learning.
        settings = f"population = {population}\nmirror = false\nhorizon = 1e8\nbudget = 1e7\nlife = 30\n"
        run = harness.run(study(settings).replace("abs(x) > 2.4", "t > 100 or abs(x) > 2.4"), repeats=2)
        times[f"Upright, population of {population}"] = 1e9 * run.cpu / run.summary["controllers"]["c"]["simulated"]
    harness.table(
        "Learning",
        [{"": name, "ns a step": t, "numba over it": times["numba, one loop"] / t} for name, t in times.items()],
    )


if __name__ == "__main__":
    harness.pin_to_one_core()
    rollouts(in_gymnasium())
    learning()
    forms()
