"""A study's dict, with the objects in it that a file could not hold."""

import re
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upright import _convert, _native, _systems
from upright.errors import InputError


class Callables(dict[str, Callable[[NDArray[np.float64]], ArrayLike]]):
    """By name. Functions cannot be compared, so a mark that survives pickling tells one study's from another's."""

    def __init__(self) -> None:
        self.mark = uuid.uuid4()


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Dicts merge by key, unless the new one names a `kind`. Anything else replaces."""
    result = dict(base)
    for key, change in changes.items():
        merges = isinstance(base.get(key), Mapping) and isinstance(change, Mapping) and "kind" not in change
        result[key] = merged(base[key], change) if merges else change
    return result


def written(base: _native.Document, settings: Mapping[str, Any]) -> tuple[_native.Document, Callables]:
    """`base` with these settings for its text, and the callables among them."""
    if not isinstance(settings, Mapping):
        raise InputError("the settings must be a dict with the keys of a study file; `Study.load` reads a file")
    settings, callables, files = _with_plain_plant(dict(settings)), Callables(), {}
    if isinstance(settings.get("controllers"), Mapping):
        settings["controllers"] = dict(settings["controllers"])
        for name, given in settings["controllers"].items():
            if isinstance(given, _native.Controller | _native.Navigator):
                files[f"<{name}>"] = given.to_json()
                settings["controllers"][name] = {"kind": "saved", "file": f"<{name}>"}
            elif _systems.is_system(given):
                raise InputError(f"`{name}` is a system of python-control, which can be a plant but no controller")
            elif callable(given):
                callables[str(name)] = given
                settings["controllers"][name] = {"kind": "external"}
    return base.changed(_convert.toml(settings), files), callables


def _with_plain_plant(settings: dict[str, Any]) -> dict[str, Any]:
    plant = settings.get("plant")
    if _systems.is_system(plant):
        settings["plant"] = _systems.model(plant)
    elif isinstance(plant, Mapping) and _systems.is_system(plant.get("model")):
        settings["plant"] = {**plant, "model": _systems.model(plant["model"])}
    return settings


def check_new_parameters(before: Mapping[str, Any], after: Mapping[str, Any], text: str) -> None:
    """A plant that is written inline declares its parameters by naming them, so a misspelt change would add one."""
    old, new = (settings.get("plant", {}).get("parameters", {}) for settings in (before, after))
    for name in new:
        if name not in old and "model" not in after["plant"] and len(re.findall(rf"\b{re.escape(name)}\b", text)) < 2:
            raise InputError(f"nothing uses the new parameter `{name}`: the plant has {', '.join(old) or 'none'}")
