import multiprocessing
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import upright

# Each would run for minutes.
LONG = {
    "testing": {"task": {"cases": 2_000_000, "duration": 300}},
    "one case": {
        "task": {"cases": 1, "duration": 2e6, "start": {"angle": 0.1}},
        "loop": {"substeps": 64},
        "scenarios": None,
    },
    "training": {"controllers": {"net": {"kind": "network", "teacher": "lqr", "steps": 50_000_000}}},
    "refining": {
        "controllers": {"net": {"kind": "network", "teacher": "lqr", "steps": 50, "refine": True, "updates": 10**6}}
    },
    "tuning": {"tuning": {"budget": 1e11}, "controllers": {"lqr": {"kind": "lqr"}}},
}


@pytest.mark.parametrize("name", [*LONG, "navigating"])
def test_ctrl_c_stops_a_long_call_that_lets_other_threads_run(pendulum, world, name):
    study = (
        pendulum.changed(LONG[name]) if name in LONG else world.changed({"controllers": {"nav": {"training": 10**9}}})
    )
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        study.run()


def test_ctrl_c_ends_the_command(pendulum, tmp_path):
    (tmp_path / "long.toml").write_text(pendulum.changed({**LONG["training"], "loop": {"period": None}}).text)
    with subprocess.Popen(
        [sys.executable, "-m", "upright", "run", "long.toml"], cwd=tmp_path, stderr=subprocess.PIPE
    ) as process:
        assert process.stderr.readline().startswith(b"chosen")
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT


def test_progress_is_told_and_shown(pendulum, capsys):
    def listener(shares):
        if 0 < shares.get("training net", 0) < 1:
            raise InterruptedError

    study = pendulum.changed(LONG["training"])
    with pytest.raises(InterruptedError):
        study.run(progress=listener)
    threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        study.run(progress=True)
    assert "training net 0 %" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_can_run_a_study(pendulum, result):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(upright.Study.run, [pendulum]).cases["cost"], result.cases["cost"])
