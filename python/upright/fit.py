"""Fitting a plant to a measured log."""

import os
import tomllib
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upright import _convert, _native, _settings
from upright.errors import InputError, UprightWarning
from upright.study import File, Study


class Fit:
    """A fitted plant. It prints as the command's tables, and shows with its plots in a notebook."""

    def __init__(self, own: _native.Fit) -> None:
        self._own = own

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `upright identify --json` prints."""
        return self._own.summary()

    @property
    def parameters(self) -> dict[str, float]:
        """Each fitted parameter's value."""
        return dict(self.summary["parameters"])

    @property
    def model(self) -> dict[str, Any]:
        """The keys of its model file, which can be a study's `plant`."""
        return tomllib.loads(self._own.model())

    @cached_property
    def trace(self) -> NDArray[np.void]:
        """A structured array of `t`, each output as logged, and its `residual(...)`: the log less the model."""
        names, columns = zip(*self._own.signals(), strict=True)
        return _convert.records(names, np.column_stack(columns))

    def study(self) -> Study:
        """The starter study, which tunes a controller across the parameters' intervals."""
        if not self.summary["fits"]:
            raise InputError(f"the model cannot be tuned on, so it has no study: {self.summary['warnings'][-1]}")
        document = _native.Document("study", "").changed(self._own.starter_study("<fit>"), {"<fit>": self._own.model()})
        return Study._of(_native.Study(document, {}), _settings.Callables())

    def write(self, path: File) -> list[Path]:
        """Writes the model to `path`, and beside it the starter study and the plots."""
        return self._own.write(path)

    def __getstate__(self) -> bytes:
        return self._own.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._own = _native.Fit.from_bytes(state)

    def __repr__(self) -> str:
        return self._own.text() + "".join(f"Note: {note}\n" for note in self.summary["notes"])

    def _repr_html_(self) -> str:
        return self._own.html()


def identify(
    log: Any = None,
    *,
    input: Any,
    output: Any,
    time: Any = None,
    time_unit: str | None = None,
    period: float | None = None,
    encoding: str | None = None,
    input_interpolation: str | None = None,
    initial_input: float | Sequence[float] | None = None,
    form: str | None = None,
    order: int | None = None,
    model: File | Mapping[str, Any] | None = None,
    fit: str | Sequence[str] = (),
    segment: float | None = None,
    check: Any = None,
) -> Fit:
    """Fits a model to a log, with the options of `upright identify`.

    `log` and `check` are each a file, a data frame, a structured array or a dict of columns. `input`, `output` and
    `time` then name columns. Without a `log` they are the arrays themselves, with a column for each signal.
    """
    if log is None:
        log = {**_signals("u", input), **_signals("y", output)}
        input, output = ([name for name in log if name[0] == stem] for stem in "uy")
        if time is None and period is None:
            raise InputError("give the arrays' `time`, or the `period` between their rows")
        if time is not None:
            # A series' name may give its unit.
            heading = "time " + str(getattr(time, "name", None) or "")
            log[heading.strip()], time = time, heading.strip()
    if time is not None and period is not None:
        raise InputError("`time` and `period` both give the time: keep one")
    if model is None or isinstance(model, str | os.PathLike):
        document = None if model is None else _native.Document.open_model(model)
    else:
        document = _native.Document("model", _convert.toml(model))
    settings = {
        "inputs": _names(input, log),
        "outputs": _names(output, log),
        "time": None if time is None else _names(time, log)[0],
        "time_unit": time_unit,
        "period": period,
        "encoding": encoding,
        "input_interpolation": input_interpolation,
        "initial_input": [] if initial_input is None else np.ravel(_convert.numbers(initial_input)).tolist(),
        "form": form,
        "order": order,
        "model": document,
        "fit": fit.split(",") if isinstance(fit, str) else list(fit),
        "segment": segment,
        "check": None if check is None else _log(check, time_unit),
    }
    fitted = Fit(_native.Fit(_log(log, time_unit), settings))
    for warning in fitted.summary["warnings"]:
        warnings.warn(warning, UprightWarning, stacklevel=2)
    return fitted


def _heading(label: object) -> str:
    """The command takes a bare number for a column's place, so a label that is one must read otherwise."""
    return f"column_{label}" if str(label).isdigit() else str(label)


def _names(given: Any, log: Any) -> list[str]:
    names = [given] if np.ndim(given) == 0 else list(given)
    if not all(isinstance(name, str | int | np.integer) for name in names):
        raise InputError("with a `log`, `input` and `output` name its columns: leave it out to give arrays")
    labels = log.keys() if hasattr(log, "keys") else ()
    return [_heading(name) if name in labels else str(name) for name in names]


def _signals(stem: str, given: Any) -> dict[str, Any]:
    if isinstance(given, str):
        raise InputError(f"`{given}` names a column, but there is no `log`")
    array = _convert.numbers(given)
    if array.ndim != 2 or array.shape[1] == 1:
        return {stem: array}
    if array.shape[1] > array.shape[0]:
        raise InputError(f"a signal has shape {array.shape}, but its shape must be (samples, signals): transpose it")
    return {f"{stem}{place + 1}": column for place, column in enumerate(array.T)}


def _log(log: Any, time_unit: str | None) -> File | list[tuple[str, Any]]:
    if isinstance(log, str | os.PathLike):
        return log
    names = log.dtype.names if isinstance(log, np.ndarray) else log if hasattr(log, "keys") else None
    if names is None:
        raise InputError("a log is a file, a data frame, a structured array or a dict of columns")
    columns = [(_heading(name), log[name]) for name in names]
    # A data frame's index may be its time, unless it only counts the rows.
    if hasattr(log, "index") and (log.index.name is not None or log.index.dtype.kind in "mM"):
        columns.append((str(log.index.name or "time"), log.index))
    return [_column(name, values, time_unit) for name, values in columns]


def _column(name: str, values: Any, time_unit: str | None) -> tuple[str, Any]:
    """Dates and durations become seconds, and words become gaps, so that a column that is not used does no harm."""
    if getattr(getattr(values, "dtype", None), "kind", "") in ("m", "M"):
        if time_unit is not None:
            raise InputError(
                f"`{name}` holds dates or durations, which have their unit: leave out `time_unit` or that column"
            )
        moments = np.asarray(values, f"{values.dtype.kind}8[ns]")
        if isinstance(values, np.ma.MaskedArray):
            moments = np.where(np.ma.getmaskarray(values), np.array("NaT", moments.dtype), moments)
        return f"{name} (s)", (moments - moments[~np.isnat(moments)][:1]) / np.timedelta64(1, "s")
    try:
        return name, _convert.numbers(values)
    except (TypeError, ValueError):
        return name, np.full(len(values), np.nan)
