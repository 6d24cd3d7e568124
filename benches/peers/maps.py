"""The navigator in other people's worlds. `MAPS` names a folder with BARN's text and Nav2's maps,
which are not ours.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from typing import Any

import barn
import harness
import navigation

MAPS = Path(os.environ.get("MAPS") or sys.exit(__doc__)).resolve()
GUARDED = '[controllers.guarded]\nkind = "guarded"\n'


def challenge() -> None:
    worlds = barn.read(MAPS / "barn-even.txt")

    def drive(world: barn.World) -> Any:
        return harness.run(world.study() + GUARDED, f"barn-{world.index}").summary["results"]["nominal"]

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(drive, worlds))
    rows = [
        {
            "navigator": name,
            "succeeded": sum(result[name]["succeeded"] for result in results),
            "collisions": sum(result[name]["collisions"] for result in results),
            "score": mean(
                world.score(result[name]["time"]) if result[name]["succeeded"] else 0.0
                for world, result in zip(worlds, results, strict=True)
            ),
        }
        for name in ("affective", "guarded")
    ]
    harness.table(f"BARN, {len(worlds)} worlds at 1 m/s", rows)


def ros_map(name: str) -> dict[str, object]:
    world = f"world.map = {json.dumps(str(MAPS / f'{name}.yaml'))}\n"
    study = f'{world}task.cases = 100\ncontrollers.affective.kind = "affective"\n{GUARDED}'
    results = harness.run(study, threads=2).summary["results"]["nominal"]
    return {
        "map": name,
        **{navigator: navigation.cell(result) for navigator, result in results.items()},
        "million steps a second": navigation.speed(world) / 1e6,
    }


if __name__ == "__main__":
    challenge()
    harness.table("100 random pairs", [ros_map(name) for name in ("tb3_sandbox", "depot", "warehouse")])
