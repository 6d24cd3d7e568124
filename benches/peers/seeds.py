"""The default network on eight seeds and three plants, and the paper's experiments over its eight."""

from statistics import median

import harness


def default_network(plant: str) -> dict[str, object]:
    study = harness.builtin(plant).split("[controllers.refined]")[0]
    runs = [harness.run(study.replace("seed = 1", f"seed = {seed}"), threads=2).summary for seed in range(1, 9)]
    networks = [run["controllers"]["network"] for run in runs]
    lead = [
        run["results"]["nominal"]["network"]["succeeded"] - run["results"]["nominal"]["lqr"]["succeeded"]
        for run in runs
    ]
    return {
        "plant": plant,
        "stable": f"{sum(network['stable'] for network in networks)} of 8",
        "largest output at zero": max(abs(u) for network in networks for u in network["output_at_operating_point"]),
        "worst slope error as trained, %": 100 * max(network["slope_error_as_trained"] for network in networks),
        "after the trim, %": 100 * max(network["slope_error"] for network in networks),
        "successes less the LQR's": f"{min(lead)} to {max(lead)}",
    }


def paper() -> None:
    study = harness.builtin("double-pendulum-paper").replace("repeats = 8", "")
    runs = [harness.run(study.replace("seed = 1", f"seed = {seed}"), threads=2).summary for seed in range(1, 9)]
    rows = []
    for name in ("paper", "paper-jittered", "shallow", "deep"):
        results = [run["results"]["nominal"][name] for run in runs]
        offsets = [1e3 * result["metrics"]["offset"] for result in results if result["succeeded"]]
        stable = sum(run["controllers"][name]["stable"] for run in runs)
        rows.append(
            {
                "network": name,
                "balances": len(offsets),
                "stable": stable,
                "median offset, mm": median(offsets) if offsets else "-",
            }
        )
    harness.table("The paper's networks, of 8 seeds", rows)

    def ratios(name: str, scenario: str, metric: str) -> str:
        pairs = [[run["results"][scenario][one]["metrics"][metric] for one in (name, "shallow")] for run in runs]
        values = [deep / shallow for deep, shallow in pairs if deep is not None]
        return f"{min(values):.3f} to {max(values):.3f}"

    claims = [("nominal", "angles"), ("nominal", "position"), ("nominal", "energy"), ("disturbed", "sway")]
    claims += [("perturbed", "angles"), ("perturbed", "energy")]
    deep = ("paper-jittered", "deep")
    rows = [
        {"measure": f"{metric}, {scenario}", **{name: ratios(name, scenario, metric) for name in deep}}
        for scenario, metric in claims
    ]
    harness.table("Deep over shallow, across the seeds", rows)


if __name__ == "__main__":
    harness.table(
        "The default network", [default_network(plant) for plant in ("double-pendulum", "rotary-pendulum", "quadrotor")]
    )
    paper()
