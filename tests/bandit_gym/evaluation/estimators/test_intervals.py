"""Tests of the error distribution and of confidence intervals."""

import numpy as np
import pytest
from scipy import stats

from bandit_gym.evaluation.estimators.intervals import (
    PSEUDO_COUNT,
    ErrorDistribution,
    compute_pearson3_quantile,
)
from bandit_gym.evaluation.estimators.policy_value import PolicyValueEstimator


def estimate_mean_reward(rewards):
    return PolicyValueEstimator(rewards, np.ones(len(rewards))).estimate_value()


def test_quantiles_match_bayesian_bootstrap_with_pseudo_observation():
    rng = np.random.default_rng(0)
    terms = rng.exponential(size=60)
    terms -= terms.mean()
    bootstrap_errors = rng.exponential(size=(50_000, 60)) @ terms
    pseudo_weights = rng.gamma(PSEUDO_COUNT, size=50_000)
    error = ErrorDistribution.from_terms(terms, (terms.min(), terms.max()))
    for probability, pseudo_term in [(0.025, terms.min()), (0.975, terms.max())]:
        expected = np.quantile(bootstrap_errors + pseudo_term * pseudo_weights, probability)
        assert error.compute_quantile(probability) == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize("skewness", [-2, -0.1, -1e-7, 0, 3e-5, 0.5, 2])
def test_pearson3_quantile_matches_scipy(skewness):
    for probability in (0.001, 0.025, 0.975):
        expected = stats.pearson3.ppf(probability, skewness)
        assert compute_pearson3_quantile(probability, skewness) == pytest.approx(expected)


@pytest.mark.parametrize("sample_count", [3, 30, 1000])
def test_binomial_interval_has_exact_coverage_of_at_least_93_percent(sample_count):
    counts = np.arange(min(sample_count, 100) + 1)
    estimates = [estimate_mean_reward(1.0 * (np.arange(sample_count) < k)) for k in counts]
    low, high = np.transpose([estimate.compute_interval() for estimate in estimates])
    for rate in np.linspace(0.01, 0.99, 99) * min(1, 50 / sample_count):
        is_covered = (low <= rate) & (rate <= high)
        assert stats.binom.pmf(counts, sample_count, rate)[is_covered].sum() >= 0.93


def test_difference_interval_matches_t_interval_for_large_samples():
    served, held_out = np.random.default_rng(0).normal([[1], [0]], 1, (2, 20_000))
    expected = stats.ttest_ind(served, held_out).confidence_interval()
    actual = (estimate_mean_reward(served) - estimate_mean_reward(held_out)).compute_interval()
    assert actual == pytest.approx(expected, abs=5e-4)


def test_negation_reflects_skewed_interval():
    rewards = np.random.default_rng(0).lognormal(size=50)
    low, high = estimate_mean_reward(rewards).compute_interval()
    assert high - rewards.mean() > 1.3 * (rewards.mean() - low)
    assert (-estimate_mean_reward(rewards)).compute_interval() == pytest.approx((-high, -low))
    assert estimate_mean_reward(-rewards).compute_interval() == pytest.approx((-high, -low))
