"""Exported C: a network's speed beside a hand-written loop, and each kind's cost on a Cortex-M4.

It needs arm-none-eabi-gcc and qemu-system-arm.
"""

import re
import subprocess
from pathlib import Path

import harness

DATA = harness.ROOT / "tests/suite/data"
ARM = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
CALLS = 100


def shell(line: str, folder: Path) -> str:
    return subprocess.run(line, shell=True, cwd=folder, capture_output=True, text=True, check=True).stdout


def export(controller: Path) -> Path:
    """As `law`, whatever its name."""
    folder = harness.SCRATCH / f"{controller.parents[1].name}-{controller.stem}"
    folder.mkdir()
    (folder / "law.json").write_text(controller.read_text())
    shell(f"{harness.UPRIGHT} export law.json --to c --out .", folder)
    return folder


def speed(folder: Path) -> None:
    tables = re.findall(r"static const float (?:weights|bias)\d.*?};", (folder / "law.c").read_text(), re.DOTALL)
    (folder / "tables.h").write_text("\n".join(tables).replace(" OWN_FLASH", ""))
    here, rows = Path(__file__).parent, []
    (folder / "linear.c").write_text(re.sub(r"= own_elu\((.*)\)", r"= \1", (folder / "law.c").read_text()))
    for options in ("-O3", "-O3 -march=native", "-O2"):
        build = f"cc {options} -I. {here}/network_by_hand.c {here}/network_timing.c -o timing"
        ours, theirs = map(float, shell(f"{build} law.c -lm && ./timing check", folder).split())
        linear = float(shell(f"{build} linear.c -lm && ./timing", folder).split()[0])
        times = {"exported, ns": ours, "by hand, ns": theirs, "ratio": theirs / ours, "without ELU, ns": linear}
        rows.append({"options": options, **times})
    harness.table("One call of the 6-9-9-9-1 network", rows)


def cost(folder: Path) -> dict[str, object]:
    """Instructions are counted over the first periods of the self-test, with QEMU logging each."""
    test = (folder / "law_test.c").read_text().replace("sizeof rows / sizeof rows[0]", str(CALLS))
    (folder / "short.c").write_text(test)
    shell(f"{ARM} -O2 -fstack-usage -c law.c", folder)
    link = "--specs=rdimon.specs -Wl,--section-start=.vectors=0"
    shell(f"{ARM} -O2 {link} {DATA}/cortex-m4.c short.c law.o -lm -o short", folder)
    emulator = "qemu-system-arm -M mps2-an386 -nographic -semihosting-config enable=on,target=native"
    stepping = (
        "-singlestep" if "-singlestep" in shell("qemu-system-arm -help", folder) else "-accel tcg,one-insn-per-tb=on"
    )
    shell(f"{emulator} {stepping} -d exec,nochain -D trace.txt -kernel short", folder)
    own = set(shell("arm-none-eabi-nm --just-symbols law.o", folder).split()) - {"law_init"}
    instructions = sum(line.split()[-1] in own for line in (folder / "trace.txt").read_text().splitlines())
    cells = re.findall(r"cells\[(\d+)\]", (folder / "law.h").read_text())[0]
    return {
        "controller": folder.name,
        "flash, bytes": int(shell("arm-none-eabi-size law.o", folder).split()[6]),
        "state": 4 * int(cells),
        "stack": sum(int(line.split("\t")[1]) for line in (folder / "law.su").read_text().splitlines()),
        "instructions": round(instructions / CALLS),
    }


if __name__ == "__main__":
    studies = {name: (DATA / f"{name}.toml").read_text() for name in ("kinds", "tracking-kinds")}
    studies["pendulum"] = harness.builtin("double-pendulum").split("[controllers.refined]")[0]
    runs = [harness.run(text, name, threads=2) for name, text in studies.items()]
    folders = [export(file) for run in runs for file in sorted((run.folder / "controllers").iterdir())]
    speed(folders[-1])
    harness.table("On a Cortex-M4, at -O2", [cost(folder) for folder in folders])
