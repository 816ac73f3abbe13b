"""The rewards and the distribution shifts of `QuadrantShift-v0`."""

import gymnasium as gym
import numpy as np
import pytest

import bandit_gym  # noqa: F401


def create_env(**kwargs):
    return gym.make("QuadrantShift-v0", **kwargs)


def compute_quadrants(points):
    return (np.arctan2(points[:, 1], points[:, 0]) % (2 * np.pi) // (np.pi / 2) + 1).astype(int)


def test_cubic_reward_matches_manual_calculation():
    # Arm 1 at (0.5, −0.5): 0.13·0.5 + 0.49·0.5 = 0.31, and 10·0.31³ − 2·0.31 = −0.32209.
    rewards = create_env(weights="figure1").expected_rewards(np.array([[0.5, -0.5, 1]]))
    assert rewards[0, 1] == pytest.approx(-0.32209)


@pytest.mark.parametrize(
    ("quadrant", "expected"), [(1, [558, 134, 271, 284]), (4, [94, 504, 136, 184]), (None, [304])]
)
@pytest.mark.statistical
def test_constant_arm_regret_under_figure_1_weights_matches_reference(quadrant, expected):
    env = create_env(weights="figure1", online_quadrant=quadrant)
    payoffs = env.draw_rounds(np.random.default_rng(0), 500_000).payoffs
    regrets = 1000 * (payoffs.max(axis=1, keepdims=True) - payoffs).mean(axis=0)
    np.testing.assert_allclose(regrets if quadrant else regrets.mean(), expected, atol=3)


def test_each_arm_weight_lies_in_its_quadrant():
    for seed in range(20):
        weights = create_env(instance_seed=seed).weights
        assert compute_quadrants(weights).tolist() == [1, 4, 2, 3]
        assert np.linalg.norm(weights, axis=1).max() <= 1


@pytest.mark.statistical
def test_offline_dataset_follows_requested_distributions():
    env = create_env(
        n_offline=40_000,
        offline_quadrant=2,
        offline_concentration=0.6,
        logged_arm=3,
        logged_arm_share=0.7,
    )
    dataset = env.offline_dataset
    probabilities = [0.1, 0.1, 0.1, 0.7]
    np.testing.assert_allclose(
        np.bincount(dataset.actions) / len(dataset), probabilities, atol=0.01
    )
    np.testing.assert_allclose(dataset.propensities, np.take(probabilities, dataset.actions))
    assert np.mean(compute_quadrants(dataset.contexts) == 2) == pytest.approx(
        0.6 + 0.4 / 4, abs=0.01
    )
    assert np.mean(np.linalg.norm(dataset.contexts[:, :2], axis=1) < 0.5) == pytest.approx(
        0.25, abs=0.01
    )
    noise = (
        dataset.rewards
        - env.expected_rewards(dataset.contexts)[np.arange(len(dataset)), dataset.actions]
    )
    assert noise.std() == pytest.approx(0.1, rel=0.02)


def test_reward_shift_changes_only_logged_rewards():
    unshifted = create_env(reward="linear")
    shifted = create_env(reward="linear", reward_shift=0.3)
    np.testing.assert_array_equal(unshifted.weights, shifted.weights)
    np.testing.assert_array_equal(
        unshifted.offline_dataset.contexts, shifted.offline_dataset.contexts
    )
    bias = shifted.offline_weights - shifted.weights
    np.testing.assert_allclose(np.linalg.norm(bias, axis=1), 0.3)
    dataset = shifted.offline_dataset
    expected_shift = (dataset.contexts[:, :2] * bias[dataset.actions]).sum(axis=1)
    np.testing.assert_allclose(
        dataset.rewards - unshifted.offline_dataset.rewards, expected_shift, atol=1e-12
    )
    assert dataset.bias_bound == pytest.approx(np.linalg.norm(bias))
    assert create_env().offline_dataset.bias_bound is None


def test_equal_seeds_give_disjoint_offline_and_online_contexts():
    env = create_env(offline_quadrant=4)
    env.reset(seed=0)
    online = {env.step(0)[0][0] for _ in range(100)}
    assert not online & set(env.offline_dataset.contexts[:, 0])


@pytest.mark.parametrize(
    "invalid_kwargs",
    [
        {"online_quadrant": 5},
        {"offline_concentration": 1.1},
        {"logged_arm": 4},
        {"logged_arm_share": np.nan},
        {"noise_std": -1},
        {"reward": "quartic"},
        {"weights": "figure2"},
        {"weights": np.zeros((4, 3))},
        {"reward_shift": np.inf},
    ],
)
def test_invalid_keyword_raises_error_with_its_name(invalid_kwargs):
    with pytest.raises(ValueError, match=next(iter(invalid_kwargs))):
        create_env(**invalid_kwargs)
