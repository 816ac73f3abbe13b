"""`offline_dataset` transforms the logged data by the environment's wrappers."""

from random import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.spaces import Box, Dict, Discrete
from stable_baselines3.common.monitor import Monitor

from bandit_gym import OfflineDataset, compare, offline_dataset


def create_quadrant_env(**kwargs):
    return gym.make("QuadrantShift-v0", reward="linear", reward_shift=0.25, **kwargs)


class RegretCounter(gym.Wrapper):
    """A stateful wrapper that changes no observation, action or reward."""

    regret = 0.0

    def step(self, action):
        result = self.env.step(action)
        self.regret += result[4]["regret"] + 1 / self.unwrapped.horizon
        return result


class ActionCost(gym.Wrapper):
    def __init__(self, env, compute_cost):
        super().__init__(env)
        self.compute_cost = compute_cost
        self.step_count = 0

    def __getattr__(self, name):
        return getattr(vars(self).get("env"), name)

    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        self.step_count += 1
        return (
            obs,
            reward - self.compute_cost(action, self.step_count, info),
            terminated,
            truncated,
            info,
        )


def test_stacked_wrappers_apply_in_order_across_intermediate_spaces():
    env = create_quadrant_env()
    box = Box(-9, 9, (2,))
    dataset = env.offline_dataset
    env = wrappers.RescaleObservation(wrappers.TimeLimit(env, 5), np.float32(0), np.float32(4))
    env = wrappers.TransformObservation(env, lambda obs: {"x": obs[:2]}, Dict(x=box))
    env = wrappers.ClipReward(
        wrappers.TransformReward(wrappers.FlattenObservation(env), lambda r: 10 * r), -1, 1
    )
    env = ActionCost(env, lambda action, step, info: action)
    wrapped = offline_dataset(wrappers.TransformAction(env, lambda arm: (arm + 1) % 4, None))
    np.testing.assert_allclose(wrapped.contexts, 2 * dataset.contexts[:, :2] + 2, rtol=1e-6)
    np.testing.assert_allclose(
        wrapped.rewards, np.clip(10 * dataset.rewards, -1, 1) - dataset.actions
    )
    np.testing.assert_array_equal(wrapped.actions, (dataset.actions - 1) % 4)
    np.testing.assert_array_equal(wrapped.propensities, dataset.propensities)
    assert (wrapped.bias_bound, env.step_count) == (None, 0)


def test_passive_wrappers_preserve_dataset_and_are_not_stepped(tmp_path):
    env = create_quadrant_env(max_episode_steps=5, disable_env_checker=False)
    dataset = env.unwrapped.offline_dataset
    with Monitor(wrappers.RecordEpisodeStatistics(env), str(tmp_path / "log")) as monitored_env:
        assert offline_dataset(monitored_env) is dataset
        counter = RegretCounter(monitored_env)
        np.testing.assert_equal(vars(offline_dataset(counter)), vars(dataset))
        assert (counter.regret, monitored_env.get_total_steps()) == (0, 0)


