import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.signal
import upright

TIME = np.arange(600) * 0.1
INPUT = np.repeat([0.0, 1, -0.5, 2, 0.5, 1], 100)
OUTPUT = scipy.signal.lsim(([3], [2, 1]), INPUT, TIME, interp=False)[1] + np.random.default_rng(1).normal(0, 0.01, 600)
LOG = pd.DataFrame({"time": TIME, "u": INPUT, "y": OUTPUT})


def test_arrays_frames_and_files_give_the_commands_fit(command, tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)
    expected = command("identify", "log.csv", "--input", "u", "--output", "y", "--json")
    assert upright.identify(tmp_path / "log.csv", input="u", output=3).summary == expected
    assert [expected["parameters"][name] for name in ("gain", "lag")] == pytest.approx([3, 2], rel=0.01)

    dated = LOG[["u", "y"]].set_index(pd.date_range("2020-01-01", periods=600, freq="100ms", tz="UTC"))
    logs = [LOG.assign(remark="fine"), LOG.set_index("time"), dated, LOG.to_records(index=False), LOG.to_dict("list")]
    fits = [upright.identify(log, input="u", output="y") for log in logs]
    fits += [upright.identify(input=list(INPUT), output=OUTPUT[:, None], time=TIME)]
    fits += [upright.identify(input=LOG["u"], output=LOG["y"], period=0.1)]
    fits += [upright.identify(input=INPUT, output=OUTPUT, time=(1000 * LOG["time"]).rename("t_ms"))]
    fits += [
        upright.identify(LOG.assign(time_ms=pd.to_timedelta(TIME, "s")).drop(columns="time"), input="u", output="y")
    ]
    fits += [upright.identify(pd.DataFrame(LOG.to_numpy()), time=0, input=1, output=2)]
    for fit in fits:
        assert fit.parameters == pytest.approx(expected["parameters"], rel=1e-6, abs=1e-9)


def test_own_equations_lead_to_a_controller(tmp_path):
    model = {"equations": "y' = (k*u - y)/lag", "parameters": {"k": 1, "lag": 1}}
    gappy = LOG.assign(y=LOG["y"].where(LOG.index != 7))
    fit = pickle.loads(
        pickle.dumps(upright.identify(gappy, input="u", output="y", model=model, fit="k,lag", check=LOG))
    )
    assert fit.model["parameters"] == pytest.approx({"k": 3, "lag": 2}, rel=0.01)
    assert len(fit.trace) == 599 and fit.trace["residual(y)"].std() == pytest.approx(0.01, rel=0.1)
    assert "from row 7 on" in str(fit.summary["notes"]) and "<svg" in fit._repr_html_() and "lag" in repr(fit)
    summary = fit.study().run().summary
    assert summary["controllers"]["pid"]["stable"]
    assert upright.Study.load(fit.write(tmp_path / "lag.toml")[1]).run().summary["results"] == summary["results"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"input": INPUT, "output": OUTPUT[1:], "period": 0.1}, "`y` has 599 rows, but `u` has 600"),
        ({"input": INPUT, "output": OUTPUT}, "or the `period` between"),
        ({"input": INPUT, "output": OUTPUT, "time": TIME[::-1]}, "row 1 of the log: time goes backwards"),
        ({"input": INPUT, "output": OUTPUT * np.nan, "period": 0.1}, "row 0 of the log: `y` is `NaN`"),
        ({"input": [INPUT, INPUT], "output": OUTPUT, "period": 0.1}, "transpose it"),
        ({"log": LOG, "input": "u", "output": "y", "form": "third-order"}, "first-order"),
        ({"log": LOG, "input": INPUT, "output": OUTPUT}, "name its columns"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(upright.InputError, match=cause):
        upright.identify(**arguments)


def test_a_poor_fit_warns():
    with pytest.warns(upright.UprightWarning) as caught:
        upright.identify(input=INPUT, output=np.sign(np.sin(TIME**1.5)), period=0.1)
    assert any("no model fits" in str(warning.message) for warning in caught)


def test_masked_elements_are_missing():
    is_masked = np.arange(600) % 50 == 7
    expected = upright.identify(input=INPUT, output=np.where(is_masked, np.nan, OUTPUT), time=TIME).summary
    output = np.ma.array(np.where(is_masked, -999, OUTPUT), mask=is_masked)
    table = np.ma.array(LOG.assign(y=output.data).to_records(index=False).view(np.ndarray))
    table["y"][is_masked] = np.ma.masked
    instants = np.ma.array((TIME * 1000).round().astype("m8[ms]"), mask=is_masked)
    for fit in [
        upright.identify(input=INPUT, output=output, time=TIME),
        upright.identify({"time": TIME, "u": INPUT, "y": output}, input="u", output="y"),
        upright.identify(table, input="u", output="y"),
        upright.identify(input=INPUT, output=output.data, time=instants),
    ]:
        assert fit.summary["rows"] == 588 and fit.parameters == pytest.approx(expected["parameters"], abs=1e-6)


def test_files_of_pandas_and_scipy_are_read_or_named(tmp_path):
    expected = upright.identify(LOG, input="u", output="y").parameters
    LOG.assign(time=pd.to_timedelta(TIME, "s")).to_csv(tmp_path / "timedelta.csv", index=False)
    assert upright.identify(tmp_path / "timedelta.csv", input="u", output="y").parameters == pytest.approx(
        expected, abs=1e-6
    )
    LOG.rename(columns={"y": "温度"}).to_csv(tmp_path / "japanese.csv", index=False, encoding="shift_jis")
    fit = upright.identify(tmp_path / "japanese.csv", input="u", output="温度", encoding="shift_jis")
    assert fit.parameters == pytest.approx(expected, abs=1e-6)
    for version in "45":
        scipy.io.savemat(tmp_path / "log.mat", LOG.to_dict("list"), format=version)
        with pytest.raises(upright.InputError, match="MATLAB MAT-file.*writetable"):
            upright.identify(tmp_path / "log.mat", input="u", output="y")


def test_several_signals_give_a_state_space_model_with_the_plants_gains():
    a, b, c = np.diag([-0.5, -2.0]), np.array([[1.0, 0.2], [-0.6, 2.0]]), np.array([[1.0, 1.0], [0.5, -1.0]])
    generator = np.random.default_rng(2)
    inputs = np.repeat(generator.normal(size=(120, 2)), 5, axis=0)
    outputs = scipy.signal.lsim((a, b, c, np.zeros((2, 2))), inputs, TIME)[1] + generator.normal(0, 0.002, (600, 2))
    fit = upright.identify(input=inputs, output=outputs, time=TIME, order=2)
    gains = [fit.parameters[f"gain(y{row}, u{column})"] for row in (1, 2) for column in (1, 2)]
    assert gains == pytest.approx((-c @ np.linalg.inv(a) @ b).ravel(), abs=0.01)
    assert fit.summary["input_interpolation"] == "linear"


def test_a_log_may_start_at_its_step():
    fit = upright.identify(input=INPUT[100:200], output=OUTPUT[100:200], period=0.1, initial_input=0)
    assert [fit.parameters["gain"], fit.parameters["lag"]] == pytest.approx([3, 2], rel=0.02)
    with pytest.raises(upright.InputError, match="input_interpolation"):
        upright.identify(LOG, input="u", output="y", input_interpolation="cubic")
