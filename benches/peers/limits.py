"""Each stated limit, at it and just past it, under a cap on memory and time. Arguments choose some by a word."""

import harness

import json
import os
import resource
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

GIGABYTES, SECONDS = 8, 100
NONE, BLEND = "controllers.a.kind = 'none'\n", "controllers.a.kind = 'blend'\n"
LAG = "plant.transfer = '1/(s + 1)'\n"
SHORT = "loop.period = 0.1\ntask.duration = 1\n"
DRAWN = LAG + SHORT + "task.start.y = [-1, 1]\n"
TEACHER = DRAWN + "controllers.t = { kind = 'gain', k = [1] }\n[controllers.a]\nkind = 'network'\nteacher = 't'\n"
FALLING = 'plant.equations = "y\' = y + u"\nloop = { period = 0.1, limits.u = [-1, 1] }\n'
TABLE = (
    FALLING + "task = { duration = 1, start.y = [-0.1, 0.1], fail = 'abs(y) > 1' }\n[controllers.a]\nkind = 'emotion'\n"
)
TRIP = "task = { start = { x = 1, y = 1 }, goal = { x = 3, y = 1 } }\n"
MAP = "image: file\nresolution: 0.05\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.6\nfree_thresh: 0.2\n"


@dataclass
class Limit:
    """`study` and `file` are for a size. Work that `takes_hours` at the limit is tried only past it."""

    size: int
    study: Callable[[int], str]
    file: Callable[[int], bytes] = field(default=lambda _: b"")
    takes_hours: bool = False


def each(count: int, line: str, joint: str = "\n") -> str:
    return joint.join(line.replace("@", str(number)) for number in range(count)) + ("\n" if joint == "\n" else "")


def plant(equations: str, rest: str = SHORT + NONE) -> str:
    return f"plant.equations = {json.dumps(equations)}\n{rest}"


def ring(corners: int) -> list[list[float]]:
    return [[5 + number / corners, (number / corners) ** 2] for number in range(corners)]


