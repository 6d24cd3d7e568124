"""Turns the BARN challenge's worlds, as text, into studies: `python benches/peers/barn.py WORLDS.txt FOLDER`.

Each world is a line `world INDEX REFERENCE_LENGTH`, and then 64 rows of 30 cells in which `#` is a cylinder.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

STUDY = """\
# World {index} of the BARN challenge. Its reference path is {reference} m long.

[world]
discs = {discs}

[robot]
radius = 0.267                 # round a Clearpath Jackal
max_speed = 1

[task]
start = {{ x = -2.25, y = 3, heading = 1.57 }}
goal = {{ x = -2.25, y = 13 }}
tolerance = 1
duration = 100
collision = "fail"

[controllers.affective]
kind = "affective"
"""


@dataclass
class World:
    index: int
    reference: float
    rows: list[str]

    def study(self) -> str:
        cells = [(column, row) for row, line in enumerate(self.rows) for column, cell in enumerate(line) if cell == "#"]
        discs = [[round(-4.425 + 0.15 * column, 3), round(0.075 + 0.15 * row, 3), 0.075] for column, row in cells]
        return STUDY.format(index=self.index, reference=self.reference, discs=discs)

    def score(self, seconds: float) -> float:
        """The challenge's score for a success. The best is 0.5."""
        optimal = self.reference / 2
        return optimal / min(max(seconds, 2 * optimal), 8 * optimal)


def read(path: Path) -> list[World]:
    worlds = []
    for line in path.read_text().splitlines():
        if line.startswith("world "):
            _, index, reference = line.split()
            worlds.append(World(int(index), float(reference), []))
        elif worlds and line:
            worlds[-1].rows.append(line)
    return worlds


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for world in read(Path(sys.argv[1])):
        (folder / f"barn-{world.index}.toml").write_text(world.study())
