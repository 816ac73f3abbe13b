"""The contract of every registered environment."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3

import bandit_gym
from tests.support.factories import ENV_VARIANTS


@pytest.fixture(
    params=ENV_VARIANTS,
    ids=lambda variant: "-".join(
        [variant[0], *(v for v in variant[1].values() if isinstance(v, str))]
    ),
)
def create_env(request):
    name, defaults = request.param
    return lambda **kwargs: gym.make(name, **defaults | kwargs)


def collect_rollout(env, step_count, seed=0, action_seed=0):
    env.action_space.seed(action_seed)
    obs, _ = env.reset(seed=seed)
    trajectory = {"obs": [], "reward": [], "action": [], "noise": []}
    for _ in range(step_count):
        trajectory["obs"].append(obs)
        obs, reward, _, _, info = env.step(env.action_space.sample())
        trajectory["reward"].append(reward)
        trajectory["action"].append(info["action"])
        trajectory["noise"].append(reward - info["expected_reward"])
    return {key: np.array(values) for key, values in trajectory.items()}


@pytest.mark.filterwarnings("ignore:Your observation")
@pytest.mark.slow
def test_env_passes_gymnasium_and_sb3_checkers(create_env):
    check_env(create_env(render_mode="rgb_array"))
    check_env_for_sb3(create_env())


def test_episode_is_truncated_at_horizon(create_env):
    env = create_env(horizon=3)
    action = env.action_space.sample()
    with pytest.raises(gym.error.ResetNeeded):
        env.step(action)
    info = env.reset(seed=0)[1]
    assert (info.pop("action_mask", None) is not None) == (env.spec.name == "Catalog")
    assert info == {"instance_seed": 0}
    assert [env.step(action)[2:4] for _ in range(3)] == [(False, False)] * 2 + [(False, True)]
    with pytest.raises(gym.error.ResetNeeded):
        env.step(action)


def test_regret_equals_gap_to_optimal_action(create_env):
    env = create_env()
    reference_env = create_env()
    total_regret = 0.0
    env.reset(seed=1)
    reference_env.reset(seed=1)
    for _ in range(300):
        obs, _, _, _, info = env.step(env.action_space.sample())
        optimal_info = reference_env.step(info["optimal_action"])[4]
        total_regret += info["regret"]
        assert obs in env.observation_space
        assert info["regret"] >= 0
        assert optimal_info["regret"] == pytest.approx(0, abs=1e-6)
        gap = optimal_info["expected_reward"] - info["expected_reward"]
        assert info["regret"] == pytest.approx(gap, abs=1e-6)
    assert info["cumulative_regret"] == pytest.approx(total_regret)


def test_random_streams_are_independent_of_actions(create_env):
    first, second = (collect_rollout(create_env(), 300, action_seed=seed) for seed in (0, 1))
    np.testing.assert_array_equal(first["obs"], second["obs"])
    # With per-arm noise, only rounds with equal actions are comparable.
    has_per_arm_noise = create_env().spec.name in ("Catalog", "Clicks", "LoggedBandit")
    rounds = first["action"] == second["action"] if has_per_arm_noise else slice(None)
    assert len(first["noise"][rounds]) > 10
    np.testing.assert_allclose(first["noise"][rounds], second["noise"][rounds], atol=1e-12)


def test_shorter_dataset_and_horizon_are_prefixes(create_env):
    short = create_env(n_offline=7, horizon=270)
    long = create_env(n_offline=300, horizon=600)
    for column in ("contexts", "actions", "rewards"):
        rows = getattr(long.offline_dataset, column)
        np.testing.assert_array_equal(getattr(short.offline_dataset, column), rows[:7])
    empty = create_env(n_offline=0)
    assert len(empty.offline_dataset) == 0
    assert empty.observation_space == long.observation_space
    for env in (short, empty):
        np.testing.assert_equal(collect_rollout(env, 270), collect_rollout(long, 270))


def test_instance_seed_and_reset_seed_have_separate_effects(create_env):
    env = create_env()
    other_env = create_env(instance_seed=1)
    dataset = env.offline_dataset
    first = collect_rollout(env, 50)
    assert not np.array_equal(first["reward"], collect_rollout(env, 50, seed=1)["reward"])
    np.testing.assert_equal(collect_rollout(env, 50), first)
    assert env.offline_dataset is dataset
    assert not np.array_equal(dataset.rewards, other_env.offline_dataset.rewards)
    assert (env.observation_space, env.action_space) == (
        other_env.observation_space,
        other_env.action_space,
    )


def test_offline_samples_belong_to_env_spaces(create_env):
    env = create_env(n_offline=50)
    dataset = bandit_gym.offline_dataset(gym.wrappers.RecordEpisodeStatistics(env))
    assert len(dataset) == 50
    assert all(context in env.observation_space for context in dataset.contexts)
    assert all(action in env.action_space for action in dataset.actions)


def test_invalid_action_raises_error_and_preserves_state(create_env):
    env = create_env()
    reference_env = create_env()
    env.reset(seed=0)
    reference_env.reset(seed=0)
    shape = env.action_space.shape
    for invalid_action in [-1, 10**6, 0.5, True, None, "1", [0, 1], np.full(shape, np.nan)]:
        with pytest.raises(ValueError, match="action"):
            env.step(invalid_action)
    action = env.action_space.sample()
    np.testing.assert_equal(env.step(action), reference_env.step(action))


@pytest.mark.parametrize(
    "invalid_kwargs",
    [
        {"horizon": 0},
        {"horizon": 2.5},
        {"n_offline": -1},
        {"n_offline": 10**12},
        {"instance_seed": None},
        {"no_such_keyword": 1},
    ],
)
def test_invalid_keyword_raises_error_with_its_name(create_env, invalid_kwargs):
    with pytest.raises((TypeError, ValueError), match=next(iter(invalid_kwargs))):
        create_env(**invalid_kwargs)


def test_copied_env_continues_identically_and_observations_are_copies(create_env):
    env = create_env()
    env.reset(seed=0)[0][:] = 99
    copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    action = env.action_space.sample()
    step = env.step(action)
    assert step[0] in env.observation_space
    for other_env in copies:
        np.testing.assert_equal(other_env.step(action), step)


@pytest.mark.parametrize("n_offline", [0, 20])
@pytest.mark.slow
def test_rendered_frame_changes_after_steps(create_env, n_offline):
    env = create_env(render_mode="rgb_array", n_offline=n_offline)
    before = env.render()
    collect_rollout(env, 20)
    after = env.render()
    assert (after.dtype, after.shape) == (np.uint8, before.shape)
    assert (after[:, :480] != before[:, :480]).any()
