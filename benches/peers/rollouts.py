"""Closed-loop steps of the double pendulum, in f64: the same cases, the same work and equal costs."""

import ctypes
import json
import math
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import harness

harness.pin_to_one_core()

import jax
import jax.numpy as jnp
import numba
import numpy as np
import pendulum
from pendulum import LIMIT, STATES, STEPS

CASES, PEER_CASES, LANES = 32768, 2048, 64
WIDE = pendulum.NETWORK.replace("controllers.network", "controllers.wide") + "hidden = [64, 64]\n"
inlined = numba.njit(fastmath=True, error_model="numpy", inline="always")
compiled = numba.njit(fastmath=True, error_model="numpy")


@inlined
def library_sin_cos(x: float) -> tuple[float, float]:
    return math.sin(x), math.cos(x)


@inlined
def series_sin_cos(x: float) -> tuple[float, float]:
    """Enough for these cases, whose angles stay below 0.5, and it lets the compiler vectorise."""
    z = x * x
    sine = x + x * z * (
        -1 / 6 + z * (1 / 120 + z * (-1 / 5040 + z * (1 / 362880 + z * (-1 / 39916800 + z / 6227020800))))
    )
    return sine, 1 + z * (-1 / 2 + z * (1 / 24 + z * (-1 / 720 + z * (1 / 40320 + z * (-1 / 3628800 + z / 479001600)))))


@inlined
def series_elu(x: float) -> float:
    """e^x as a series in x/256, squared eight times."""
    r = max(min(x, 0.0), -30.0) / 256
    p = r + r * r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r / 5040)))))
    for _ in range(8):
        p = p * (p + 2)
    return max(x, 0.0) + p


plain_period = pendulum.equations(library_sin_cos, inlined)[1]
tuned_period = pendulum.equations(series_sin_cos, inlined)[1]
jax_period = pendulum.equations(lambda x: (jnp.sin(x), jnp.cos(x)), lambda function: function)[1]


@compiled
def numba_plain(starts: Any, layers: Any) -> Any:
    costs, x, y = np.zeros(starts.shape[1]), np.zeros(64), np.zeros(64)
    for case in range(starts.shape[1]):
        s = (starts[0, case], starts[1, case], starts[2, case], starts[3, case], starts[4, case], starts[5, case])
        for _ in range(STEPS):
            w = layers[0]
            if len(layers) == 1:
                u = w[0, 0] * s[0] + w[0, 1] * s[1] + w[0, 2] * s[2] + w[0, 3] * s[3] + w[0, 4] * s[4] + w[0, 5] * s[5]
            else:
                x[0], x[1], x[2], x[3], x[4], x[5] = s
                for index in range(len(layers)):
                    w = layers[index]
                    for unit in range(w.shape[0]):
                        total = w[unit, -1]
                        for j in range(w.shape[1] - 1):
                            total += w[unit, j] * x[j]
                        y[unit] = total if total > 0 or index == len(layers) - 1 else math.exp(total) - 1
                    x, y = y, x
                u = x[0]
            s, cost, failed = plain_period(s, min(max(u, -LIMIT), LIMIT), starts[6, case])
            costs[case] += cost
            if failed:
                break
    return costs


@compiled
def numba_tuned(starts: Any, layers: Any) -> Any:
    costs, values = np.zeros(starts.shape[1]), np.zeros((len(layers) + 1, 9, LANES))
    for first in range(0, starts.shape[1], LANES):
        s, m2, total = (
            starts[:6, first : first + LANES].copy(),
            starts[6, first : first + LANES].copy(),
            np.zeros(LANES),
        )
        x, a, b, v, p, q = s[0], s[1], s[2], s[3], s[4], s[5]
        for _ in range(STEPS):
            for index in range(len(layers)):
                w = layers[index]
                for unit in range(w.shape[0]):
                    y = values[index + 1, unit]
                    y[:] = w[unit, -1]
                    for j in range(w.shape[1] - 1):
                        weight, source = w[unit, j], (s[j] if index == 0 else values[index, j])
                        for i in range(LANES):
                            y[i] += weight * source[i]
                    if index < len(layers) - 1:
                        for i in range(LANES):
                            y[i] = series_elu(y[i])
            u = values[len(layers), 0]
            for i in range(LANES):
                n, cost, failed = tuned_period(
                    (x[i], a[i], b[i], v[i], p[i], q[i]), min(max(u[i], -LIMIT), LIMIT), m2[i]
                )
                x[i], a[i], b[i], v[i], p[i], q[i] = n
                total[i] += cost + 1e9 * failed
        costs[first : first + LANES] = total
    return costs


