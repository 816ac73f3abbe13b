"""Tests of the cross-fitted reward model."""

import numpy as np

from bandit_gym import OfflineDataset
from bandit_gym.data.design import SamplingDesign
from bandit_gym.evaluation.estimators.reward_model import RewardModel


def test_reward_model_fits_nonlinear_means_and_ignores_noise():
    rng = np.random.default_rng(0)
    contexts = rng.uniform(-1, 1, (2000, 4))
    actions = rng.integers(2, size=2000)
    is_central = abs(contexts[:, 0]) < 0.5
    expected = np.column_stack([is_central, ~is_central])
    noise = rng.normal(0, 0.5, 2000)
    dataset = OfflineDataset(contexts, actions, expected[np.arange(2000), actions] + noise)
    actual = RewardModel(dataset, 2, 0, SamplingDesign()).predict(slice(None))
    assert np.mean((actual - expected) ** 2) < 0.05
    noise_model = RewardModel(OfflineDataset(contexts, actions, noise), 2, 0, SamplingDesign())
    assert noise_model.predict(slice(None)).std() < 0.05
