"""Multi-input margins and tuning over ranges, on random plants, against python-control and NumPy."""

import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import control
import harness
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import expm
from scipy.signal import lti

PLANT_COUNT = 200
Matrix = NDArray[Any]


def discretise(a: Matrix, b: Matrix, length: float) -> tuple[Matrix, Matrix]:
    """Phi and Gamma for an input that is held for `length` seconds."""
    n, m = b.shape
    block = expm(np.block([[a, b], [np.zeros((m, n + m))]]) * length)
    return block[:n, :n], block[:n, n:]


def compute_radius(a: Matrix, b: Matrix, law: tuple[Matrix, ...], period: float, delay: float) -> float:
    """The largest closed-loop pole of `x' = a x + b u` under the discrete `law` (A, B, C, D) on the state."""
    (n, m), (law_a, law_b, law_c, law_d) = b.shape, law
    lag, order = int(delay / period + 1e-9), len(law_a)
    phi, whole = discretise(a, b, period)
    late = discretise(a, b, (lag + 1) * period - delay)[1]
    closed = np.zeros((size := n + order + (lag + 1) * m, size))
    # Row block j gives the command of j periods ago.
    commands = np.vstack([np.hstack([law_d, law_c, np.zeros((m, size - n - order))]), np.eye(size)[n + order :]])
    closed[:n, :n] = phi
    closed[:n] += late @ commands[lag * m :][:m] + (whole - late) @ commands[(lag + 1) * m :][:m]
    closed[n : n + order, : n + order] = np.hstack([law_b, law_a])
    closed[n + order :] = commands[: (lag + 1) * m]
    return float(max(abs(np.linalg.eigvals(closed))))


def build_static_law(gain: Matrix) -> tuple[Matrix, ...]:
    return np.zeros((0, 0)), np.zeros((0, gain.shape[1])), np.zeros((len(gain), 0)), -gain


def build_pid_law(pid: dict[str, Any], c: Matrix, period: float) -> tuple[Matrix, ...]:
    """The manual's PID on the output `c x`. Its states are the integral and the filtered output."""
    rate = 1 / (pid["filter"] + period)
    return (
        np.diag([1, 1 - period * rate]),
        np.vstack([-pid["ki"] * period * c, period * rate * c]),
        np.array([[1, pid["kd"] * rate]]),
        -(pid["kp"] + pid["kd"] * rate) * c,
    )


def check_margins() -> dict[str, object]:
    """State feedback on plants with 2 to 4 inputs: the disk margin, and stability just inside each margin."""
    generator, period = np.random.default_rng(1), 0.02
    errors, unstable_count, stable_count = [], 0, 0
    while stable_count < PLANT_COUNT:
        m, lag = int(generator.integers(2, 5)), int(generator.integers(0, 4))
        n = m + int(generator.integers(0, 4))
        a, b = generator.normal(size=(n, n)), generator.normal(size=(n, m))
        phi, gamma = discretise(a, b, period)
        gain = control.dlqr(phi, gamma, np.diag(10 ** generator.uniform(-1, 1.5, n)), np.eye(m))[0]
        gain = gain * generator.uniform(0.8, 1.2, gain.shape)
        ours = harness.run(f"""plant = {{ a = {a.tolist()}, b = {b.tolist()} }}
loop = {{ period = {period}, input_delay = {lag * period} }}
task = {{ duration = 1, start.x1 = 1 }}
controllers.c = {{ kind = "gain", k = {gain.tolist()} }}""").summary["controllers"]["c"]
        law = build_static_law(gain)
        assert ours["stable"] == (compute_radius(a, b, law, period, lag * period) < 1)
        if not ours["stable"]:
            continue
        stable_count += 1
        omegas = np.geomspace(1e-3, 0.999999 * np.pi / period, 1000)
        around = control.ss(phi, gamma, gain, 0, period)
        for _ in range(lag):
            around *= control.ss(np.zeros((m, m)), np.eye(m), np.eye(m), 0, period)
        theirs = control.disk_margins(around, omegas)[0]
        errors.append(abs(ours["disk_margin"] / theirs - 1))
        factors = [0.99 * (ours["gain_margin"] or 100), 1.01 * (ours["lower_gain_margin"] or 0.01)]
        radii = [compute_radius(a, b * factor, law, period, lag * period) for factor in factors]
        radii.append(compute_radius(a, b, law, period, lag * period + 0.99 * min(ours["delay_margin"] or 1, 1)))
        unstable_count += max(radii) >= 1
    return {
        "stable loops with 2 to 4 inputs": stable_count,
        "unstable 1 % inside a gain or delay margin": unstable_count,
        "largest relative difference from python-control's disk margin": max(errors),
    }


