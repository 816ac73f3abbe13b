"""The rewards and the rim coverage of `Wheel-v0`."""

import gymnasium as gym
import numpy as np
import pytest

import bandit_gym  # noqa: F401


def test_expected_rewards_match_manual_calculation():
    env = gym.make("Wheel-v0", delta=0.5)
    contexts = np.array([[0.1, 0.1], [0.6, 0.1], [-0.6, 0.1], [-0.1, -0.6], [0.5, -0.5]])
    expected = np.ones((5, 5)) + 49 * np.eye(5)
    expected[:, 0] = 1.2
    np.testing.assert_array_equal(env.expected_rewards(contexts), expected)


@pytest.mark.statistical
def test_rim_frequency_follows_delta_online_and_offline_radius_offline():
    env = gym.make("Wheel-v0", n_offline=20_000)
    payoffs = env.draw_rounds(np.random.default_rng(0), 20_000).payoffs
    assert np.mean(payoffs.max(axis=1) == 50) == pytest.approx(1 - 0.9**2, abs=0.01)
    assert env.offline_dataset.rewards.max() < 1.3
    full_disk_dataset = gym.make("Wheel-v0", n_offline=20_000, offline_radius=1).offline_dataset
    assert np.mean(full_disk_dataset.rewards > 49) == pytest.approx(0.19 / 5, abs=0.005)