@pytest.mark.parametrize(
    ("name", "apply_wrapper"),
    [
        ("NormalizeObservation", wrappers.NormalizeObservation),
        ("NormalizeReward", wrappers.NormalizeReward),
        ("FrameStackObservation", lambda env: wrappers.FrameStackObservation(env, 4)),
        ("DelayObservation", lambda env: wrappers.DelayObservation(env, 1)),
        ("StickyAction", lambda env: wrappers.StickyAction(env, 0.3)),
        ("RepeatAction", lambda env: wrappers.RepeatAction(env, 2)),
        ("TransformAction", lambda env: wrappers.TransformAction(env, lambda arm: arm // 2, None)),
        ("TransformAction", lambda env: wrappers.TransformAction(env, lambda arm: arm + 1, None)),
        ("TransformReward", lambda env: wrappers.TransformReward(env, lambda r: r + random())),
        ("ActionCost", lambda env: ActionCost(env, lambda action, step, info: step > 90)),
        ("ActionCost", lambda env: ActionCost(env, lambda action, step, info: info["regret"] > 0)),
    ],
)
def test_unsupported_wrapper_raises_error_unless_it_defines_dataset(name, apply_wrapper):
    env = apply_wrapper(
        wrappers.TransformReward(create_quadrant_env(), abs)
        if name != "TransformReward"
        else create_quadrant_env()
    )
    with pytest.raises(ValueError, match=f"the wrapper {name}:"):
        offline_dataset(RegretCounter(env))
    env.offline_dataset = expected = OfflineDataset([], [], [])
    assert offline_dataset(wrappers.TimeLimit(env, 3)) is expected


def test_stateful_wrapper_is_detected_with_sparse_rewards():
    env = gym.make("Clicks-v0", click_rate=0.001, n_offline=3000)
    assert 0 < env.offline_dataset.rewards.sum() < 10
    with pytest.raises(ValueError, match="NormalizeReward"):
        offline_dataset(wrappers.NormalizeReward(env))


@pytest.mark.parametrize(
    "apply_wrapper",
    [
        lambda env: wrappers.TransformObservation(env, np.negative, None),
        lambda env: wrappers.TransformAction(env, lambda arm: 3 - arm, None),
    ],
)
def test_relabeling_wrapper_preserves_regret_in_compare(apply_wrapper):
    env_kwargs = {"online_quadrant": None, "logged_arm_share": 0.25, "horizon": 100}
    unwrapped, wrapped = (
        compare(env, {"agent": "LinUCB"}, trials=2, jobs=1).trials["regret"]
        for env in (
            lambda **seed: create_quadrant_env(**env_kwargs, **seed),
            lambda **seed: apply_wrapper(create_quadrant_env(**env_kwargs, **seed)),
        )
    )
    np.testing.assert_allclose(wrapped, unwrapped)


def test_running_statistics_are_preserved_and_supported_when_frozen():
    env = wrappers.NormalizeObservation(create_quadrant_env())
    env.reset(seed=0)
    env.step(0)
    env.step(1)
    count = env.obs_rms.count
    with pytest.raises(ValueError, match="is stateful"):
        offline_dataset(env)
    assert env.obs_rms.count == count
    env.update_running_mean = False
    expected = [env.observation(row) for row in env.unwrapped.offline_dataset.contexts]
    np.testing.assert_array_equal(offline_dataset(env).contexts, expected)


@pytest.mark.parametrize(
    ("apply_wrapper", "expected_bound"),
    [
        (lambda env: wrappers.TransformReward(env, lambda r: 3 - 10 * r), pytest.approx(5)),
        (lambda env: wrappers.TransformReward(env, np.tanh), None),
        (lambda env: wrappers.TransformObservation(env, np.float64, None), 0.5),
        (lambda env: wrappers.TransformObservation(env, lambda obs: 2 * obs, None), None),
    ],
)
def test_bias_bound_is_preserved_only_if_still_valid(apply_wrapper, expected_bound):
    assert offline_dataset(apply_wrapper(create_quadrant_env())).bias_bound == expected_bound


def test_arm_subset_preserves_samples_and_bias_bounds_of_remaining_arms():
    env = gym.make("BiasedArms-v0", n_arms=3, bias=[0.1, 0.2, 0.3], n_offline=50)
    dataset = env.offline_dataset
    wrapped = offline_dataset(wrappers.TransformAction(env, [2, 0].__getitem__, Discrete(2)))
    for outer_arm, inner_arm in enumerate([2, 0]):
        actual = wrapped.rewards[wrapped.actions == outer_arm]
        np.testing.assert_array_equal(actual, dataset.rewards[dataset.actions == inner_arm])
    assert (wrapped.bias_bound.tolist(), wrapped.propensities) == ([0.3, 0.1], None)


def test_broadcast_contexts_stay_broadcast_under_in_place_transform():
    env = gym.make("BiasedLinear-v0", action_set="fixed", n_offline=30)
    doubled = wrappers.TransformObservation(env, lambda obs: np.multiply(obs, 2, out=obs), None)
    contexts = offline_dataset(doubled).contexts
    np.testing.assert_array_equal(contexts, 2 * env.offline_dataset.contexts)
    assert contexts.strides[0] == 0


def test_unit_ball_supports_only_identity_action_transform():
    env = gym.make("BiasedLinear-v0", n_offline=30)
    np.testing.assert_equal(
        vars(offline_dataset(wrappers.ClipAction(env))), vars(env.offline_dataset)
    )
    with pytest.raises(ValueError, match=r"TransformAction.*inverted"):
        offline_dataset(wrappers.TransformAction(env, np.negative, None))
