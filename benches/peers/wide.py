"""Every interface on inputs that nothing was tuned for, beside numba and jax. Arguments choose some of the loops."""

import harness

harness.pin_to_one_core()

import json
import os
import subprocess
import sys
import time
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
from plants import LOOPS, Loop

import upright


def prepared(loop: Loop, cases: int | None = None) -> tuple[upright.Study, Any, Any]:
    """The study with its gain given, that gain, and the exact step of the linearised plant."""
    plant = upright.analyze(loop.settings())
    a, b = np.array(plant["a"]), np.array(plant["b"])
    exact = scipy.linalg.expm(loop.period * np.block([[a, b], [np.zeros((1, len(a) + 1))]]))[:-1]
    gain = upright.dlqr(exact[:, :-1], exact[:, -1], np.ones(len(a)), 1)[0]
    return upright.Study({**loop.settings(cases), "controllers": {"k": {"kind": "gain", "k": gain}}}), gain[0], exact


def from_rust(study: upright.Study) -> dict[str, float]:
    environment = {**os.environ, "UPRIGHT_STUDY": str(harness.write(study.text))}
    command = ["cargo", "bench", "--quiet", "--bench", "library"]
    return dict(
        json.loads(subprocess.run(command, cwd=harness.ROOT, env=environment, capture_output=True, check=True).stdout)
    )


def starts_of(loop: Loop, cases: Any) -> Any:
    return np.column_stack([cases[name] for name in loop.rates])


def batches(loops: dict[str, Loop]) -> None:
    rows = []
    for name, loop in loops.items():
        study, gain, exact = prepared(loop)
        seconds, result = harness.timed(partial(study.run, threads=1), warm_up=False)
        periods = result.cases["end_time"] / loop.period
        ours, rust, command = seconds / periods.sum(), from_rust(study), harness.run(study.text, repeats=2)
        row = {"": name, "Python": 1e9 * ours, "Rust": 1e9 * rust["run"] / periods.sum()}
        row |= {"command, with its files": 1e9 * command.cpu / periods.sum()}
        some = result.cases[: max(256, loop.cases // 20)]
        for peer in (loop.numba, loop.jax):
            seconds, costs = harness.timed(partial(peer(gain, exact), starts_of(loop, some)))
            np.testing.assert_allclose(costs, some["cost"], rtol=1e-6, err_msg=f"{name}, {peer.__name__}")
            theirs = seconds / periods[: len(some)].sum()
            row[peer.__name__] = f"{1e9 * theirs:.3g} ({theirs / ours:.2g}×)"
        rows.append(row | {"report, MB": (command.folder / "report.html").stat().st_size / 1e6})
    harness.table("Batches, ns a step", rows)


def alone(loops: dict[str, Loop]) -> None:
    rows = []
    for name, loop in loops.items():
        if loop.cases > 100_000 or loop.delay:
            continue
        loop = Loop(**{**vars(loop), "steps": 3_600_000 // (1 if len(loop.rates) < 10 else 20), "period": 0.01})
        study, gain, exact = prepared(loop, 1)
        ours, result = harness.timed(partial(study.run, threads=1), warm_up=False)
        traced, _ = harness.timed(study.simulate, warm_up=False)
        start, peer = time.process_time(), partial(loop.numba(gain, exact), starts_of(loop, result.cases))
        peer()
        first = time.process_time() - start
        theirs, costs = harness.timed(peer)
        np.testing.assert_allclose(costs, result.cases["cost"], rtol=1e-6)
        figures = {"run": ours, "simulate": traced, "numba": theirs, "with its compilation": first}
        rows.append({"": name, "periods": loop.steps, **figures})
    harness.table("One case, s", rows)


if __name__ == "__main__":
    chosen = {
        name: loop for name, loop in LOOPS.items() if not sys.argv[1:] or any(word in name for word in sys.argv[1:])
    }
    batches(chosen)
    alone(chosen)
