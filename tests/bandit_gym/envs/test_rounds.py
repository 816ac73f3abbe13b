"""Action masks in single and vector environments, and in the episode loop."""

import gymnasium as gym
import numpy as np
import pytest

import bandit_gym
from agents import Uniform
from bandit_gym.experiments.execution.episode import Episode

MEANS = np.array([0.1, 0.3, 0.6, 0.9])


class MaskedEnv(bandit_gym.BanditEnv):
    """Four Bernoulli arms. The observation equals the mask, and blocks have random sizes."""

    def __init__(self, masks=None, **kwargs):
        super().__init__(gym.spaces.Box(0, 1, (4,)), gym.spaces.Discrete(4), **kwargs)
        self.offline_dataset = bandit_gym.OfflineDataset([], [], [])
        self.masks = masks

    def draw_rounds(self, rng, size):
        size = rng.integers(1, 9) if self.masks is None else 2
        masks = rng.permuted(np.tile([True, True, False, False], (size, 1)), axis=1)
        return bandit_gym.Rounds(
            masks, np.tile(MEANS, (size, 1)), masks=masks if self.masks is None else self.masks
        )

    def draw_noise(self, rng, rounds):
        return (rng.random(rounds.payoffs.shape) < rounds.payoffs) - rounds.payoffs


def test_mask_belongs_to_returned_observation_and_defines_regret():
    env = MaskedEnv(horizon=200)
    obs, info = env.reset(seed=0)
    for action in np.arange(200) % 4:
        mask = info["action_mask"]
        np.testing.assert_array_equal(mask, obs)
        obs, reward, _, _, info = env.step(action)
        expected_reward = MEANS[action] if mask[action] else MEANS[mask].min()
        assert info["expected_reward"] == expected_reward
        assert info["regret"] == pytest.approx(MEANS[mask].max() - expected_reward)
        assert info["optimal_action"] == np.flatnonzero(mask)[-1]
        assert round(reward, 9) in (0, 1)


def test_vector_masks_equal_those_of_sync_vector_env(monkeypatch):
    monkeypatch.setitem(gym.registry, "Masked-v0", None)
    del gym.registry["Masked-v0"]
    bandit_gym.register("Masked-v0", MaskedEnv)
    native_envs = gym.make_vec("Masked-v0", 3, horizon=20)
    sync_envs = gym.make_vec("Masked-v0", 3, vectorization_mode="sync", horizon=20)
    np.testing.assert_equal(native_envs.reset(seed=1), sync_envs.reset(seed=1))
    for actions in np.random.default_rng(0).integers(4, size=(50, 3)):
        np.testing.assert_equal(native_envs.step(actions), sync_envs.step(actions))


@pytest.mark.parametrize("masks", [np.zeros((2, 4)), np.ones((2, 3)), np.full((2, 4), 2)])
def test_invalid_masks_raise_error(masks):
    with pytest.raises(ValueError, match=r"Rounds\.masks"):
        MaskedEnv(masks).reset()


def test_episode_passes_masks_only_to_agents_that_accept_them():
    class RecordingAgent(Uniform):
        def update(self, obs, action, reward):
            availability.append(obs[action])

    class MaskUnawareAgent(RecordingAgent):
        def act(self, obs):
            return 0

    for agent_class, expected in [(RecordingAgent, {1}), (MaskUnawareAgent, {0, 1})]:
        availability = []
        env = MaskedEnv(horizon=50)
        Episode().run(env, agent_class(env.observation_space, env.action_space, seed=0), seed=0)
        assert set(availability) == expected
