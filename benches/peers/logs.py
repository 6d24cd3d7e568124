"""Real logs: `logs.py FOLDER`, where FOLDER holds the files that docs/identify.md credits."""

import sys
from pathlib import Path
from typing import Any

import harness
import numpy as np
from scipy.integrate import solve_ivp

PUBLISHED = {"m1": 0.559, "m2": 0.604, "r2": 0.184, "I1": 0.0535, "I2": 0.0239, "c1": 0.093, "c2": 0.078}
ARM = '''
inputs = ["tau1", "tau2"]
equations = """
  pos1' = vel1; pos2' = vel2
  vel1' = (I2*f1 - m12*f2) / (m11*I2 - m12^2)
  vel2' = (m11*f2 - m12*f1) / (m11*I2 - m12^2)
  h = 0.3*m2*r2; m11 = I1 + I2 + 0.09*m2 + 2*h*cos(pos2); m12 = I2 + h*cos(pos2)
  g2 = 9.81*m2*r2*sin(pos1 + pos2)
  f1 = tau1 + h*sin(pos2)*(2*vel1*vel2 + vel2^2) - 9.81*0.3*(m1 + m2)*sin(pos1) - g2 - c1*tanh(20*vel1)
  f2 = tau2 - h*sin(pos2)*vel1^2 - g2 - c2*tanh(20*vel2)
"""
[parameters]
''' + "".join(f"{name} = {value}\n" for name, value in PUBLISHED.items())
HEATERS = '''
inputs = ["q1", "q2"]
outputs = ["T1", "T2"]
equations = """
  H1' = (a1*q1 + room - H1 + share*(H2 - H1)) / lag
  H2' = (a2*q2 + room - H2 + share*(H1 - H2)) / lag
  T1' = (H1 - T1) / sensor; T2' = (H2 - T2) / sensor
"""
parameters = { a1 = 0.5, a2 = 0.3, share = 0.3, lag = 150, sensor = 20, room = 21 }
'''


def arm_error(rows: Any, p: dict[str, float]) -> Any:
    """SciPy's predictions of half a second from a measured start: the RMSE of each position and speed."""

    def rates(_: float, s: Any, torque: Any) -> Any:
        h, hang = 0.3 * p["m2"] * p["r2"], 9.81 * p["m2"] * p["r2"] * np.sin(s[0] + s[1])
        shared = p["I2"] + h * np.cos(s[1])
        mass = [[p["I1"] + 0.09 * p["m2"] + 2 * shared - p["I2"], shared], [shared, p["I2"]]]
        force = torque + h * np.sin(s[1]) * np.array([2 * s[2] * s[3] + s[3] ** 2, -(s[2] ** 2)]) - hang
        force -= np.array([p["c1"], p["c2"]]) * np.tanh(20 * s[2:]) + [2.943 * (p["m1"] + p["m2"]) * np.sin(s[0]), 0]
        return [*s[2:], *np.linalg.solve(mass, force)]

    errors = []
    for part in np.split(rows[: len(rows) // 100 * 100], len(rows) // 100):
        state = part[0, 1:5]
        for row, following in zip(part, part[1:], strict=False):
            state = solve_ivp(rates, (row[0], following[0]), state, args=(row[5:7],), rtol=1e-7).y[:, -1]
            errors.append(state - following[1:5])
    return np.sqrt(np.mean(np.square(errors), axis=0)).round(4)


def main(folder: Path) -> None:
    heaters = f"--input 2,3 --output 4,5 --model {harness.write(HEATERS, 'heaters')}"
    jobs = [
        ("heater-step.csv", "--input 2 --output 3"),
        ("heater-step.csv", "--input 2 --output 3 --form first-order"),
        ("buck-fit.csv", f"--input input --output y --check {folder / 'buck-check.csv'}"),
        ("two-heaters.txt", "--input 2,3 --output 4,5"),
        ("two-heaters.txt", f"{heaters} --fit a1,a2,share,lag,sensor,room"),
    ]
    for log, options in jobs:
        fit = harness.identify(folder / log, *options.split()).summary
        harness.table(
            f"{log}: {fit['model']}", [{**fit["parameters"], "rmse": fit["rmse"], "validation": fit["validation_rmse"]}]
        )

    lines = (folder / "two-link-arm.csv").read_text().splitlines()
    (harness.SCRATCH / "arm.csv").write_text("\n".join(lines[:1399]))
    options = "--input tau1,tau2 --output pos1,pos2,vel1,vel2 --fit m1,r2,I1,I2,c1,c2"
    arm = harness.identify(harness.SCRATCH / "arm.csv", *options.split(), "--model", str(harness.write(ARM, "links")))
    unseen = np.loadtxt(lines[1399:], delimiter=",")
    sets = {"published": PUBLISHED, "fitted": PUBLISHED | arm.summary["parameters"]}
    harness.table("The arm's last 30 %", [{"": name, "rmse": arm_error(unseen, p)} for name, p in sets.items()])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
