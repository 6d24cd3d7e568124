"""The built-in robot study's controllers on robots and paths that they never saw, and the speed of its rollouts."""

import math
from statistics import geometric_mean
from typing import Any

import harness
import numba
import numpy as np
import tomllib

STUDY = tomllib.loads(harness.builtin("omni-robot"))
NAMES = ("none", "pid", "fuzzy", "feedforward", "paper", "bel")
LAW = ("kp", "ki", "kd", "kv", "level", "cue_p", "cue_d", "alpha", "beta", "leak", "floor", "filter", "integral_limit")
ROBOTS = {
    "plain": "",
    "payload": "parameters.payload = 15",
    "slippery": "parameters.mu = 0.3",
    "weak motor": "parameters.strength2 = 0.4",
    "carpet": "parameters.drag = 3",
    "delay": "sensor_delay = 0.06",
    "noise": "noise = { vx = 0.03, vy = 0.03 }",
    "change": """parameters.payload = "15*step(t - 10)"
parameters.mu = "0.7 - 0.25*step(t - 10)"
parameters.strength2 = "1 - 0.4*step(t - 10)"
""",
}
PATHS = {"eights": STUDY["task"], "sines": STUDY["scenarios"]["sines"], "steps": STUDY["scenarios"]["steps"]}


def inline(table: dict[str, Any]) -> str:
    return "{ " + ", ".join(f"{key} = {value!r}" for key, value in table.items()) + " }"


def path(name: str) -> str:
    variables = STUDY["task"]["variables"] | PATHS[name]["variables"]
    return f"variables = {inline(variables)}\nreference = {inline(PATHS[name]['reference'])}"


def study(controllers: str, task: str, parameters: str = "", noise: float = 0.01, delay: str = "0.03") -> str:
    return f"""seed = 2
plant = {{ model = "omni-robot", parameters = {{ {parameters} }} }}
{controllers}
[loop]
period = 0.01
integrator = "euler"
substeps = 10
limits = {{ ux = [-1, 1], uy = [-1, 1] }}
sensor_delay = {delay}
noise = {{ vx = {noise}, vy = {noise} }}
[task]
score = "{STUDY["task"]["score"]}"
metrics.chatter = "{STUDY["task"]["metrics"]["chatter"]}"
{task}"""


def saved(tuned: harness.Run, *names: str) -> str:
    return "\n".join(
        f"controllers.{name} = {{ kind = 'saved', file = '{tuned.folder}/controllers/{name}.json' }}" for name in names
    )


def compare(tuned: harness.Run) -> None:
    numbers = ", ".join(f"{key} = {tuned.summary['controllers']['bel'][key]!r}" for key in LAW)
    frozen = f"controllers.frozen = {{ kind = 'bel', learning = false, loops = {{ ux = 'vx', uy = 'vy' }}, {numbers} }}"
    scenarios = "\n".join(
        f"[scenarios.'{robot}/{name}']\n{change}\n{path(name)}" for robot, change in ROBOTS.items() for name in PATHS
    )
    task = f"duration = 24\ncases = 32\n{path('eights')}\n{scenarios}"
    results = harness.run(study(f"{saved(tuned, *NAMES)}\n{frozen}", task), threads=2).summary["results"]

    def figures(name: str) -> dict[str, float]:
        def mean(read: Any, *paths: str) -> float:
            values = [read(results[f"{robot}/{one}"][name]) for robot in ROBOTS for one in paths]
            return 1e3 * geometric_mean(values) if all(values) else 0.0

        return {
            "J": mean(lambda result: result["survivor_score"], *PATHS),
            "smooth RMSE": mean(lambda result: result["rmse"], "eights", "sines"),
            "step RMSE": mean(lambda result: result["rmse"], "steps"),
            "chatter": mean(lambda result: result["metrics"]["chatter"], *PATHS),
        }

    table = {name: figures(name) for name in (*NAMES, "frozen")}
    broken = {
        name: sum(results[f"{robot}/{one}"][name]["non_finite"] for robot in ROBOTS for one in PATHS) for name in table
    }
    harness.table(
        "8 robots, 3 paths, 32 cases each; mm/s",
        [{"": name, **row, "overflows": broken[name]} for name, row in table.items()],
    )
    pairs = [("smooth RMSE", "none"), ("smooth RMSE", "pid"), ("J", "frozen")]
    pairs += [(figure, "feedforward") for figure in ("J", "smooth RMSE", "step RMSE", "chatter")]
    harness.table(
        "The default over the others",
        [{"figure": key, "against": other, "ratio": table["bel"][key] / table[other][key]} for key, other in pairs],
    )


