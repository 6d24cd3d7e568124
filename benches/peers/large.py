"""Large inputs through the command and through Python, on one thread and on two, at the usual size and ten times it."""

import harness

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import pendulum
import scipy.signal

import upright

PEAK = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
PEAK += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"


def wall(job: Callable[[], object]) -> float:
    times = []
    for _ in range(2):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*words: object) -> float:
    line = [str(word) for word in (harness.UPRIGHT, *words)]
    return wall(
        lambda: subprocess.run(
            line, cwd=harness.SCRATCH, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
        )
    )


def megabytes(*words: object) -> float:
    """From a small parent, since a child's peak starts at its parent's size."""
    line = [sys.executable, "-c", PEAK, *map(str, (harness.UPRIGHT, *words))]
    return float(subprocess.run(line, cwd=harness.SCRATCH, capture_output=True, check=True).stdout)


def warehouse(side: int) -> str:
    """Rows of shelves with aisles between them, at 5 cm a pixel."""
    y, x = np.ogrid[:side, :side]
    shelves = (y % 80 >= 60) & (x % 200 >= 50)
    (harness.SCRATCH / f"{side}.pgm").write_bytes(
        b"P5 %d %d 255\n" % (side, side) + np.where(shelves, 0, 254).astype("u1").tobytes()
    )
    rest = "resolution: 0.05\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.6\nfree_thresh: 0.2"
    (harness.SCRATCH / f"{side}.yaml").write_text(f"image: {side}.pgm\n{rest}")
    return f"world.map = '{side}.yaml'\ntask.cases = 200\ncontrollers.a.kind = 'guarded'"


def studies() -> None:
    wide = pendulum.LQR + pendulum.NETWORK + "hidden = [64, 64]"
    texts = {
        "the main job": harness.builtin("double-pendulum"),
        "the double pendulum's LQR, 10,000 cases": pendulum.study(10_000, pendulum.LQR),
        "100,000 cases": pendulum.study(100_000, pendulum.LQR),
        "a 64-64 network, taught and tested on 4,000 cases": pendulum.study(4_000, wide),
        "one case of an hour": pendulum.study(1, pendulum.LQR, steps=720_000),
        "of ten hours": pendulum.study(1, pendulum.LQR, steps=7_200_000),
        "200 trips on a map of 1,265 × 1,265": warehouse(1_265),
        "of 4,000 × 4,000": warehouse(4_000),
    }
    rows = []
    for name, text in texts.items():
        path = harness.write(text)
        one, two = (command("run", path, "--threads", threads) for threads in (1, 2))
        start, result = time.perf_counter(), upright.Study.load(path).run(threads=2)
        ran, report = time.perf_counter(), result.write(harness.SCRATCH / "python")
        row = {"": name, "one thread": one, "two": two, "ratio": one / two, "Python's run": ran - start}
        row |= {"its write": time.perf_counter() - ran, "peak MB": megabytes("run", path)}
        rows.append(row | {"report, MB": report.stat().st_size / 1e6})
    harness.table("Whole studies, wall seconds", rows)


def signals() -> None:
    random, rows = np.random.default_rng(1), []
    for count in (100_000, 1_000_000):
        pushes = random.uniform(size=count // 500).repeat(500)
        measured = scipy.signal.lfilter([0] * 9 + [0.02], [1, -0.99], pushes) + random.normal(0, 0.01, count)
        log, file = pd.DataFrame({"t": np.arange(count) / 100, "u": pushes, "y": measured}), harness.SCRATCH / "log.csv"
        log.to_csv(file, index=False, float_format="%.6f")
        words = ("identify", file, "--input", "u", "--output", "y", "--out", "fit.toml")
        python = wall(partial(upright.identify, log, input="u", output="y"))
        rows.append(
            {"": f"fitting {count:,} rows", "command": command(*words), "Python": python, "peak MB": megabytes(*words)}
        )
    for hours in (1, 10):
        path = harness.write(pendulum.study(1, pendulum.LQR, loop="substeps = 1", steps=720_000 * hours))
        python = wall(upright.Study.load(path).simulate)
        rows.append(
            {
                "": f"a trace of {hours} h",
                "command": command("simulate", path),
                "Python": python,
                "peak MB": megabytes("simulate", path),
            }
        )
    harness.table("Logs and traces, wall seconds", rows)


if __name__ == "__main__":
    studies()
    signals()
