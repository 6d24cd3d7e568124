import json
import subprocess
import sys

import pytest
import upright

PENDULUM = {
    "plant": {
        "equations": "angle' = rate\nrate' = g*sin(angle) + u*cos(angle)",
        "parameters": {"g": [8, 10]},
    },
    "loop": {"period": 0.02, "limits": {"u": [-6, 6]}, "noise": {"angle": 1e-3}, "input_delay": [0, 0.03]},
    "task": {
        "duration": 3,
        "cases": 300,
        "start": {"angle": [-0.7, 0.7], "rate": [-1, 1]},
        "fail": "abs(angle) > 1",
        "success": "abs(angle) < 0.01",
        "cost": "angle^2 + 0.01*u^2",
        "metrics": {"effort": "rms(u)"},
    },
    "scenarios": {"heavy": {"parameters": {"g": 11}, "cases": 70}},
    "controllers": {"gain": {"kind": "gain", "k": [[32, 8]]}, "lqr": {"kind": "lqr", "q": [10, 1], "r": [0.1]}},
}

WORLD = {
    "world": {"generate": "scatter"},
    "task": {"cases": 30, "duration": 90},
    "controllers": {"nav": {"kind": "affective", "training": 20_000}},
}


@pytest.fixture(scope="session")
def pendulum():
    return upright.Study(PENDULUM)


@pytest.fixture(scope="session")
def result(pendulum):
    return pendulum.run()


@pytest.fixture(scope="session")
def world():
    return upright.Study(WORLD).train()


@pytest.fixture
def command(tmp_path):
    """Runs the `upright` command in the test's folder, and returns what it prints."""

    def run(*words):
        line = [sys.executable, "-m", "upright", *map(str, words)]
        output = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
        return json.loads(output) if "--json" in words else output

    return run
