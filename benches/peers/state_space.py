"""State-space fits of random plants with several inputs and outputs, beside SIPPY's subspace methods."""

import contextlib
import io
import time
from pathlib import Path
from typing import Any

import harness
import numpy as np
import upright
from numpy.typing import NDArray
from scipy import signal
from sippy_unipi import system_identification

Array = NDArray[np.float64]
METHODS = ("N4SID", "MOESP", "PARSIM-K")


def draw_plant(order: int, width: int, generator: np.random.Generator) -> Any:
    """A stable plant with time constants from 2 to 50 periods, sampled with a hold."""
    a, row = np.zeros((order, order)), 0
    while row < order:
        rate = np.exp(generator.uniform(np.log(0.02), np.log(0.5)))
        size = 2 if row + 1 < order and generator.random() < 0.5 else 1
        a[row : row + size, row : row + size] = [[-0.3 * rate, rate], [-rate, -0.3 * rate]] if size == 2 else -rate
        row += size
    b = generator.normal(size=(order, width)) * np.abs(a).max(axis=1, keepdims=True)
    return signal.cont2discrete((a, b, generator.normal(size=(width, order)), np.zeros((width, width))), 1.0)


def draw_log(plant: Any, row_count: int, generator: np.random.Generator) -> tuple[Array, Array]:
    """Random levels that last five rows, and the response from rest."""
    inputs = np.repeat(generator.normal(size=(row_count // 5, plant[1].shape[1])), 5, axis=0)
    return inputs, signal.dlsim(plant, inputs)[1]


def simulate_fit(model_file: Path, inputs: Array) -> Array:
    """The response of the model file's matrices and delay, by SciPy."""
    text = model_file.read_text()
    analysis = harness.analyze(text)
    a, b, c = (np.array(analysis[name]) for name in "abc")
    whole, fraction = divmod(analysis["delay"], 1.0)
    plant = (a, b, c, np.zeros((len(c), b.shape[1])))
    (phi, gamma, *_), (_, late, *_) = (signal.cont2discrete(plant, step) for step in (1.0, 1.0 - fraction))
    padded = np.vstack([np.zeros((int(whole) + 1, inputs.shape[1])), inputs])
    both = np.hstack([padded[1:], padded[:-1]])[: len(inputs)]
    return np.asarray(
        signal.dlsim((phi, np.hstack([late, gamma - late]), c, np.zeros((len(c), both.shape[1])), 1), both)[1]
    )


def compare(order: int, width: int, row_count: int, seed: int) -> dict[str, tuple[float, float]]:
    """Each tool's CPU time with its own choice of order, and its relative error on a fresh log without noise."""
    generator = np.random.default_rng(seed)
    plant = draw_plant(order, width, generator)
    (inputs, clean), (fresh_inputs, expected) = (draw_log(plant, row_count, generator) for _ in range(2))
    outputs = clean + 0.1 * clean.std(axis=0) * generator.normal(size=clean.shape)

    def compute_error(predicted: Array) -> float:
        return float(np.sqrt(np.mean(np.square((predicted - expected) / expected.std(axis=0)))))

    seconds, fit = harness.timed(lambda: upright.identify(input=inputs, output=outputs, period=1), repeats=1)
    results = {
        "Upright": (seconds, compute_error(simulate_fit(fit.write(harness.SCRATCH / "fit.toml")[0], fresh_inputs)))
    }
    for method in METHODS:
        start = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            model = system_identification(outputs.T, inputs.T, method, IC="BIC", SS_orders=[1, 12])
        seconds = time.process_time() - start
        results[method] = (
            seconds,
            compute_error(signal.dlsim((model.A, model.B, model.C, model.D, 1), fresh_inputs)[1]),
        )
    return results


def main() -> None:
    harness.pin_to_one_core()
    rows = []
    for order, width, row_count in [(4, 2, 600), (4, 2, 3000), (8, 3, 3000)]:
        runs = [compare(order, width, row_count, seed) for seed in range(6)]
        row: dict[str, object] = {"states": order, "inputs and outputs": width, "rows": row_count}
        for name in ("Upright", *METHODS):
            seconds, error = np.median([run[name] for run in runs], axis=0)
            row |= {f"{name}, ms": 1e3 * seconds, f"{name}, error %": 100 * error}
        row["most accurate"] = sum(min(run, key=lambda name: run[name][1]) == "Upright" for run in runs)
        rows.append(row)
    harness.table("Medians of six plants", rows)


if __name__ == "__main__":
    main()
