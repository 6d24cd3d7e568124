"""How time and memory grow with the cases and the threads, and what noise and delay cost."""

import harness
import pendulum

HEATER = """
plant.transfer = "0.364 / (139*s + 1)"
controllers.pid = {{ kind = "pid", kp = 10, ki = 0.15, kd = 40 }}
task = {{ duration = 4000, cases = 50000, variables.size = [5, 20], reference.y = "size" }}
[loop]
period = 1
limits.u = [0, 255]
{}"""


def main() -> None:
    rows: list[dict[str, object]] = []
    for cases, threads in ((10_000, 1), (100_000, 1), (100_000, 2), (1_000_000, 2)):
        run = harness.run(pendulum.study(cases, pendulum.LQR), threads=threads)
        rows.append(
            {"cases": cases, "threads": threads, "CPU s": run.cpu, "wall s": run.wall, "peak MB": run.megabytes}
        )
    harness.table("The double pendulum with its LQR, by size", rows)

    noise = ", ".join(f"{state} = 1e-4" for state in pendulum.STATES)
    rigs = {
        "none": ("", ""),
        "noise on every output": (f"noise = {{ {noise} }}", "noise.y = 0.1"),
        "noise, and a delay of whole periods": (
            f"noise = {{ {noise} }}\ninput_delay = 0.01",
            "noise.y = 0.1\ninput_delay = 14",
        ),
        "noise, and a delay with a fraction": (
            f"noise = {{ {noise} }}\ninput_delay = 0.008",
            "noise.y = 0.1\ninput_delay = 13.9",
        ),
        "noise, and a delay drawn for each case": (
            f"noise = {{ {noise} }}\ninput_delay = [0.002, 0.008]",
            "noise.y = 0.1\ninput_delay = [10, 16]",
        ),
    }
    times = {}
    for name, (for_pendulum, for_heater) in rigs.items():
        studies = pendulum.study(16_384, pendulum.LQR, loop=for_pendulum), HEATER.format(for_heater)
        times[name] = [harness.run(study, repeats=3).cpu for study in studies]
    rows = [
        {"rig": name, "double pendulum, LQR": first / times["none"][0], "heater, PID": second / times["none"][1]}
        for name, (first, second) in times.items()
    ]
    harness.table("CPU time with noise and delay, against none", rows)


if __name__ == "__main__":
    main()
