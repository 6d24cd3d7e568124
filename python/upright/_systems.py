"""python-control's linear systems as models. The package is never imported: whoever has a system has it already."""

import re
import sys
from typing import Any

import numpy as np

from upright.errors import InputError

_RESERVED_NAMES = ("t", "pi", "deg", "and", "or", "not")


def is_system(given: object) -> bool:
    return isinstance(given, getattr(sys.modules.get("control"), "InputOutputSystem", ()))


def model(system: Any) -> dict[str, Any]:
    """The keys of its model file."""
    control = sys.modules["control"]
    if not isinstance(system, control.TransferFunction | control.StateSpace):
        raise InputError("of python-control's systems, a plant can be a transfer function or a state-space system")
    if isinstance(system, control.TransferFunction) and system.issiso() and not system.dt:
        above, below = (_polynomial(side[0][0]) for side in (system.num, system.den))
        inputs, outputs, _ = _choose_names(system, 0, {})
        return {"inputs": inputs, "outputs": outputs, "transfer": f"({above}) / ({below})"}

    a, b, c, d = _matrices(system)
    measured_states = {
        output: int(np.argmax(row))
        for output, row in enumerate(c)
        if np.count_nonzero(row) == 1 and row.max() == 1 and not d[output].any()
    }
    inputs, outputs, states = _choose_names(system, len(a), measured_states)
    signals = {"inputs": inputs, "outputs": outputs}
    # An output that is just its state's name needs no equation.
    measured = [
        (name, _sum([*row, *through], states + inputs)) for name, row, through in zip(outputs, c, d, strict=True)
    ]
    left = "next({})" if system.dt else "{}'"
    lines = [
        f"{left.format(name)} = {_sum([*x, *u], states + inputs)}" for name, x, u in zip(states, a, b, strict=True)
    ]
    lines += [f"{name} = {terms}" for name, terms in measured if terms != f"1.0*{name}"]
    period = float(system.dt) if system.dt and system.dt is not True else None
    return {**signals, "equations": "\n".join(lines) + "\n", "period": period}


def _matrices(system: Any) -> tuple[Any, Any, Any, Any]:
    """Each entry of a transfer matrix gets states of its own, since a minimal form would need Slycot."""
    control = sys.modules["control"]
    if isinstance(system, control.TransferFunction):
        outputs, inputs = np.eye(system.noutputs), np.eye(system.ninputs)
        places = [(i, j) for i in range(system.noutputs) for j in range(system.ninputs)]
        apart = control.append(*(control.ss(system[i, j]) for i, j in places))
        spread, gather = inputs[[j for _, j in places]], outputs[:, [i for i, _ in places]]
        return apart.A, apart.B @ spread, gather @ apart.C, gather @ apart.D @ spread
    return system.A, system.B, system.C, system.D


def claim_name(name: str, used_names: set[str]) -> str:
    """Adds `name` to `used_names`, with as many `_` appended as make it new, and returns it."""
    while name in used_names:
        name += "_"
    used_names.add(name)
    return name


def _choose_names(system: Any, state_count: int, measured_states: dict[int, int]) -> list[list[str]]:
    """Distinct names for the inputs, the outputs and the states.

    Where names collide, one that the user gave precedes a default, and then an input or an output precedes a state.
    `measured_states` maps an output's index to that of the state that it equals, whose name it may share.
    """
    labels = {"u": system.input_labels, "y": system.output_labels, "x": system.state_labels or [""] * state_count}
    given = {(stem, index): _convert_label(label) for stem in labels for index, label in enumerate(labels[stem])}
    preferred = {
        (stem, index): name or (stem if stem != "x" and len(labels[stem]) == 1 else f"{stem}{index + 1}")
        for (stem, index), name in given.items()
    }
    aliases = {
        ("y", output): ("x", state)
        for output, state in measured_states.items()
        if preferred["y", output] == preferred["x", state]
    }
    names, used_names = {}, set(_RESERVED_NAMES)
    for key in sorted(given, key=lambda key: not given[key]):
        signal = aliases.get(key, key)
        if signal not in names:
            names[signal] = claim_name(preferred[key], used_names)
        names[key] = names[signal]
    return [[names[stem, index] for index in range(len(labels[stem]))] for stem in labels]


def _convert_label(label: str) -> str:
    """`label` with `_` for what an equation cannot hold. It is empty for a default such as `u[0]`."""
    name = "" if re.fullmatch(r"[uxy]\[\d+\]", label) else "_".join(re.findall(r"\w+", label))
    return name if name.isidentifier() else ""


def _sum(weights: list[float], terms: list[str]) -> str:
    return " + ".join(f"{float(weight)!r}*{term}" for weight, term in zip(weights, terms, strict=True) if weight) or "0"


def _polynomial(coefficients: list[float]) -> str:
    return _sum(coefficients, [f"s^{power}" for power in reversed(range(len(coefficients)))])
