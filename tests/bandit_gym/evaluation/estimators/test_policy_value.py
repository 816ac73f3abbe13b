"""Tests of the policy value estimators."""

import numpy as np
import pytest

from bandit_gym.evaluation.estimators.policy_value import PolicyValueEstimator
from tests.support.known_truth import SCENARIOS, create_target_policies, sample_dataset


def test_estimates_match_worked_example():
    estimator = PolicyValueEstimator(
        rewards=np.array([1.0, 0, 1, 0]),
        weights=np.array([2.0, 0, 1, 3]),
        direct_values=np.array([0.5, 0.25, 0.5, 0.75]),
        predicted_rewards=np.array([0.5, 0.5, 0.25, 0.5]),
    )
    expected = {"ips": 3 / 4, "snips": 3 / 6, "direct": 0.5, "doubly_robust": 0.5 + 0.25 / 4}
    assert estimator.compute_cross_checks() == pytest.approx(expected)
    assert estimator.estimate_value().center == pytest.approx(0.5 + 0.25 / 6)
    assert estimator.estimate_lift().value == pytest.approx(estimator.estimate_value().value - 0.5)
    assert estimator.effective_sample_size == pytest.approx(36 / 14)


@pytest.mark.statistical
@pytest.mark.parametrize("scenario", ["three rows, 0/1", "spend, σ = 1", "Gaussian, Thompson"])
def test_interval_covers_true_value(scenario):
    create_population, create_policy, sample_count = SCENARIOS[scenario]
    sample_count = sample_count // 2 if sample_count > 500 else sample_count
    population = create_population()
    probabilities = create_target_policies(population)["one arm"]
    rng = np.random.default_rng(0)
    is_covered = []
    for _ in range(200):
        dataset, indices = sample_dataset(population, create_policy, sample_count, rng, 4)
        weights = probabilities[indices, dataset.actions] / dataset.propensities
        estimate = PolicyValueEstimator(dataset.rewards, weights).estimate_value()
        low, high = estimate.compute_interval()
        is_covered.append(low <= population.means[:, -1].mean() <= high)
    assert np.mean(is_covered) >= 0.93


def test_lift_variance_is_at_least_homoscedastic_when_heavy_samples_agree():
    # The 10 heavy samples have a residual of 0, and the 990 light ones of ±1.
    weights = np.append(np.full(10, 50.0), np.full(990, 500 / 990))
    rewards = np.append(np.zeros(10), np.resize([1.0, -1.0], 990))
    normalized = weights / weights.sum()
    expected = (normalized @ rewards**2) * (normalized @ normalized)
    actual = PolicyValueEstimator(rewards, weights).estimate_lift().error.variance
    assert actual == pytest.approx(expected, rel=0.01)
