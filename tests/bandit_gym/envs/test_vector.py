"""The native vector environment, compared with Gymnasium's `SyncVectorEnv`."""

import gymnasium as gym
import numpy as np
import pytest

import bandit_gym
from bandit_gym.envs.vector import BanditVectorEnv
from tests.support.factories import ENV_VARIANTS


@pytest.mark.parametrize(("name", "kwargs"), ENV_VARIANTS, ids=[name for name, _ in ENV_VARIANTS])
@pytest.mark.slow
def test_vector_env_equals_sync_vector_env_across_autoresets(name, kwargs):
    kwargs = kwargs | {"horizon": 600, "n_offline": 5}
    native_envs = gym.make_vec(name, 3, instance_seed=[4, 9, 4], **kwargs)
    sync_envs = gym.vector.SyncVectorEnv(
        [lambda seed=seed: gym.make(name, instance_seed=seed, **kwargs) for seed in (4, 9, 4)]
    )
    assert isinstance(native_envs, BanditVectorEnv)
    assert (native_envs.observation_space, native_envs.action_space) == (
        sync_envs.observation_space,
        sync_envs.action_space,
    )
    np.testing.assert_equal(native_envs.reset(seed=7), sync_envs.reset(seed=7))
    native_envs.action_space.seed(0)
    for step in range(1210):
        actions = native_envs.action_space.sample()
        actual = native_envs.step(actions)
        expected = sync_envs.step(actions)
        if step % 50 in (0, 1, 49):
            np.testing.assert_equal(actual, expected)


def test_vector_env_supports_gymnasium_wrappers_and_json_spec():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(
        gym.make_vec("QuadrantShift-v0", 2, horizon=2)
    )
    envs.reset(seed=[1, None])
    envs.step([0, 1])
    assert envs.step([0, 1])[4]["episode"]["l"].tolist() == [2, 2]
    assert "QuadrantShift" in gym.spec("QuadrantShift-v0").to_json()


def test_invalid_input_raises_error_and_preserves_state():
    with pytest.raises(ValueError, match="instance_seed"):
        gym.make_vec("QuadrantShift-v0", 2, instance_seed=[1, 2, 3])
    envs, reference_envs = (gym.make_vec("QuadrantShift-v0", 2) for _ in range(2))
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])
    envs.reset(seed=0)
    reference_envs.reset(seed=0)
    for invalid_actions in ([0], [0, 4], [-1, 0], [0.5, 1]):
        with pytest.raises(ValueError, match="actions"):
            envs.step(invalid_actions)
    np.testing.assert_equal(envs.step([0, 1]), reference_envs.step([0, 1]))


class CustomEnv(bandit_gym.BanditEnv):
    """Arm 0's mean is the step index. Blocks have random sizes, and `info` has `keys`."""

    def __init__(self, keys=(), **kwargs):
        super().__init__(gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2), noise_std=1, **kwargs)
        self.keys = keys
        self.offline_dataset = bandit_gym.OfflineDataset([], [], [])

    def draw_rounds(self, rng, size):
        steps = self.upcoming_steps(rng.integers(1, 9))
        info = dict.fromkeys(self.keys, steps + 0.5) | {"pair": np.outer(steps, [1, 2])}
        return bandit_gym.Rounds(rng.random((len(steps), 1)), np.outer(steps, [1, 0]), info)


@pytest.fixture
def custom_env_id():
    bandit_gym.register("Custom-v0", CustomEnv, horizon=20)
    yield "Custom-v0"
    del gym.registry["Custom-v0"]


@pytest.mark.parametrize("limit", [None, 3, 50])
def test_custom_info_step_indices_and_time_limit_equal_sync_mode(custom_env_id, limit):
    kwargs = {"keys": ["noise", "payoffs", "observations"], "max_episode_steps": limit}
    native_envs, sync_envs = (
        gym.make_vec(custom_env_id, 3, mode, **kwargs) for mode in (None, "sync")
    )
    np.testing.assert_equal(native_envs.reset(seed=0), sync_envs.reset(seed=0))
    episode_length = min(limit or 20, 20)
    for step in [*range(episode_length), None] * 2:
        actual = native_envs.step([0, 0, 1])
        np.testing.assert_equal(actual, sync_envs.step([0, 0, 1]))
        if step is not None:
            assert actual[4]["expected_reward"].tolist() == [step, step, 0]


@pytest.mark.parametrize("keys", [["regret"], ["_action"], ["day", "_day"]])
def test_reserved_info_key_raises_error(custom_env_id, keys):
    for env in (gym.make(custom_env_id, keys=keys), gym.make_vec(custom_env_id, 2, keys=keys)):
        with pytest.raises(ValueError, match=f"cannot have the key '{keys[-1]}'"):
            env.reset()


def test_unsupported_use_of_vectorization_mode_raises_error(custom_env_id, monkeypatch):
    with pytest.raises(ValueError, match="omit vectorization_mode"):
        gym.make_vec(custom_env_id, 2, "sync", instance_seed=[0, 1])
    with pytest.raises(TypeError, match=r"envs\.unwrapped\.envs"):
        bandit_gym.offline_dataset(gym.make_vec(custom_env_id, 2, "sync"))
    monkeypatch.setattr(CustomEnv, "step", lambda self, action: None)
    with pytest.raises(ValueError, match="CustomEnv overrides step"):
        gym.make_vec(custom_env_id, 2)
