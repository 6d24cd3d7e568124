import copy

import gymnasium
import numpy as np
import pytest
import upright
import upright.gym
from gymnasium.utils.env_checker import check_env


# The checker advises bounded observations and actions within ±1. These are in the plant's own units.
@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.parametrize("name", upright.studies())
def test_every_study_passes_gymnasiums_check(name):
    check_env(gymnasium.make("upright/Study-v0", study=upright.Study.load(name)).unwrapped)


def test_the_cart_pole_is_gymnasiums():
    ours, theirs = upright.Study.load("cart-pole").env(), gymnasium.make("CartPole-v1").unwrapped
    theirs.reset()
    theirs.state, _ = ours.reset(seed=3)
    ended, pushes = False, np.random.default_rng(3)
    while not ended:
        push = pushes.integers(2)
        observation, reward, ended, _, info = ours.step([20 * push - 10])
        assert theirs.step(push)[2] == ended and 0 < reward <= 1
        np.testing.assert_allclose(observation, theirs.state, atol=1e-12)
    assert info == {"is_success": False}


def test_a_test_case_is_the_studys(pendulum, result):
    tested = result.cases[:40]
    env = pendulum.vector_env(len(tested))
    env.reset(seed=1)
    env.step(np.zeros(len(tested)))
    observations, _ = env.reset(options={"case": 0})
    costs, running, succeeded = np.zeros(len(tested)), np.ones(len(tested), bool), np.zeros(len(tested), bool)
    while running.any():
        observations, rewards, terminated, truncated, info = env.step(observations @ [-32, -8])
        costs[running] += env.period * (1 / rewards[running] - 1)
        succeeded |= running & info["is_success"]
        running &= ~(terminated | truncated)
    np.testing.assert_allclose(costs, tested["cost"], rtol=1e-9)
    assert list(succeeded) == list(tested["status"] == "succeeded") and 0 < succeeded.sum() < len(tested)


def test_an_ended_copy_starts_again_in_the_next_step():
    env = gymnasium.make_vec("upright/Study-v0", 300, study="cart-pole")
    assert isinstance(env, upright.gym.VectorEnv)
    env.reset(seed=5)
    env.action_space.seed(5)
    ended, restarts = np.zeros(300, bool), []
    for _ in range(200):
        observations, rewards, terminated, truncated, _ = env.step(env.action_space.sample())
        assert observations in env.observation_space and list(rewards == 0) == list(ended)
        assert list(terminated) == list((abs(observations[:, [0, 2]]) > [2.4, np.radians(12)]).any(axis=1))
        restarts += list(observations[ended, 0])
        ended = terminated | truncated
    assert len(set(restarts)) == len(restarts) > 1_000 and np.ptp(restarts) == pytest.approx(0.1, abs=1e-3)


def test_without_fail_the_return_is_minus_the_cost():
    study = upright.Study({"plant": {"transfer": "1/(s + 1)"}, "controllers": {"none": {"kind": "none"}}})
    env, total, truncated = study.env(), 0, False
    assert env.observation_names == ["y", "ref(y)"] and list(env.reset()[0]) == [0, 1]
    while not truncated:
        _, reward, _, truncated, _ = env.step(0)
        total += reward
    assert total == pytest.approx(-study.run().cases["cost"][0])


def test_a_robot_is_paid_for_progress():
    task = {"start": {"x": 0, "y": 0}, "goal": {"x": 2, "y": 0}}
    env = upright.Study({"world": {"discs": []}, "task": task, "controllers": {"a": {"kind": "blend"}}}).env()
    total, arrived = 0, False
    assert list(env.reset()[0][-3:]) == [2, 0, 0]
    while not arrived:
        observation, reward, arrived, _, info = env.step([0.5, 0])
        total += reward
    assert info["is_success"] and total == pytest.approx(1 + 2 - observation[-3])