def stress(tuned: harness.Run) -> None:
    robots = "payload = [0, 15], mu = [0.25, 0.9], strength2 = [0.4, 1], drag = [0.7, 3]"
    ratios: dict[str, list[float]] = {name: [] for name in NAMES}
    for name in PATHS:
        run = harness.run(
            study(saved(tuned, *NAMES), f"duration = 24\ncases = 500\n{path(name)}", robots, delay="[0.01, 0.1]"),
            threads=2,
        )
        rmse = np.reshape(run.column("rmse"), (len(NAMES), -1))
        broken = np.reshape(run.column("end_time"), rmse.shape) < 24
        for index, controller in enumerate(NAMES):
            ratios[controller] += list(np.where(broken[index], np.inf, rmse[index] / rmse[0]))
    rows = [
        {"": name, "over 10 % worse than none": sum(r > 1.1 for r in values), "worst ratio": float(max(values))}
        for name, values in ratios.items()
    ]
    harness.table("500 random robots on each of 3 paths", rows[1:])

    error = "((ref(vx) - vx)^2 + (ref(vy) - vy)^2)"
    windows = f"metrics.early = 'mean({error}*(t >= 20 and t < 120))'\nmetrics.late = 'mean({error}*(t >= 3500))'"
    hour = harness.run(study(saved(tuned, "bel"), f"duration = 3600\ncases = 16\n{path('eights')}\n{windows}"))
    drift = np.sqrt(np.array(hour.column("late")) / hour.column("early"))
    off = f"metrics.off = 'peak((t - 7)*(t > 7 and {error} > (0.1*speed)^2))'"
    task = f"duration = 10\ncases = 50\nvariables.speed = [0.3, 0.8]\nreference.vx = 'speed'\n{off}"
    blocked = harness.run(study(saved(tuned, "bel"), task, "blocked = 'step(t - 2) - step(t - 7)'"))
    figures = {
        "RMSE after an hour over that at the start, worst of 16": float(drift.max()),
        "s to come within 10 % for good after a 5 s blockage, median of 50": float(np.median(blocked.column("off"))),
        "and the worst": max(blocked.column("off")),
        "wall s of the whole built-in study on two threads": tuned.wall,
    }
    harness.table("The default under stress", [{"": name, "value": value} for name, value in figures.items()])


