import copy
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import upright


@pytest.fixture
def gain(result):
    return copy.deepcopy(result.controllers["gain"])


@pytest.fixture
def pid():
    controllers = {"pid": {"kind": "pid", "kp": 2, "ki": 1}}
    study = upright.Study({"plant": {"transfer": "1/(s + 1)"}, "loop": {"period": 0.1}, "controllers": controllers})
    return study.run().controllers["pid"]


def test_any_array_gives_the_same_commands(gain):
    rows = np.random.default_rng(1).integers(-8, 8, (3_000, 2)) / 64
    expected = np.clip(-rows @ [[32], [8]], -6, 6)
    packed = np.zeros(len(rows), [("flag", "i1"), ("row", "f8", 2)])
    packed["row"] = rows
    unaligned = np.frombuffer(b"\0" + rows.tobytes(), offset=1).reshape(-1, 2)
    forms = [np.asfortranarray(rows), rows.repeat(2, 1)[:, ::2], packed["row"], unaligned, rows.tolist()]
    for given in [rows, *forms, *(rows.astype(kind) for kind in ("f4", ">f8", object)), pd.DataFrame(rows)]:
        np.testing.assert_array_equal(gain.step(given), expected, strict=True)
    np.testing.assert_array_equal(gain.step(rows[5]), expected[5], strict=True)
    backwards = pd.DataFrame({"rate": rows[:, 1], "other": 0, "angle": rows[:, 0]})
    for labelled in (backwards, backwards.to_records()):
        np.testing.assert_array_equal(gain.step(labelled), expected)
    assert gain.step(backwards.iloc[5]) == expected[5]
    assert gain.step((0, 0)) == 0 and gain.status == "engaged"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            [[1, 2, 3]],
            r"`measured` has shape \(3,\), but its shape must be \(2,\), or \(n, 2\) for a batch: angle, rate",
        ),
        ([np.zeros((2, 5))], r"shape \(2, 5\)"),
        ([np.zeros((0, 2))], r"shape \(0, 2\)"),
        ([np.zeros((3, 2)), np.zeros((2, 2))], r"`reference` .* must be \(2,\) or \(3, 2\)"),
        ([["a", "b"]], "must be real numbers"),
        ([[1j, 0]], "complex"),
        ([[[1, 2], [3]]], "must be real numbers"),
    ],
)
def test_a_wrong_shape_names_the_right_one(gain, arguments, cause):
    with pytest.raises(upright.InputError, match=cause):
        gain.step(*arguments)


def test_each_row_of_a_batch_has_its_own_memory(pid):
    measured = np.random.default_rng(2).normal(size=(20, 3, 1))
    together = np.array([pid.step(rows, [1]) for rows in measured])
    assert all(cell.shape == (3,) for cell in pid.memory.values()) and pid.status == ["engaged"] * 3
    with pytest.raises(upright.InputError, match="call `reset` first"):
        pid.step(0)
    for row in range(3):
        pid.reset()
        np.testing.assert_array_equal([pid.step(value, 1) for value in measured[:, row]], together[:, row])


def test_stepping_follows_the_simulation(result):
    trace, lqr = result.simulate("lqr", case=3)[:-1], copy.deepcopy(result.controllers["lqr"])
    commands = [lqr.step([row["measured(angle)"], row["rate"]])[0] for row in trace]
    np.testing.assert_array_equal(commands, trace["u"])


def test_a_pickle_goes_on_and_a_file_starts_afresh(pid, tmp_path):
    first = pid.step(0, 1)
    twin = pickle.loads(pickle.dumps(pid))
    pid.save(tmp_path / "kept.json")
    assert twin.step(0, 1) == pid.step(0, 1) != first == upright.Controller.load(tmp_path / "kept.json").step(0, 1)
    pid.take_over(0.25)
    assert pid.step(0, 1) == 0.25
    assert pid.step(np.nan, 1) == 0.25 and pid.status == "bad_sample"


def test_exported_c_passes_its_self_test(result, tmp_path):
    exported = result.controllers["lqr"].export(tmp_path)
    assert [file.name for file in exported.files] == ["lqr.h", "lqr.c", "lqr_test.c"]
    assert "on an AVR" in exported.step_time and exported.step_time in repr(exported)
    subprocess.run(["cc", "lqr.c", "lqr_test.c", "-lm", "-o", "test"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "test"], check=True)
    with pytest.raises(upright.InputError, match="ONNX holds networks"):
        result.controllers["lqr"].export(tmp_path, "onnx")


def test_a_controller_drives_a_simulated_rig(pendulum, result, tmp_path):
    tested = result.cases[(result.cases["controller"] == "lqr") & (result.cases["status"] == "succeeded")][0]
    rig = pendulum.rig(case=tested["case"])
    with ThreadPoolExecutor() as threads:
        played = threads.submit(rig.play, fast=True)
        driven = result.controllers["lqr"].drive(rig.port, tmp_path / "log.csv")
    assert driven["samples"] == 150 and played.result()["cost"] == pytest.approx(tested["cost"], rel=1e-4)


def test_a_navigator_steps_as_in_its_study_alone_or_in_a_batch(world):
    result = world.changed({"controllers": {"nav": {"kind": "guarded"}}}).run()
    trace, case = pd.DataFrame(result.simulate(case=2)), result.cases[2]
    ranges, poses = trace.filter(like="range_").to_numpy(), trace[["x", "y", "heading"]].to_numpy()
    goal, navigator = [case["goal_x"], case["goal_y"]], pickle.loads(pickle.dumps(result.controllers["nav"]))
    alone = np.array([navigator.step(*now, goal) for now in zip(ranges, poses, strict=True)])
    np.testing.assert_allclose(alone, trace[["speed", "turn_rate"]], atol=1e-6)

    navigator.reset()
    batch = [navigator.step([seen, seen], pose, [goal, pose[:2]]) for seen, pose in zip(ranges, poses, strict=True)]
    np.testing.assert_array_equal(batch, np.stack([alone, 0 * alone], axis=1))
    assert len(navigator.behaviour) == 2
    assert navigator.fitted(max_speed=0.01).step(ranges[0], poses[0], goal)[0] <= 0.01
    with pytest.raises(upright.InputError, match="unknown field `speed`"):
        navigator.fitted(speed=1)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_a_masked_measurement_is_a_bad_sample(result, dtype):
    controller = upright.Controller.from_json(result.controllers["gain"].to_json())
    measured = np.ma.array([[0, 0], [0, 1]], dtype, mask=[[False, False], [False, True]])
    for given in (measured, list(measured)):
        controller.reset()
        assert list(controller.step(given)[:, 0]) == [0, 0] and controller.status == ["engaged", "bad_sample"]
    with pytest.raises(upright.InputError, match="masked"):
        upright.Study({"plant": {"a": measured, "b": [[0], [1]]}})