def test_misuse_is_named(pendulum):
    env = pendulum.vector_env(3)
    with pytest.raises(upright.InputError, match="reset the environment"):
        env.step([0, 0, 0])
    with pytest.raises(upright.InputError, match="there is no case 300"):
        env.reset(options={"case": 298})
    env.reset()
    for action, cause in [([0, 0], r"must be \(3, 1\): u"), ([0, np.nan, 0], "finite")]:
        with pytest.raises(upright.InputError, match=cause):
            env.step(action)


def test_breaking_the_plant_does_not_pay():
    plant = {"equations": "level' = u - sqrt(level)", "operating_point": {"level": 1}}
    loop, task = {"period": 0.1, "substeps": 1, "limits": {"u": [-9, 9]}}, {"duration": 10, "reference": {"level": 2}}
    env = upright.Study({"plant": plant, "loop": loop, "task": task}).env()

    def total(action):
        env.reset()
        rewards, ended = [], False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(action)
            assert np.isfinite(observation).all()
            rewards, ended = [*rewards, reward], terminated or truncated
        return sum(rewards), terminated

    (drained, is_broken), (idle, _) = total(-9), total(1)
    assert is_broken and drained < idle == pytest.approx(-10)


@pytest.mark.parametrize("step_limit", [1, 4, 5, 6])
def test_a_step_limit_truncates_as_gymnasiums_wrapper_does(step_limit):
    study = upright.Study({"plant": {"transfer": "1/(s + 1)"}, "loop": {"period": 0.1}, "task": {"duration": 0.5}})
    ours, theirs = (
        gymnasium.make_vec("upright/Study-v0", 3, mode, study=study, max_episode_steps=step_limit)
        for mode in ("vector_entry_point", "sync")
    )
    ours = copy.deepcopy(ours)
    np.testing.assert_array_equal(ours.reset(seed=1)[0], theirs.reset(seed=1)[0])
    for step in range(30):
        if step % 7 == 4:
            found, expected = (env.reset(options={"reset_mask": np.arange(3) == step % 3})[0] for env in (ours, theirs))
            np.testing.assert_array_equal(found, expected)
        for found, expected in zip(*(env.step(np.ones((3, 1)))[:4] for env in (ours, theirs)), strict=True):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("subject", ["pendulum", "world"])
def test_a_masked_reset_leaves_the_other_copies_undisturbed(subject, request):
    study, copy_count = request.getfixturevalue(subject), 3_000 if subject == "pendulum" else 6
    env, twin = study.vector_env(copy_count), study.vector_env(copy_count)
    mask, actions = np.arange(copy_count) % 3 == 1, np.full(env.action_space.shape, 0.1)
    for each in (env, twin):
        each.reset(seed=1)
        before = [each.step(actions)[0] for _ in range(2)][-1]
    after, _ = env.reset(options={"reset_mask": mask})
    np.testing.assert_array_equal(after[~mask], before[~mask])
    assert (after[mask] != before[mask]).any(axis=1).all()
    for _ in range(4):
        for found, expected in zip(env.step(actions)[:4], twin.step(actions)[:4], strict=True):
            np.testing.assert_array_equal(found[~mask], expected[~mask])
    # The pendulum's sensor has a noise of 1e-3.
    starts = [each.reset(options={"case": 0, "reset_mask": np.arange(copy_count) == 4})[0][4] for each in (env, twin)]
    np.testing.assert_allclose(starts, [study.env().reset(options={"case": 4})[0]] * 2, atol=1e-2)


def test_a_wrong_mask_or_step_limit_is_named(pendulum):
    env = pendulum.vector_env(2)
    for mask, cause in [([True, False], "reset all copies"), ([0, 1], "expected bool"), ([True], r"\(2,\)")]:
        with pytest.raises(upright.InputError, match=cause):
            env.reset(options={"reset_mask": np.array(mask)})
    with pytest.raises(upright.InputError, match="1 or more"):
        pendulum.vector_env(2, max_episode_steps=0)
