import io
import json
import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
import upright

PLANT = {"transfer": "2*exp(-0.5*s) / ((s + 1)*(10*s + 1))"}


@pytest.mark.parametrize("name", ["pendulum", "world"])
def test_python_and_the_command_agree(name, request, command, tmp_path):
    study = request.getfixturevalue(name)
    (tmp_path / "study.toml").write_text(study.text)
    result = study.run(threads=1)

    assert result.summary == command("run", "study.toml", "--out", "theirs", "--json")
    assert result.write(tmp_path / "ours").read_text() == (tmp_path / "theirs/report.html").read_text()
    pd.testing.assert_frame_equal(
        pd.DataFrame(result.cases), pd.read_csv(tmp_path / "theirs/cases.csv"), check_exact=True
    )
    trace = pd.read_csv(io.StringIO(command("simulate", "study.toml", "--case", 7)))
    for ours in (result.simulate(case=7), study.simulate(case=7, saved=tmp_path / "theirs")):
        pd.testing.assert_frame_equal(pd.DataFrame(ours), trace, check_exact=True)
    assert repr(result) in command("run", "study.toml")


@pytest.mark.parametrize("name", upright.studies())
def test_a_built_in_study_is_the_same_as_a_dict(name):
    study = upright.Study.load(name)
    assert json.dumps(tomllib.loads(upright.Study(study.settings).text), sort_keys=True) == json.dumps(
        study.settings, sort_keys=True
    )


def test_a_dict_keeps_its_order_and_its_text():
    parameters = {"a": {"mean": 1, "deviation": 0.1}, "b": np.array([1.0, 2.0]), "c": np.float32(0.5)}
    name = 'a "b"\\ é.c'
    settings = {
        "plant": {"equations": 'x\' = -a*x + b*c*u # """ \\n\n', "parameters": parameters},
        "loop": {"period": 0.1, "limits": {"u": (-np.inf, 1)}, "substeps": None},
        "controllers": {name: {"kind": "none"}},
    }
    read = upright.Study(settings).settings
    assert list(read["plant"]["parameters"].items()) == [("a", parameters["a"]), ("b", [1, 2]), ("c", 0.5)]
    assert read["plant"]["equations"] == settings["plant"]["equations"]
    assert read["loop"] == {"period": 0.1, "limits": {"u": [-np.inf, 1]}} and list(read["controllers"]) == [name]


def test_changes_merge_replace_and_remove(pendulum, result):
    changes = {"task": {"cases": 5}, "scenarios": None, "controllers": {"gain": None, "lqr": {"kind": "none"}}}
    changed = pendulum.changed({**changes, "controllers": {**changes["controllers"], "old": result.controllers["lqr"]}})
    cases = changed.run().cases
    assert list(cases["controller"]) == ["lqr"] * 5 + ["old"] * 5 and set(cases["status"][:5]) == {"failed"}
    assert list(cases["cost"][5:]) == list(result.cases[result.cases["controller"] == "lqr"]["cost"][:5])
    assert pendulum.cases == 300 and pendulum.with_seed(4).changed({}).run().summary == pendulum.run(seed=4).summary


def test_analysis_is_the_commands(command):
    assert upright.analyze("cart-pole") == command("analyze", "cart-pole", "--json")
    assert upright.analyze({"transfer": "1/(s + 1)^3"})["ultimate_gain"] == pytest.approx(8)


def test_errors_are_exceptions_with_the_commands_messages(tmp_path, result):
    path = tmp_path / "study.toml"
    path.write_text('[plant]\ntransfer = "1/s"\n[loop]\nperod = 0.1\n')
    with pytest.raises(upright.InputError, match="did you mean `period`") as raised:
        upright.Study.load(path)
    told = subprocess.run([sys.executable, "-m", "upright", "run", path], capture_output=True, text=True)
    assert (told.returncode, told.stderr) == (2, f"error: {raised.value}\n")
    with pytest.raises(upright.JobError, match="cannot write"):
        result.write(path / "below-a-file")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: upright.Study("study.toml"), "Study.load"),
        (lambda: upright.Study({"plant": {"transfer": {1, 2}}}), "`transfer` holds a set"),
        (lambda: upright.Study({"plant": PLANT}).run(), "no controller"),
        (lambda: upright.Study({"plant": PLANT, "controllers": {"a": {"kind": "external"}}}), "none was given"),
        (lambda: upright.Study({"plant": PLANT}).changed({"plant": {"parameters": {"K": 2}}}), "nothing uses .* `K`"),
        (lambda: upright.Study({"plant": {**PLANT, "period": 1}}), r"`period` goes in \[loop\]"),
        (lambda: upright.Study.load("heater").run(threads=0), "`threads` must be from 1"),
        (lambda: upright.Study.load("heater").run(seed=-1), "`seed` must be a whole number"),
        (lambda: upright.Study.load("heater").simulate("nobody"), "unknown controller"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_a_notebook_gets_the_table_and_plots_with_names_as_text():
    page = upright.Study({"plant": PLANT, "controllers": {"<b>x": {"kind": "pid"}}}).run()._repr_html_()
    assert "<table>" in page and page.count("<svg") == 2
    assert "&lt;b&gt;x" in page and "<b>x" not in page
