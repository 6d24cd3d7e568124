"""The Python package beside onnxruntime, Gymnasium, SciPy and the command."""

import harness

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import onnxruntime
import scipy.linalg

import upright


def seconds(call: Callable[[], object], least: float = 0.1) -> float:
    """For one call, in the quickest of five rounds."""
    once, _ = harness.timed(call, repeats=1)
    calls = max(1, int(least / max(once, 1e-6)))
    return harness.timed(lambda: [None for _ in range(calls) if call() is None], repeats=5)[0] / calls


def pendulum(cases: int, hidden: list[int]) -> upright.Study:
    controllers = {"refined": None, "retuned": None, "switch": None, "network": {"hidden": hidden}}
    return upright.Study.load("double-pendulum").changed(
        {"task": {"cases": cases}, "scenarios": None, "controllers": controllers}
    )


def bare_model(widths: list[int]) -> bytes:
    """The layers alone, which is less work than the exported model with its guard."""
    from onnx import TensorProto, helper, numpy_helper

    random, nodes, numbers, last = np.random.default_rng(1), [], [], "measured"
    for layer, shape in enumerate(zip(widths, widths[1:], strict=False)):
        numbers += [
            numpy_helper.from_array(random.normal(size=size).astype("f4"), f"{name}{layer}")
            for name, size in [("w", shape), ("b", shape[1])]
        ]
        nodes.append(helper.make_node("Gemm", [last, f"w{layer}", f"b{layer}"], [last := f"sum{layer}"]))
        if layer < len(widths) - 2:
            nodes.append(helper.make_node("Elu", [last], [last := f"unit{layer}"]))
    ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None])] for name in ("measured", last)]
    graph = helper.make_graph(nodes, "bare", *ports, numbers)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def steps() -> None:
    rows, options = [], onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for hidden in ([9, 9, 9], [64, 64]):
        network = pendulum(10, hidden).run().controllers["network"]
        session = onnxruntime.InferenceSession(bare_model([6, *hidden, 1]), options)
        for batch, kind in [(1, "f8"), (1, "f4"), (10_000, "f8")]:
            measured = np.random.default_rng(1).uniform(-0.1, 0.1, (batch, 6))
            ours = seconds(partial(network.step, measured.squeeze().astype(kind)))
            theirs = seconds(partial(session.run, None, {"measured": measured.astype("f4")}))
            figures = {"Upright": 1e6 * ours, "onnxruntime": 1e6 * theirs, "ratio": theirs / ours}
            rows.append({"hidden": hidden, "rows": batch, "given as": kind, **figures})
    harness.table("A step of a network, µs", rows)


def environments() -> None:
    def play(env: Any, actions: Any) -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if action.size == 1 and (terminated or truncated):
                env.reset()

    rows, study = [], upright.Study.load("cart-pole")
    for copies in (1, 8, 64, 1_024, 4_096, 16_384, 131_072):
        pushes = np.random.default_rng(1).integers(2, size=(max(100, 20_000 // copies), copies))
        if copies == 1:
            sides: list[Any] = [
                (study.env(), 20.0 * pushes - 10),
                (gymnasium.make("CartPole-v1").unwrapped, pushes[:, 0]),
            ]
        else:
            theirs = gymnasium.make_vec("CartPole-v1", copies, vectorization_mode="vector_entry_point")
            sides = [(study.vector_env(copies), 20.0 * pushes[..., None] - 10), (theirs, pushes)]
        for env, _ in sides:
            env.reset(seed=1)
        ours, peer = (1e9 * seconds(partial(play, *side)) / pushes.size for side in sides)
        rows.append({"copies": copies, "Upright": ours, "Gymnasium": peer, "ratio": peer / ours})
    harness.table("The cart-pole with random pushes, ns for a step of a copy", rows)


def solvers() -> None:
    rows = []
    for states in (2, 6, 12, 20, 50, 100, 200):
        random, inputs = np.random.default_rng(states), 1 + states // 4
        a, b = random.normal(size=(states, states)) / np.sqrt(states), random.normal(size=(states, inputs))
        problem, row = (a, b, np.eye(states), np.eye(inputs)), {"states": float(states)}
        for ours, theirs in [
            (upright.lqr, scipy.linalg.solve_continuous_are),
            (upright.dlqr, scipy.linalg.solve_discrete_are),
        ]:
            np.testing.assert_allclose(ours(*problem)[1], theirs(*problem), atol=1e-8 * abs(theirs(*problem)).max())
            own, peer = seconds(partial(ours, *problem)), seconds(partial(theirs, *problem))
            row |= {ours.__name__: 1e3 * own, theirs.__name__: 1e3 * peer, f"{ours.__name__} ratio": peer / own}
        rows.append(row)
    harness.table("Riccati equations, ms", rows)


def batches() -> None:
    rows = []
    for cases in (200, 100_000):
        study = pendulum(cases, [9, 9, 9])
        times = []
        for _ in range(3):
            start = time.perf_counter()
            upright.Study(study.settings).run(threads=1).write(harness.SCRATCH / "python")
            times.append(time.perf_counter() - start)
        command = harness.run(study.text, repeats=3).wall
        rows.append({"cases": cases, "Python": min(times), "command": command, "ratio": min(times) / command})
    harness.table("The LQR and the network on the double pendulum, with the report, s", rows)


if __name__ == "__main__":
    harness.pin_to_one_core()
    for part in (steps, environments, solvers, batches):
        part()
