import json
from pathlib import Path

import control
import numpy as np
import pytest
import upright

PERIOD = 0.1
PLANT = control.ss(control.tf([2], [10, 11, 1]), inputs="u", outputs="y", name="plant")


def run_study(settings, limits):
    return upright.Study(
        {
            "plant": PLANT,
            "loop": {"period": PERIOD, "limits": limits},
            "task": {"duration": 20, "reference": {"y": 1}},
            "controllers": {"law": settings},
        }
    ).run()


def simulate_loop(system, times):
    sampled = control.c2d(PLANT, PERIOD, name="plant")
    loop = control.interconnect([sampled, system], inputs="y_ref", outputs=["y", "u"])
    return control.input_output_response(loop, times, np.ones(len(times))).outputs


@pytest.mark.parametrize("settings", [{"kind": "pid", "kp": 3, "ki": 0.5, "kd": 1}, {"kind": "lqr", "integral": True}])
def test_a_loop_in_python_control_repeats_the_simulation(settings):
    result = run_study(settings, None)
    system, trace = result.controllers["law"].to_statespace(), result.simulate()
    assert isinstance(system, control.StateSpace) and system.dt == PERIOD
    assert (system.input_labels, system.output_labels) == (["y", "y_ref"], ["u"])
    np.testing.assert_allclose(simulate_loop(system, trace["t"])[0], trace["y"], atol=1e-8)


def test_the_nonlinear_system_keeps_the_limits():
    result = run_study({"kind": "pid", "kp": 6, "ki": 1, "kd": 0}, {"u": [-1, 1]})
    trace = result.simulate()
    outputs, commands = simulate_loop(result.controllers["law"].to_iosystem(), trace["t"])
    assert commands.max() == 1
    np.testing.assert_allclose(outputs, trace["y"], atol=1e-8)


def test_a_static_gain_has_no_states(result):
    system = result.controllers["gain"].to_statespace()
    assert system.nstates == 0 and system.input_labels == ["angle", "rate"]
    np.testing.assert_allclose(system.D, [[-32, -8]])


@pytest.mark.parametrize("kind", ["bel", "emotion", "equations", "fuzzy-pid", "network", "tracking-network"])
def test_the_nonlinear_system_steps_as_the_controller_does(kind):
    controller = upright.Controller.load(Path(__file__).parents[2] / f"tests/suite/data/format-1/{kind}.json")
    system, output_count = controller.to_iosystem(), len(controller.outputs)
    stored = json.loads(controller.to_json())
    references = np.array(stored["operating_outputs"])[stored["tracked"]]
    measured = np.random.default_rng(1).normal(stored["operating_outputs"], 0.05, (10, output_count))
    signals = np.hstack([measured, np.tile(references, (10, 1))])
    response = control.input_output_response(system, controller.period * np.arange(10), signals.T, squeeze=False)
    np.testing.assert_allclose(response.outputs.T, [controller.step(row) for row in measured], atol=1e-9)
    if kind == "emotion":
        with pytest.raises(upright.InputError, match="no derivative"):
            controller.to_statespace()
