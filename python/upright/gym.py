"""Studies as Gymnasium environments. Importing this registers `upright/Study-v0`, which takes `study=...`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import EzPickle
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from upright import _convert
from upright.errors import InputError
from upright.study import File, Study

Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]


class _Copies(EzPickle):
    """What one environment and many have in common."""

    def __init__(self, study: Study | File, copies: int, scenario: str | None) -> None:
        own = (study if isinstance(study, Study) else Study.load(study))._own
        self._episodes = own.episodes(scenario, _convert.count("num_envs", copies))
        names, low, high = zip(*self._episodes.actions, strict=True)
        self.observation_names = self._episodes.observed
        self.action_names = list(names)
        self.period = self._episodes.period
        self.single_observation_space: gymnasium.Space[Any] = Box(
            -np.inf, np.inf, (len(self.observation_names),), np.float64
        )
        self.single_action_space: gymnasium.Space[Any] = Box(np.array(low, np.float32), np.array(high, np.float32))

    def _start(self, random: np.random.Generator, options: dict[str, Any] | None, mask: Flags | None = None) -> Numbers:
        options = dict(options or {})
        case = options.pop("case", None)
        if options:
            raise InputError(f"unknown option `{next(iter(options))}`: use `case`, or a VectorEnv's `reset_mask`")
        seed, case = int(random.integers(2**63)), None if case is None else _convert.count("case", case)
        if mask is None:
            return self._episodes.reset(seed, case)
        return self._episodes.reset_masked(mask.tolist(), seed, case)


class Env(_Copies, gymnasium.Env[Numbers, ArrayLike]):
    """A scenario of a study, with its limits, delays, noise and drawn parameters.

    An observation holds the measured outputs and then any references; `observation_names` lists them. A step's reward
    is minus its cost, or 1 / (1 + the cost's rate) where the task has `fail`, so that failing early never pays. An
    episode's last `info` has `is_success`. `reset(options={"case": n})` starts the study's test case n.

    A robot observes its ranges, the goal in its own frame and its speed. Its reward is the metres gained towards the
    goal, with one more for arriving and one less for a collision.
    """

    def __init__(self, study: Study | File, scenario: str | None = None, render_mode: None = None) -> None:
        EzPickle.__init__(self, study, scenario)
        _Copies.__init__(self, study, 1, scenario)
        self.observation_space, self.action_space = self.single_observation_space, self.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Numbers, dict[str, Any]]:
        super().reset(seed=seed)
        return self._start(self.np_random, options)[0], {}

    def step(self, action: ArrayLike) -> tuple[Numbers, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, succeeded = self._episodes.step_one(action)
        return observation, reward, terminated, truncated, {"is_success": succeeded} if terminated or truncated else {}


class VectorEnv(_Copies, gymnasium.vector.VectorEnv[Numbers, ArrayLike, Any]):
    """Many copies of `Env`, stepped together in SIMD lanes. One that has ended starts again in the next step.

    `reset(options={"case": n})` starts the test cases from n on. `reset(options={"reset_mask": mask})` starts only the
    copies where `mask` is true. `max_episode_steps` truncates each episode after so many steps, as `TimeLimit` does.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        study: Study | File,
        num_envs: int,
        scenario: str | None = None,
        render_mode: None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        EzPickle.__init__(self, study, num_envs, scenario, max_episode_steps=max_episode_steps)
        _Copies.__init__(self, study, num_envs, scenario)
        # For `gymnasium.make`, -1 means no limit.
        if max_episode_steps is not None and max_episode_steps != -1:
            self._episodes.set_step_limit(_convert.count("max_episode_steps", max_episode_steps))
        self.num_envs = num_envs
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Numbers, dict[str, Any]]:
        super().reset(seed=seed)
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask")) if "reset_mask" in options else None
        if mask is not None and (mask.dtype != np.bool_ or mask.shape != (self.num_envs,)):
            raise InputError(
                f"`reset_mask` has dtype {mask.dtype} and shape {mask.shape}; expected bool and ({self.num_envs},)"
            )
        return self._start(self.np_random, options, mask), {}

    def step(self, actions: ArrayLike) -> tuple[Numbers, Numbers, Flags, Flags, dict[str, Any]]:
        observations, rewards, terminated, truncated, succeeded = self._episodes.step(actions)
        return (
            observations,
            rewards,
            terminated,
            truncated,
            {"is_success": succeeded, "_is_success": terminated | truncated},
        )


gymnasium.register("upright/Study-v0", "upright.gym:Env", vector_entry_point="upright.gym:VectorEnv")
