"""The navigators on 1,000 worlds of each family, the paper's four cases, and speed beside IR-SIM."""

import json
import os
import random
from typing import Any

import harness

FAMILIES = ("scatter", "trap", "rooms", "corridor")
NAVIGATORS = "".join(f'controllers.{kind}.kind = "{kind}"\n' for kind in ("affective", "guarded", "random", "blend"))


def cell(result: dict[str, Any]) -> str:
    """Success, collisions, mean path and SPL."""
    length = f"{result['path_length']:.1f}" if result["succeeded"] else "-"
    return f"{100 * result['success_rate']:.1f} / {result['collisions']} / {length} / {result['spl']:.2f}"


def change(scenario: dict[str, Any], first: str, second: str, figure: str, scale: float = 1) -> str:
    """The paired difference, first less second, with half of its 95 % interval."""
    pair = next(pair for pair in scenario["comparisons"] if {pair["first"], pair["second"]} == {first, second})
    mean, high = pair[figure]["mean"], pair[figure]["interval"][1]
    return f"{scale * (mean if pair['first'] == first else -mean):+.1f} ± {scale * (high - mean):.1f}"


def families() -> None:
    def run(family: str, more: str = "") -> Any:
        return harness.run(f'world.generate = "{family}"\ntask.cases = 1000\n{NAVIGATORS}{more}', threads=2).summary

    clean, noisy = ([run(family, more) for family in FAMILIES] for more in ("", "robot.noise = 0.05"))
    together = run(FAMILIES[0], "".join(f'scenarios.{family}.generate = "{family}"\n' for family in FAMILIES[1:]))
    lines = {name: [cell(one["results"]["nominal"][name]) for one in clean] for name in together["controllers"]}
    lines["affective less guarded, m"] = [
        change(one["scenarios"]["nominal"], "affective", "guarded", "score") for one in clean
    ]
    lines["affective, trained on all four"] = [cell(results["affective"]) for results in together["results"].values()]
    lines["affective, 5 cm of noise"] = [cell(one["results"]["nominal"]["affective"]) for one in noisy]
    rows = [{"": name, **dict(zip(FAMILIES, cells, strict=True))} for name, cells in lines.items()]
    harness.table("Success in % / collisions / path in m / SPL", rows)


def paper() -> None:
    literal = 'kind = "affective"\nvariant = "paper"\nsurprise = "literal"\n'
    study = harness.builtin("navigation-paper").replace("cases = 300", "cases = 1000")
    summary = harness.run(f"{study}[controllers.case-3-literal]\n{literal}", threads=2).summary

    def figures(result: dict[str, Any]) -> str:
        steps = (result["time"] * result["succeeded"] + 450 * result["failed"]) / result["cases"] / 0.3
        collisions = result["collisions"] / result["cases"]
        return f"{100 * result['success_rate']:.0f} / {steps:.0f} / {result['path_length']:.1f} / {collisions:.2f}"

    def differences(scenario: dict[str, Any], first: str, second: str) -> str:
        scales = {"success": 100, "score": 1, "collisions": 1}
        return " / ".join(change(scenario, first, second, figure, scale) for figure, scale in scales.items())

    rows = [
        {"": name, **dict(zip(FAMILIES, (figures(one[name]) for one in summary["results"].values()), strict=True))}
        for name in summary["controllers"]
    ]
    harness.table("The paper's cases: success in % / steps / path in m / collisions", rows)
    pairs = [("case-2", "case-1"), ("case-3", "case-2"), ("case-3", "case-4")]
    rows = [
        {
            "": f"{first} less {second}",
            **dict(
                zip(FAMILIES, (differences(one, first, second) for one in summary["scenarios"].values()), strict=True)
            ),
        }
        for first, second in pairs
    ]
    harness.table("Paired: success in points / path in m / collisions", rows)


def speed(world: str) -> float:
    """The trained navigator's steps in a CPU second of the whole command, which also finds the shortest ways."""
    harness.run(f'{world}task.cases = 1\ncontrollers.nav.kind = "affective"', "trained")
    saved = '[controllers.nav]\nkind = "saved"\nfile = "trained/controllers/nav.json"'
    run = harness.run(f"{world}task.cases = 3000\n{saved}", repeats=3)
    return sum(run.column("end_time")) / 0.1 / run.cpu


def beside_ir_sim() -> None:
    """Both drive among the same twenty discs with eight sensors. IR-SIM is given its commands, and so does less."""
    os.environ["MPLBACKEND"] = "Agg"
    import irsim
    import numpy as np

    draw = random.Random(1)
    discs = [[draw.uniform(3, 13), draw.uniform(3, 13), draw.uniform(0.3, 0.9)] for _ in range(20)]
    lidar = {"name": "lidar2d", "range_max": 2.2, "angle_range": 2.75, "number": 8}
    robot = {"kinematics": {"name": "diff"}, "shape": {"name": "circle", "radius": 0.2}, "state": [1.5, 1, 0]}
    scene = {
        "world": {"width": 14, "height": 14, "step_time": 0.1, "collision_mode": "stop"},
        "robot": [{**robot, "goal": [13, 1, 0], "sensors": [lidar]}],
        "obstacle": [{"shape": {"name": "circle", "radius": radius}, "state": [x, y, 0]} for x, y, radius in discs],
    }
    path = harness.SCRATCH / "scene.yaml"
    path.write_text(json.dumps(scene))
    simulator = irsim.make(str(path), display=False, disable_all_plot=True, log_level="ERROR")
    circle, steps = np.array([[0.5], [1.0]]), 1000

    def drive() -> None:
        for _ in range(steps):
            simulator.step(circle)
        assert not simulator.robot.collision

    peer = steps / harness.timed(drive)[0]
    worlds = {"the same discs": f"world.discs = {discs}\n"} | {one: f'world.generate = "{one}"\n' for one in FAMILIES}
    speeds = {name: speed(world) for name, world in worlds.items()}
    rows = [
        {"world": name, "million steps a second": ours / 1e6, "times IR-SIM": ours / peer}
        for name, ours in speeds.items()
    ]
    harness.table(f"Speed. IR-SIM {irsim.__version__} makes {peer:.0f} steps a second", rows)


if __name__ == "__main__":
    families()
    paper()
    beside_ir_sim()
