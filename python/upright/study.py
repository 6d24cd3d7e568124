"""Studies, and what running them gives."""

from __future__ import annotations

import os
import tomllib
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from upright import _convert, _native, _settings, _systems
from upright.errors import InputError
from upright.progress import Progress, running

if TYPE_CHECKING:
    from upright.gym import Env, VectorEnv

File = str | os.PathLike[str]
Native = TypeVar("Native", _native.Study, _native.Part, _native.Results)


class _Travelling(Generic[Native]):
    """The engine's object and the user's callables, which pickle apart."""

    _KIND: ClassVar[Any]
    _own: Native
    _callables: _settings.Callables

    @classmethod
    def _of(cls, own: Native, callables: _settings.Callables) -> Self:
        made = object.__new__(cls)
        made._own, made._callables = own, callables
        return made

    def __getstate__(self) -> tuple[bytes, _settings.Callables]:
        return self._own.to_bytes(), self._callables

    def __setstate__(self, state: tuple[bytes, _settings.Callables]) -> None:
        self._own, self._callables = self._KIND.from_bytes(*state), state[1]


class Study(_Travelling[_native.Study]):
    """A plant or a world, the controllers to build for it, and the scenarios to test them in.

    `settings` has the keys of a study file. Arrays may stand for lists, and `None` leaves a key out. Beyond a file:

    - `plant`, or its `model`, may be a transfer function or a state-space system of python-control.
    - A controller may be a `Controller` or a `Navigator`.
    - A controller may be a callable, from observations of shape (cases, n) to commands of shape (cases, inputs). It
      sees what `env` shows an agent. If it has a method `reset`, that gets the number of cases before each batch.

    A study never changes, and keeps the files that it names as they were read.
    """

    _KIND = _native.Study

    def __init__(self, settings: Mapping[str, Any], *, name: str = "study") -> None:
        document, self._callables = _settings.written(_native.Document(name, ""), settings)
        self._own = _native.Study(document, self._callables)

    @classmethod
    def load(cls, path: File) -> Self:
        """Reads a study file, or else the built-in study of that name."""
        return cls._of(_native.Study(_native.Document.open(path), {}), _settings.Callables())

    @classmethod
    def from_toml(cls, text: str, *, name: str = "study") -> Self:
        """Reads the text of a study file."""
        return cls._of(_native.Study(_native.Document(name, text), {}), _settings.Callables())

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A study with these changes. Dicts merge by key, unless the new one has a `kind`; `None` removes a key."""
        document, callables = _settings.written(self._own.document, _settings.merged(self.settings, changes))
        changed = self._of(_native.Study(document, callables), callables)
        _settings.check_new_parameters(self.settings, changed.settings, changed.text)
        return changed

    def with_seed(self, seed: int) -> Self:
        """The same study with other cases and other training."""
        return self._of(self._own.with_seed(_convert.count("seed", seed)), self._callables)

    @property
    def name(self) -> str:
        """The name that its summary and its report carry."""
        return self._own.name

    @property
    def text(self) -> str:
        """Its TOML."""
        return self._own.document.text

    @property
    def settings(self) -> dict[str, Any]:
        """A copy of its settings, with its seed and its callables."""
        return _settings.merged(tomllib.loads(self.text), {"seed": self._own.seed, "controllers": {**self._callables}})

    @property
    def cases(self) -> int:
        """The cases of its largest scenario."""
        return self._own.cases

    @property
    def repeats(self) -> int:
        """How many training seeds it tries."""
        return self._own.repeats

    def run(self, *, seed: int | None = None, threads: int | None = None, progress: Progress = None) -> Results:
        """Designs or trains every controller, and tests each in every scenario. It writes no file.

        `threads` is by default every core, and never changes a result. `progress` is true, false or a function that
        takes the share that is done of each activity; by default it shows in terminals and notebooks.
        """
        study = self if seed is None else self.with_seed(seed)
        with running(threads, progress) as how:
            return Results._of(study._own.run(how), self._callables)

    def train(self, *, threads: int | None = None, progress: Progress = None) -> Self:
        """The same study with its controllers made, so that `run`, `simulate` and `part` need not make them again."""
        with running(threads, progress) as how:
            return self._of(self._own.train(how), self._callables)

    def part(
        self,
        cases: range | None = None,
        seeds: range | None = None,
        *,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Part:
        """Tests a range of each scenario's cases with a range of the training seeds, by default all, for `merge`."""
        spans = _convert.span("cases", range(self.cases) if cases is None else cases)
        repeats = _convert.span("seeds", range(self.repeats) if seeds is None else seeds)
        with running(threads, progress) as how:
            return Part._of(self._own.part(spans, repeats, how), self._callables)

    def simulate(
        self,
        controller: str | None = None,
        scenario: str | None = None,
        case: int = 0,
        *,
        saved: File | None = None,
        progress: Progress = None,
    ) -> NDArray[np.void]:
        """One of the cases that `run` tests, as a structured array with a row for each period.

        The defaults are the first controller and the nominal scenario. `saved` is the folder of an earlier run, whose
        controller is used in place of a new design.
        """
        with running(None, progress) as how:
            columns, rows, warning = self._own.simulate(controller, scenario, _convert.count("case", case), saved, how)
        if warning:
            warnings.warn(warning, RuntimeWarning, stacklevel=2)
        return _convert.records(columns, rows)

    def analyze(self) -> dict[str, Any]:
        """Its plant, as `upright analyze --json` describes it."""
        return self._own.document.analyze()

    def env(self, scenario: str | None = None) -> Env:
        """A scenario as a Gymnasium environment."""
        from upright.gym import Env

        return Env(self, scenario)

    def vector_env(
        self, num_envs: int, scenario: str | None = None, *, max_episode_steps: int | None = None
    ) -> VectorEnv:
        """So many copies of a scenario as one Gymnasium vector environment."""
        from upright.gym import VectorEnv

        return VectorEnv(self, num_envs, scenario, max_episode_steps=max_episode_steps)

    def rig(
        self, scenario: str | None = None, case: int = 0, *, port: str | None = None, baud: int = 115_200
    ) -> _native.Rig:
        """Readies a test case as a rig on a serial `port`, by default a new pseudo-terminal."""
        return self._own.rig(scenario, _convert.count("case", case), port, baud)

    def __repr__(self) -> str:
        return f"<Study {self.name}: {', '.join(self.settings.get('controllers', ())) or 'no controller'}>"


