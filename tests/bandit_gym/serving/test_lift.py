"""Tests of the lift against the holdout."""

import numpy as np
import pytest
from scipy import stats

from bandit_gym.serving.lift import LiftAccumulator


def compute_lift_interval(batches):
    lift = LiftAccumulator()
    for rewards, held_out, holdouts in batches:
        lift.add_rewards(rewards, held_out, holdouts)
    agent_mean, holdout_mean = lift.estimate_means()
    return (agent_mean - holdout_mean).compute_interval()


def test_interval_matches_welch_interval_despite_large_reward_offset():
    rng = np.random.default_rng(0)
    held_out = rng.random(20_000) < 0.3
    rewards = 1e9 + rng.normal(size=20_000) + 0.1 * ~held_out
    batches = [(rewards[i::2], held_out[i::2], np.full(10_000, 0.3)) for i in range(2)]
    welch = stats.ttest_ind(rewards[~held_out], rewards[held_out], equal_var=False)
    actual = compute_lift_interval(batches)
    np.testing.assert_allclose(actual, welch.confidence_interval(), atol=1e-3)


@pytest.mark.statistical
@pytest.mark.parametrize("sigma", [0, 1.5])
def test_interval_covers_lift_with_heterogeneous_batches_and_sparse_rewards(sigma):
    rng = np.random.default_rng(0)
    # The highest rate has the largest holdout, so an unweighted difference has the wrong sign.
    batch_specs = [(0.5, 0.15, 600), (0.05, 0.01, 1500), (0.1, 0.02, 900)]
    expected = sum(0.3 * rate * row_count for _, rate, row_count in batch_specs) / 3000
    is_covered = []
    for _ in range(400):
        # A batch without a holdout must be ignored.
        batches = [(np.full(50, 100.0), np.zeros(50, bool), np.zeros(50))]
        for holdout, rate, row_count in batch_specs:
            held_out = rng.random(row_count) < holdout
            is_purchase = rng.random(row_count) < rate * np.where(held_out, 1, 1.3)
            spend = rng.lognormal(-(sigma**2) / 2, sigma, row_count)
            batches.append((is_purchase * spend, held_out, np.full(row_count, holdout)))
        low, high = compute_lift_interval(batches)
        is_covered.append(low <= expected <= high)
    assert 0.93 <= np.mean(is_covered) < 1


@pytest.mark.statistical
@pytest.mark.parametrize("sigma", [0, 1.5])
def test_sixty_looks_claim_no_lift_in_95_percent_of_runs(sigma):
    rng = np.random.default_rng(1)
    claim_count = 0
    for _ in range(100):
        lift = LiftAccumulator()
        bounds = []
        for _ in range(60):
            rewards = (rng.random(500) < 0.06) * rng.lognormal(0, sigma, 500)
            lift.add_rewards(rewards, rng.random(500) < 0.1, np.full(500, 0.1))
            bounds.append(lift.estimate_lift(False)[1:3])
        claim_count += any(not low <= 0 <= high for low, high in bounds)
    assert claim_count <= 5