@jax.jit
def jax_scan(starts: Any, layers: Any) -> Any:
    def step(carry: Any, _: None) -> Any:
        s, total, failed = carry
        if len(layers) == 1:
            u = sum(layers[0][0, j] * s[j] for j in range(6))
        else:
            x = jnp.stack(s, axis=1)
            for w in layers[:-1]:
                x = jax.nn.elu(x @ w[:, :-1].T + w[:, -1])
            u = x @ layers[-1][0, :-1] + layers[-1][0, -1]
        s, cost, fails = jax_period(s, jnp.clip(u, -LIMIT, LIMIT), starts[6])
        return (s, total + cost, failed | fails), None

    zeros = jnp.zeros(starts.shape[1])
    _, total, failed = jax.lax.scan(step, (tuple(starts[:6]), zeros, zeros > 0), length=STEPS)[0]
    return jnp.where(failed, -1, total)


def build_c() -> Any:
    library, source = harness.SCRATCH / "pendulum.so", Path(__file__).with_name("pendulum.c")
    subprocess.run(
        ["cc", "-O3", "-march=native", "-ffast-math", "-fPIC", "-c", source, "-o", f"{library}.o"], check=True
    )
    subprocess.run(["cc", "-shared", f"{library}.o", "-o", library, "-lm"], check=True)
    rollout = ctypes.CDLL(str(library)).rollout

    def call(starts: Any, layers: Any) -> Any:
        costs, weights = np.zeros(starts.shape[1]), np.concatenate([layer.ravel() for layer in layers])
        rollout(starts.shape[1], STEPS, starts.ctypes, weights.ctypes, int(len(layers) > 1), costs.ctypes)
        return costs

    return call


def read_layers(file: Path) -> tuple[Any, ...]:
    """Each layer's weights, with its bias as a last column."""
    controller = json.loads(file.read_text())
    if controller["kind"] == "lqr":
        return (np.append(-np.array(controller["details"]["gain"]), [[0.0]], axis=1),)
    stored = controller["law"]["step"]["layers"]
    layers = [
        np.column_stack([np.reshape(layer["weights"], (len(layer["bias"]), -1)), layer["bias"]]) for layer in stored
    ]
    at_zero = np.zeros(6)
    for w in layers[:-1]:
        at_zero = np.asarray(jax.nn.elu(w @ np.append(at_zero, 1)))
    layers[-1][:, -1] -= layers[-1] @ np.append(at_zero, 1)
    return tuple(layers)


def main() -> None:
    trained = harness.run(pendulum.study(1, pendulum.LQR + pendulum.NETWORK + WIDE), "trained").folder
    peers = {
        "numba, plain loops": numba_plain,
        "jax, jit and scan": lambda starts, layers: np.asarray(jax_scan(starts, layers)),
        "C, vectorised by hand": build_c(),
        "numba, tuned by hand": numba_tuned,
    }
    rows: dict[str, dict[str, object]] = {name: {"": name} for name in ["Upright", *peers]}
    for kind, share in (("lqr", 1), ("network", 1), ("wide", 8)):
        cases, peer_cases = CASES // share, PEER_CASES // share
        file = trained / "controllers" / f"{kind}.json"
        controller = f"[controllers.saved]\nkind = 'saved'\nfile = '{file}'"
        ours = harness.run(pendulum.study(cases, controller, loop="substeps = 1"), repeats=3)
        assert ours.summary["results"]["nominal"]["saved"]["failed"] == 0
        starts = np.array([ours.column(name)[:peer_cases] for name in (*STATES, "m2")])
        our_time = 1e9 * ours.cpu / (cases * STEPS)
        rows["Upright"] |= {f"{kind}, ns a step": our_time, f"{kind}, against Upright": 1.0}
        for name, peer in peers.items():
            if kind == "wide" and "by hand" in name:
                rows[name] |= {f"{kind}, ns a step": "", f"{kind}, against Upright": ""}
                continue
            seconds, costs = harness.timed(partial(peer, starts, read_layers(file)))
            np.testing.assert_allclose(costs, ours.column("cost")[:peer_cases], rtol=1e-8, err_msg=name)
            its_time = 1e9 * seconds / (peer_cases * STEPS)
            rows[name] |= {f"{kind}, ns a step": its_time, f"{kind}, against Upright": its_time / our_time}
    harness.table("Closed-loop steps", list(rows.values()))


if __name__ == "__main__":
    main()