def draw_ranged_plant(generator: np.random.Generator) -> tuple[str, Callable[..., Any], dict[str, list[float]]]:
    """A transfer function, a function from its parameters to its polynomials, and the parameters' ranges."""
    forms: list[tuple[str, Callable[..., Any]]] = [
        ("k/(p*s + 1)", lambda k, p, q: ([k], [p, 1])),
        ("k/((p*s + 1)*(q*s + 1))", lambda k, p, q: ([k], np.polymul([p, 1], [q, 1]))),
        ("k/(s*(p*s + 1))", lambda k, p, q: ([k], [p, 1, 0])),
        ("k*(1 - 0.3*q*s)/(p*s + 1)^2", lambda k, p, q: ([-0.3 * k * q, k], np.polymul([p, 1], [p, 1]))),
        ("k/((p*s)^2 + 0.2*q*p*s + 1)", lambda k, p, q: ([k], [p * p, 0.2 * q * p, 1])),
        ("k/((3*p*s - 1)*(0.1*q*s + 1))", lambda k, p, q: ([k], np.polymul([3 * p, -1], [0.1 * q, 1]))),
    ]
    text, polynomials = forms[generator.integers(len(forms))]
    middles = 10 ** generator.uniform([-1, 0, -0.3, -0.8], [1, 1, 0.4, 0.2])
    widths = np.minimum(generator.uniform(0.2, 1, 4), 0.7)
    ranges = {
        name: [m * (1 - w), m * (1 + w)] for name, m, w in zip("kpqL", middles.tolist(), widths.tolist(), strict=True)
    }
    return text, polynomials, ranges


def sample_ranges(ranges: dict[str, list[float]], generator: np.random.Generator) -> Iterator[Any]:
    """Every corner, edge middle and face middle, and random inner points."""
    yield from itertools.product(*(np.linspace(low, high, 3) for low, high in ranges.values()))
    yield from generator.uniform(*np.transpose(list(ranges.values())), (60, len(ranges)))


def check_ranges() -> dict[str, object]:
    """A tuned PID on plants whose four parameters have ranges of up to 70 % to either side."""
    generator = np.random.default_rng(2)
    counts = dict.fromkeys(["stable everywhere", "unstable, and the verdict opens with it", "unstable in silence"], 0)
    refused, times = 0, []
    for _ in range(PLANT_COUNT):
        text, polynomials, ranges = draw_ranged_plant(generator)
        parameters = ", ".join(f"{name} = {ends}" for name, ends in ranges.items())
        study = f'plant = {{ transfer = "exp(-L*s)*{text}", parameters = {{ {parameters} }} }}\n'
        study += 'controllers.pid.kind = "pid"'
        try:
            run = harness.run(study, threads=2)
        except RuntimeError as error:
            assert "no tuning" in str(error), error
            refused += 1
            continue
        times.append(run.wall)
        pid, period = run.summary["controllers"]["pid"], run.summary["scenarios"]["nominal"]["period"]
        radii = []
        for k, p, q, delay in sample_ranges(ranges, generator):
            plant = lti(*polynomials(k, p, q)).to_ss()
            radii.append(compute_radius(plant.A, plant.B, build_pid_law(pid, plant.C, period), period, delay))
        is_reported = "unstable" in run.summary["verdict"][0].split(". ")[0]
        assert is_reported != pid["worst_case"]["stable"], study
        outcome = "unstable, and the verdict opens with it" if is_reported else "stable everywhere"
        if max(radii) >= 1 and not is_reported:
            outcome = "unstable in silence"
            print(study, file=sys.stderr)
        counts[outcome] += 1
    return counts | {"refused, with no stable nominal loop": refused, "median wall s": float(np.median(times))}


def main() -> None:
    for title, check in [("Multi-input margins", check_margins), ("Tuning over ranges", check_ranges)]:
        harness.table(title, [{"": name, "value": value} for name, value in check().items()])


if __name__ == "__main__":
    main()