@numba.njit(fastmath=True, error_model="numpy")
def rollouts(cases: Any, law: Any, steps: int) -> Any:
    """The same robot and law in plain loops, with the reference 0.8 sin(2 t) along x and half of it along y."""
    kp, ki, kd, kv, level, cue_p, cue_d, alpha, beta, leak, floor, lag, most = law
    size, friction, load = (
        np.array([0.98, 0.97, 0.99, 0.96]),
        np.array([1, 1.3, 0.8, 1.15]),
        np.array([1.1, 0.95, 0.9, 1.05]),
    )
    angles = np.radians(np.array([45.0, 135.0, 225.0, 315.0]))
    sin, cos, costs, dt, h = np.sin(angles), np.cos(angles), np.zeros(len(cases)), 0.01, 0.001
    for case in range(len(cases)):
        mass, mu = 22 + cases[case, 0], cases[case, 1]
        vx = vy = omega = x = y = heading = 0.0
        w, z, u, cells, past = np.zeros(4), np.zeros(4), np.zeros(2), np.zeros((2, 9)), np.zeros((4, 2, 2))
        cells[:, 0] = 1.3
        for step in range(steps):
            rx = 0.8 * math.sin(2 * step * dt)
            past[step & 3, 0, 0], past[step & 3, 1, 0], past[step & 3, 0, 1], past[step & 3, 1, 1] = rx, rx / 2, vx, vy
            costs[case] += ((rx - vx) ** 2 + (rx / 2 - vy) ** 2) * dt
            for axis in range(2):
                m, r, late, seen = (
                    cells[axis],
                    past[step & 3, axis, 0],
                    past[(step + 1) & 3, axis, 0],
                    past[(step + 1) & 3, axis, 1],
                )
                e = late - seen
                rates = (
                    (r - m[5]) / (lag + dt),
                    (late - m[6]) / (lag + dt),
                    (-seen - m[7]) / (lag + dt),
                    (e - m[8]) / (lag + dt),
                )
                for i in range(4):
                    m[5 + i] += dt * rates[i]
                s, source = (kv / 1.3 * rates[0], level * r), (kv / 1.3 * rates[1], level * late)
                amygdala = kp * e + m[4] + kd * rates[2] + m[0] * s[0] + m[1] * s[1]
                output = amygdala - m[2] * s[0] - m[3] * s[1]
                u[axis] = min(max(output, -1.0), 1.0)
                correction = cue_p * e + m[4] + cue_d * rates[3]
                pace, side = (
                    dt / (floor**2 + (kp * e) ** 2 + m[4] ** 2 + source[0] ** 2 + source[1] ** 2),
                    np.sign(output + correction),
                )
                for i, first, low, high in ((0, 1.3, 0.0, 3.0), (1, 0.0, -2.0, 2.0)):
                    gain = alpha * pace * side * source[i] * max(0.0, side * (output + correction - amygdala))
                    m[i] = min(max(m[i] + gain - leak * dt * (m[i] - first), low), high)
                    m[2 + i] = m[i] - min(
                        max(m[i] - m[2 + i] + beta * pace * source[i] * correction + leak * dt * m[2 + i], low), high
                    )
                if (output - u[axis]) * e <= 0:
                    m[4] = min(max(m[4] + ki * dt * e, -most), most)
            for _ in range(10):
                back = left = torque = 0.0
                for i in range(4):
                    short = cos[i] * (rx / 2 + u[1]) - sin[i] * (rx + u[0]) - w[i]
                    demand, normal = 12 * short + z[i], load[i] * mass * 9.81 / 4
                    volts = min(max(demand, -24.0), 24.0)
                    slip, across = size[i] * w[i] - (cos[i] * vy - sin[i] * vx + 0.2 * omega), cos[i] * vx + sin[i] * vy
                    grip, scrub = (
                        mu * normal * slip / math.sqrt(slip**2 + 0.15**2),
                        0.02 * normal * across / math.sqrt(across**2 + 0.05**2),
                    )
                    drag = friction[i] * (0.03 * normal * w[i] / math.sqrt(w[i] ** 2 + 0.05**2) + 1.5 * w[i])
                    w[i] += h * (6 * min(max((volts - 6 * w[i]) / 0.6, -15.0), 15.0) - size[i] * grip - drag) / 0.85
                    z[i] += h * (100 * short + 20 * (volts - demand))
                    back, left, torque = (
                        back + sin[i] * grip + cos[i] * scrub,
                        left + cos[i] * grip - sin[i] * scrub,
                        torque + grip,
                    )
                x, y = (
                    x + h * (vx * math.cos(heading) - vy * math.sin(heading)),
                    y + h * (vx * math.sin(heading) + vy * math.cos(heading)),
                )
                vx, vy, heading = (
                    vx + h * (omega * vy - back / mass),
                    vy + h * (left / mass - omega * vx),
                    heading + h * omega,
                )
                omega += h * torque * 0.2 * 22 / (0.55 * mass)
        costs[case] += math.nan if math.isnan(x + y) or x + y > 1e9 else 0.0
    return costs


def speed(tuned: harness.Run) -> None:
    cases, steps = 8192, 1200
    task = f"duration = 12\ncases = {cases}\nreference = {{ vx = '0.8*sin(2*t)', vy = '0.4*sin(2*t)' }}"
    ours = harness.run(study(saved(tuned, "bel"), task, "payload = [0, 10], mu = [0.5, 0.9]", noise=0), repeats=2)
    robots = np.array([ours.column("payload"), ours.column("mu")]).T[:512].copy()
    law = tuple(float(tuned.summary["controllers"]["bel"][key]) for key in LAW)
    seconds, costs = harness.timed(lambda: rollouts(robots, law, steps))
    np.testing.assert_allclose(costs, ours.column("cost")[:512], rtol=1e-7)
    times = {"Upright": 1e9 * ours.cpu / (cases * steps), "numba, plain loops": 1e9 * seconds / (512 * steps)}
    harness.table(
        "The robot with the default law",
        [{"": name, "ns a period": t, "against Upright": t / times["Upright"]} for name, t in times.items()],
    )


if __name__ == "__main__":
    builtin = harness.run(harness.builtin("omni-robot"), "tuned", threads=2)
    compare(builtin)
    stress(builtin)
    speed(builtin)