def speckled(dots: int) -> bytes:
    """A free map of four edges, with so many lone pixels of four more each."""
    rows = [b"\xfe" * 2_000] * 100 + [b"\xfe\xfe\0\xfe" * 500, b"\xfe" * 2_000] * (dots // 500)
    rows += [(b"\xfe\xfe\0\xfe" * (dots % 500)).ljust(2_000, b"\xfe"), b"\xfe" * 2_000]
    return b"P5 2000 %d 255\n" % len(rows) + b"".join(reversed(rows))


STARTS = LAG + SHORT + NONE + "task.starts = 'file'\n"
LOGGED = LAG + SHORT + NONE + "task.reference.y = { log = 'file', column = 2, period = 1 }\n"
LIMITS = {
    "bytes in a study": Limit(2 << 20, lambda n: (LAG + NONE).ljust(n, "#")),
    "bytes in a table": Limit(
        256 << 20,
        lambda _: STARTS + "task.cases = 9",
        lambda n: (b"y\n" + b"0.1234567890123\n" * (n // 16 - 1)).ljust(n),
    ),
    "cells in a table": Limit(10**8, lambda _: LOGGED, lambda n: (b"1," * 99 + b"1\n") * -(-n // 100)),
    "bytes in a row": Limit(16_384, lambda _: STARTS, lambda n: b"y\n" + b"0.1".ljust(n, b"0")),
    "lines before a row": Limit(598, lambda _: STARTS, lambda n: b"# remark\n" * n + b"y\n0.1\n"),
    "changes of a reference": Limit(20_000, lambda _: LOGGED, lambda n: each(n, "0,@").encode()),
    "nesting": Limit(98, lambda n: plant(f"y' = u - {'(' * n}y{')' * n}")),
    "equations": Limit(5_000, lambda n: plant("y' = u - y\n" + each(n - 1, "h@ = y + @"))),
    "parameters": Limit(5_000, lambda n: LAG + NONE + each(n, "plant.parameters.p@ = [1, 2]")),
    "states": Limit(200, lambda n: plant(each(n, "x@' = u - (1 + @)*x@ + 0.1*sin(x0)"))),
    "order": Limit(40, lambda n: f"plant.transfer = '1/(s + 1)^{n}'\ncontrollers.a.kind = 'pid'"),
    "controllers": Limit(100, lambda n: DRAWN + each(n, "controllers.c@ = { kind = 'gain', k = [0.@] }")),
    "scenarios": Limit(100, lambda n: DRAWN + NONE + each(n, "scenarios.s@.input_delay = 0.@")),
    "metrics": Limit(100, lambda n: DRAWN + NONE + each(n, "task.metrics.m@ = 'rms(y + @)'")),
    "variables": Limit(100, lambda n: DRAWN + NONE + each(n, "task.variables.v@ = [0, 1]")),
    "shapes": Limit(
        100, lambda n: DRAWN + NONE + f"plant.drawing = [{each(n, '{ circle = [@, `y`, 1] }', ',')}]".replace("`", "'")
    ),
    "repeats": Limit(100, lambda n: f"repeats = {n}\n{TEACHER}steps = 100"),
    "a name's length": Limit(64, lambda n: LAG + f"controllers.{'a' * n}.kind = 'none'"),
    "cases in a scenario": Limit(20_000_000, lambda n: DRAWN + NONE + f"task.cases = {n}"),
    "cases in a run, in 20 millions": Limit(
        5, lambda n: DRAWN + "task.cases = 2e7\n" + each(n, "controllers.c@.kind = 'none'"), takes_hours=True
    ),
    "periods in a case": Limit(10**8, lambda n: LAG + NONE + f"loop.period = 1\ntask.duration = {n}"),
    "periods in a run, in 10⁸": Limit(
        1_000, lambda n: LAG + NONE + f"loop.period = 1\ntask = {{ duration = 1e8, cases = {n} }}", takes_hours=True
    ),
    "periods in a delay": Limit(
        100_000,
        lambda n: LAG + NONE + f"loop = {{ period = 1, input_delay = {n} }}\ntask = {{ duration = 2e5, cases = 256 }}",
    ),
    "an observer's delay": Limit(
        300,
        lambda n: (
            LAG
            + f"loop = {{ period = 1, input_delay = {n} }}\n"
            + "controllers.a = { kind = 'lqr', q = [1], observer = true }"
        ),
    ),
    "substeps": Limit(4_096, lambda n: DRAWN + NONE + f"loop.substeps = {n}"),
    "operations, in states at 4,096 substeps": Limit(
        12, lambda n: plant(each(n if n == 12 else 200, "x@' = u - sin(x@)"), SHORT + NONE + "loop.substeps = 4096")
    ),
    "layers": Limit(32, lambda n: TEACHER + f"steps = 100\nhidden = {[8] * n}"),
    "weights, in a square layer's width": Limit(999, lambda n: TEACHER + f"steps = 2\nhidden = [{n}, {n}]"),
    "training work, in 10⁶ steps": Limit(
        3, lambda n: TEACHER + f"steps = {n}e6\nhidden = [110, 110]", takes_hours=True
    ),
    "actions": Limit(32, lambda n: TABLE + f"actions = {[-1 + 2 * k / (n - 1) for k in range(n)]}"),
    "edges of an output": Limit(100, lambda n: TABLE + f"boxes.y = {list(range(n))}"),
    "boxes × actions, in 20,000s": Limit(
        50,
        lambda n: (
            TABLE.replace("y + u", "y + u; p' = -p; q' = -q")
            + f"budget = 1e4\nboxes = {{ y = {list(range(99))}, p = {list(range(99))}, q = {list(range(n - 1))} }}"
        ),
    ),
    "emotion's periods": Limit(10**9, lambda n: TABLE + f"budget = {n}"),
    "numbers tuned": Limit(
        200,
        lambda n: (
            DRAWN
            + "[controllers.a]\nkind = 'equations'\ntuning_budget = 1e5\n"
            + f"equations = 'u = -y*({each(n, 'p@', ' + ')})/200'\n"
            + each(n, "parameters.p@ = [0, 1]")
        ),
    ),
    "a map's side": Limit(
        10_000,
        lambda _: "world.map = 'map.yaml'\n" + TRIP + BLEND,
        lambda n: b"P5 %d %d 255\n" % (n, n) + b"\xfe" * n * n,
    ),
    "a map's edges, in fours": Limit(249_999, lambda _: "world.map = 'map.yaml'\n" + TRIP + BLEND, speckled),
    "corners": Limit(5_000, lambda n: f"world.polygons = [{ring(n)}]\n" + TRIP + BLEND),
    "metres": Limit(10**7, lambda n: f"world.discs = [[{n}, {n}, 1], [-5, 0, 1]]\n" + TRIP + BLEND),
    "sensors": Limit(
        1_024, lambda n: f"world.generate = 'trap'\nrobot.sensors = {n}\ntask.cases = 9\ncontrollers.a.kind = 'guarded'"
    ),
    "categories": Limit(
        1_024,
        lambda n: (
            f"world.generate = 'rooms'\ncontrollers.a = {{ kind = 'affective', vigilance = 0.9999, categories = {n} }}"
        ),
    ),
}


def attempt(limit: Limit, size: int) -> tuple[str, float]:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (GIGABYTES << 30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS,) * 2)

    (harness.SCRATCH / "file").write_bytes(limit.file(size))
    (harness.SCRATCH / "map.yaml").write_text(MAP)
    command = [harness.UPRIGHT, "run", harness.write(limit.study(size)), "--out", harness.SCRATCH / "out"]
    start = os.times().children_user + os.times().children_system
    ended = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    seconds = os.times().children_user + os.times().children_system - start
    cause = next((line for line in ended.stderr.splitlines() if not line.startswith(("chosen", "warning"))), "")
    if ended.returncode == 0:
        return f"runs; a report of {(harness.SCRATCH / 'out/report.html').stat().st_size / 1e6:.1f} MB", seconds
    return ("refused" if ended.returncode == 2 else f"STATUS {ended.returncode}") + f": {cause[7:77]}", seconds


if __name__ == "__main__":
    rows = []
    for name, limit in LIMITS.items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            at = ("not tried", 0.0) if limit.takes_hours else attempt(limit, limit.size)
            past = attempt(limit, limit.size + 1)
            rows.append({"limit": name, "at it": at[0], "CPU s": at[1], "past it": past[0], "s": past[1]})
    harness.table(f"The limits, within {GIGABYTES} GB and {SECONDS} CPU seconds", rows)
