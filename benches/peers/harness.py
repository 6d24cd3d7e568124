"""Runs Upright as users do, and times it and its peers in CPU seconds on one thread.

Import this before any numerical library, since it limits their threads.
"""

import csv
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["JAX_ENABLE_X64"] = "1"

ROOT = Path(__file__).resolve().parents[2]
UPRIGHT = ROOT / "target/release/upright"
_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)


def pin_to_one_core() -> None:
    """jax sizes its thread pool by the cores that it may use, and its idle threads spin."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


@dataclass
class Run:
    summary: dict[str, Any]
    folder: Path
    cpu: float
    wall: float
    megabytes: float

    def column(self, name: str) -> list[float]:
        with open(self.folder / "cases.csv", newline="") as file:
            return [float(row[name]) for row in csv.DictReader(file)]


def write(text: str, name: str = "study") -> Path:
    path = SCRATCH / f"{name}.toml"
    path.write_text(text)
    return path


def measured(command: list[str], folder: Path) -> Run:
    """One run of a command that prints JSON."""
    with tempfile.TemporaryFile("w+") as errors, tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        errors.seek(0)
        output.seek(0)
        if status != 0:
            raise RuntimeError(errors.read())
        return Run(json.load(output), folder, usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024)


def run(study: str, name: str = "study", threads: int = 1, repeats: int = 1) -> Run:
    """The quickest of some runs of the whole command, with its start-up, its report and its files."""
    folder = SCRATCH / name
    command = [str(UPRIGHT), "run", str(write(study, name)), "--out", str(folder), "--threads", str(threads), "--json"]
    return min((measured(command, folder) for _ in range(repeats)), key=lambda one: one.cpu)


def identify(log: Path, *options: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        return measured(
            [str(UPRIGHT), "identify", str(log), *options, "--out", f"{folder}/fit.toml", "--json"], SCRATCH
        )


def analyze(model: str) -> dict[str, Any]:
    output = subprocess.run([UPRIGHT, "analyze", write(model), "--json"], capture_output=True, check=True).stdout
    return dict(json.loads(output))


def timed(job: Callable[[], Any], repeats: int = 3, warm_up: bool = True) -> tuple[float, Any]:
    """A peer's least CPU time, after a first call that compiles it, and its answer."""
    if warm_up:
        job()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        answer = job()
        times.append(time.process_time() - start)
    return min(times), answer


def table(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Prints Markdown."""
    header = list(rows[0])
    cells = [[f"{row[key]:.4g}" if isinstance(row[key], float) else str(row[key]) for key in header] for row in rows]
    lines = [f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *cells]]
    print(f"\n## {title}\n", *lines, sep="\n", flush=True)


def builtin(name: str) -> str:
    return (ROOT / "studies" / f"{name}.toml").read_text()
