"""Adam on a 6-9-9-9-1 ELU network in f32, with batches of 256 and the default loss."""

from typing import Any

import harness

harness.pin_to_one_core()

import jax
import jax.numpy as jnp
import numpy as np
import pendulum

STEPS, BATCH, EXAMPLES = 60_000, 256, 65_536


def forward(layers: Any, x: Any) -> Any:
    for w, b in layers[:-1]:
        x = jax.nn.elu(x @ w + b)
    return (x @ layers[-1][0])[:, 0]


def loss(layers: Any, x: Any, y: Any) -> Any:
    outputs = forward(layers, x.at[0].set(0))
    errors = (outputs - outputs[0] - y)[1:]
    return jnp.mean(errors**2 + jnp.abs(errors) / (jnp.abs(y[1:]) + 0.1))


@jax.jit
def train(layers: Any, x: Any, y: Any, starts: Any) -> Any:
    def step(carry: Any, start: Any) -> Any:
        layers, first, second, count = carry
        batch = (jax.lax.dynamic_slice_in_dim(values, start, BATCH) for values in (x, y))
        gradient = jax.grad(loss)(layers, *batch)
        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradient)
        second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, gradient)
        rate = 1e-2 * (1 + jnp.cos(jnp.pi * count / STEPS)) / 2 / (1 - 0.9 ** (count + 1))
        correction = 1 / (1 - 0.999 ** (count + 1))
        layers = jax.tree.map(lambda p, m, v: p - rate * m / (jnp.sqrt(v * correction) + 1e-8), layers, first, second)
        return (layers, first, second, count + 1), None

    zeros = jax.tree.map(jnp.zeros_like, layers)
    return jax.lax.scan(step, (layers, zeros, zeros, jnp.float32(0)), starts)[0][0]


def main() -> None:
    ours = harness.run(pendulum.study(1, f"{pendulum.LQR}{pendulum.NETWORK}steps = {STEPS}"), repeats=3)
    generator = np.random.default_rng(1)
    x = generator.normal(size=(EXAMPLES, 6)).astype(np.float32)
    gain = np.float32(np.ones(6) / 6**0.5)
    sizes = [(6, 9), (9, 9), (9, 9), (9, 1)]
    layers = [[np.float32(generator.uniform(-1, 1, shape) / n**0.5) for shape in ((n, m), m)] for n, m in sizes]
    starts = generator.integers(EXAMPLES - BATCH, size=STEPS)
    seconds, trained = harness.timed(lambda: jax.block_until_ready(train(layers, x, x @ gain, starts)), repeats=2)

    slope = jax.grad(lambda point: forward(trained, point[None])[0])(np.zeros(6, np.float32))
    errors = ours.summary["controllers"]["network"]["slope_error_as_trained"], float(np.linalg.norm(slope - gain))
    assert max(errors) < 0.01, errors
    rows = [
        {"": name, "million samples a second": STEPS * BATCH / cpu / 1e6, "against Upright": cpu / ours.cpu}
        for name, cpu in (("Upright, the whole command", ours.cpu), ("jax, one scan", seconds))
    ]
    harness.table("Training", rows)


if __name__ == "__main__":
    main()
