"""The offline bias of `BiasedArms-v0`."""

import gymnasium as gym
import numpy as np
import pytest

import bandit_gym  # noqa: F401


@pytest.mark.parametrize(
    ("direction", "expected_means"),
    [("against_best", [0.3, 0.7, 0.8]), ("best_only", [0.2, 0.7, 0.5])],
)
def test_offline_means_follow_bias_direction(direction, expected_means):
    kwargs = {"n_arms": 3, "means": [0.2, 0.9, 0.5], "bias": [0.1, 0.2, 0.3], "noise_std": 0}
    dataset = gym.make("BiasedArms-v0", bias_direction=direction, **kwargs).offline_dataset
    np.testing.assert_allclose(dataset.rewards, np.take(expected_means, dataset.actions))
    assert dataset.bias_bound.tolist() == [0.1, 0.2, 0.3]


def test_random_bias_has_both_signs_and_preserves_actions():
    env, unbiased = (gym.make("BiasedArms-v0", bias=bias) for bias in (0.3, 0))
    assert set(np.round(env.offline_means - unbiased.means, 9)) == {-0.3, 0.3}
    np.testing.assert_array_equal(env.offline_dataset.actions, unbiased.offline_dataset.actions)


@pytest.mark.parametrize(
    "invalid_kwargs", [{"n_arms": 1}, {"bias": [0.1]}, {"means": [0, 1]}, {"bias_direction": "up"}]
)
def test_invalid_keyword_raises_error_with_its_name(invalid_kwargs):
    with pytest.raises(ValueError, match=next(iter(invalid_kwargs))):
        gym.make("BiasedArms-v0", **invalid_kwargs)
