import numpy as np
import pytest
import upright


def feedback(observations):
    return -(32 * observations[:, 0] + 8 * observations[:, 1])


class Stepped:
    """One of Upright's own controllers, seen from outside."""

    def __init__(self, controller):
        self.controller = controller

    def reset(self, cases):
        self.controller.reset()

    def __call__(self, observations):
        assert np.isfinite(observations).all()
        return self.controller.step(observations[:, :1], observations[:, 1:])


def assert_judged_alike(result, first, second):
    ours, theirs = (result.cases[result.cases["controller"] == name] for name in (first, second))
    assert list(ours["status"]) == list(theirs["status"])
    np.testing.assert_array_equal(ours["cost"], theirs["cost"])


@pytest.mark.parametrize("changes", [{"task": {"cases": 5_000}}, {"safety": {"engage": "abs(angle) < 0.4"}}])
def test_a_callable_meets_the_same_cases_noise_limits_and_gate(pendulum, changes, tmp_path):
    result = pendulum.changed({"controllers": {"mine": feedback}}).changed(changes).run()
    assert_judged_alike(result, "gain", "mine")
    assert 0 < result.summary["results"]["nominal"]["mine"]["failed"] < result.study.cases
    assert result.controllers["mine"] is feedback and result.summary["controllers"]["mine"]["stable"] is None
    np.testing.assert_array_equal(result.simulate("mine", case=9)["u"], result.simulate("gain", case=9)["u"])
    assert "mine" in result.write(tmp_path).read_text()
    assert sorted(file.stem for file in (tmp_path / "controllers").iterdir()) == ["gain", "lqr"]


def test_a_callable_may_keep_state_through_scenarios_and_sweeps():
    study = upright.Study(
        {
            "plant": {"transfer": "k/(s + 1)^2", "parameters": {"k": [1, 2]}},
            "loop": {"period": 0.1, "sensor_delay": 0.15},
            "task": {"duration": 20, "reference": {"y": "step(t - 1)"}, "success": "abs(y - 1) < 0.02"},
            "sweeps": {"k": [0.1, 12]},
            "controllers": {"pid": {"kind": "pid", "kp": 1, "ki": 0.5}},
        }
    )
    twin = Stepped(study.run().controllers["pid"])
    result = study.changed({"controllers": {"twin": twin, "again": twin}}).run()
    assert_judged_alike(result, "pid", "twin")
    assert_judged_alike(result, "pid", "again")
    curves = result.summary["sweeps"]["k"]["controllers"]
    assert curves["twin"]["success_rate"] == curves["pid"]["success_rate"] and {0, 1} <= set(
        curves["pid"]["success_rate"]
    )


def test_a_callable_navigates(tmp_path):
    def straight(observations):
        ahead, left = observations[:, -3], observations[:, -2]
        return np.column_stack([ahead, 4 * np.arctan2(left, ahead)])

    task = {"start": {"x": 0, "y": 0}, "goal": {"x": 5, "y": 0}, "duration": 30}
    scenarios = {"blocked": {"discs": [[2.5, 0, 0.5]]}}
    settings = {"world": {"discs": []}, "task": task, "scenarios": scenarios, "controllers": {"mine": straight}}
    result = upright.Study(settings).run()
    assert list(result.cases["status"]) == ["succeeded", "failed"] and list(result.cases["collisions"]) == [0, 1]
    assert result.cases["path_length"][0] == pytest.approx(4.7, abs=0.05)
    assert result.simulate()["x"][-1] == pytest.approx(4.7, abs=0.05) and result.write(tmp_path).exists()


def test_its_exception_is_the_runs(pendulum):
    def broken(observations):
        raise KeyError("my own")

    with pytest.raises(KeyError, match="my own"):
        pendulum.changed({"controllers": {"mine": broken}}).run()


@pytest.mark.parametrize(
    ("controllers", "cause"),
    [
        ({"mine": lambda seen: seen}, r"its shape must be \(\d+, 1\): a row for each case"),
        ({"mine": lambda seen: None}, "it is None"),
        ({"mine": lambda seen: (seen[:, :1], None)}, "return only the commands"),
        ({"mine": feedback, "pupil": {"kind": "network", "teacher": "mine"}}, "built on an external controller"),
    ],
)
def test_a_misfit_is_named(pendulum, controllers, cause):
    with pytest.raises(upright.InputError, match=cause):
        pendulum.changed({"controllers": controllers}).run()


def test_a_command_that_is_nan_fails_its_case(pendulum, world):
    for study, inputs in [(pendulum, 1), (world, 2)]:
        result = study.changed({"controllers": {"nan": lambda seen, n=inputs: np.full((len(seen), n), np.nan)}}).run()
        assert result.summary["results"]["nominal"]["nan"]["failed"] == study.cases
