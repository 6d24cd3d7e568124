"""Controllers as systems of python-control, for the methods of `Controller`."""

import importlib
import re
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upright import _native, _systems

Numbers = NDArray[np.float64]


def build_statespace(controller: _native.Controller, tracked: Sequence[int], matrices: Sequence[Numbers]) -> Any:
    return _import_control().ss(*matrices, **_describe_system(controller, tracked))


def build_iosystem(
    controller: _native.Controller,
    tracked: Sequence[int],
    state_names: Sequence[str],
    compute_next_state: Callable[[Numbers, Numbers], Numbers],
) -> Any:
    input_count, used_names = len(controller.inputs), set[str]()

    def update_state(time: float, state: Numbers, signals: Numbers, parameters: object) -> Numbers:
        return compute_next_state(state, signals)

    def compute_commands(time: float, state: Numbers, signals: Numbers, parameters: object) -> Numbers:
        return compute_next_state(state, signals)[:input_count]

    states = [_systems.claim_name("_".join(re.findall(r"\w+", name)), used_names) for name in state_names]
    return _import_control().nlsys(
        update_state, compute_commands, states=states, **_describe_system(controller, tracked)
    )


def _describe_system(controller: _native.Controller, tracked: Sequence[int]) -> dict[str, Any]:
    """The keywords that give python-control its name, its period and its signals."""
    used_names = {*controller.outputs, *controller.inputs}
    references = [_systems.claim_name(f"{controller.outputs[index]}_ref", used_names) for index in tracked]
    return {
        "name": re.sub(r"\W", "_", controller.name) or None,
        "dt": controller.period,
        "inputs": controller.outputs + references,
        "outputs": controller.inputs,
    }


def _import_control() -> ModuleType:
    try:
        return importlib.import_module("control")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("this conversion needs python-control: run `pip install control`") from error