class Results(_Travelling[_native.Results]):
    """Everything that a run found. It prints as the command's table, and shows with its plots in a notebook."""

    _KIND = _native.Results

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `upright run --json` prints."""
        return self._own.summary()

    @cached_property
    def controllers(self) -> dict[str, Any]:
        """By name, each `Controller` or `Navigator` that could be designed. A callable stands for itself."""
        names = [name for name, about in self.summary["controllers"].items() if "error" not in about]
        return {
            name: self._callables[name] if name in self._callables else self._own.controller(name) for name in names
        }

    @cached_property
    def cases(self) -> NDArray[np.void]:
        """A structured array with the rows and columns of `cases.csv`. A figure that does not exist is NaN."""
        found = self._own.cases()
        scenarios, controllers, counts = zip(*found["tests"], strict=True)
        labels = {
            "scenario": np.repeat(np.array(scenarios, object), counts),
            "controller": np.repeat(np.array(controllers, object), counts),
            "case": np.concatenate([np.arange(count) for count in counts]),
            "status": np.array(found["status_names"], object)[found["statuses"]],
        }
        numbers = _convert.records(found["columns"], found["numbers"])
        table = np.zeros(len(numbers), [(name, column.dtype) for name, column in labels.items()] + numbers.dtype.descr)
        for name, column in labels.items():
            table[name] = column
        table[found["columns"]] = numbers
        return table

    @cached_property
    def study(self) -> Study:
        """The study, with the controllers that were tested."""
        return Study._of(self._own.study(), self._callables)

    def simulate(self, controller: str | None = None, scenario: str | None = None, case: int = 0) -> NDArray[np.void]:
        """As `Study.simulate`, with no new training."""
        return self.study.simulate(controller, scenario, case)

    def write(self, folder: File) -> Path:
        """Writes what `upright run` does, and returns the report's path."""
        self._own.write(folder)
        return Path(folder, "report.html")

    def __repr__(self) -> str:
        return self._own.text() + "".join(f"Warning: {line}\n" for line in self.summary["warnings"])

    def _repr_html_(self) -> str:
        return self._own.html()


class Part(_Travelling[_native.Part]):
    """What `Study.part` found, for `merge`."""

    _KIND = _native.Part


def merge(parts: Iterable[Part], *, threads: int | None = None, progress: Progress = None) -> Results:
    """The results of `Study.run`, from parts that cover every case and training seed. They may overlap."""
    parts = list(parts)
    if len({part._callables.mark for part in parts if part._callables}) > 1:
        raise InputError(
            "the parts may have different callables: take them all from one `Study`, or from pickles of it"
        )
    with running(threads, progress) as how:
        return Results._of(_native.Results.merge([part._own for part in parts], how), parts[0]._callables)


def analyze(plant: File | Mapping[str, Any] | object) -> dict[str, Any]:
    """What `upright analyze --json` prints: of a file, a built-in name, a dict or python-control's system."""
    if isinstance(plant, str | os.PathLike):
        return _native.Document.open(plant).analyze()
    settings = {"plant": plant} if _systems.is_system(plant) else plant
    if not isinstance(settings, Mapping):
        raise InputError("`analyze` takes a path, a dict such as `fit.model`, or a system of python-control")
    return _settings.written(_native.Document("model", ""), settings)[0].analyze()


def studies() -> dict[str, str]:
    """The built-in studies' names, and what each is about."""
    return dict(_native.studies())
