import numpy as np
import pytest

from agents.core.samples import Samples
from agents.transfer.change_detection import ChangeDetector, compare_with_flat_ranking
from bandit_gym import Estimates

RATES = np.array([0.04, 0.06, 0.08, 0.12])


def feed_batch(detector, rng, rates, size=2000):
    """Select the last arm, except as the detector's test requires. Return whether it alarms."""
    is_test = rng.random(size) < detector.get_test_fraction(size)
    arms = np.where(is_test, rng.integers(4, size=size), 3)
    samples = Samples(arms, np.ones((size, 1)), 1.0 * (rng.random(size) < rates[arms]))
    estimates = Estimates(np.tile(RATES, (size, 1)), np.full((size, 4), 0.002))
    return detector.detect_change(samples, estimates, RATES.std())


def create_warm_detector(rng):
    detector = ChangeDetector(has_level=True)
    assert not any(feed_batch(detector, rng, RATES) for _ in range(5))
    return detector


def test_squared_error_difference_matches_hand_calculation():
    # The level is halved, so the ranking predicts 0.5 and 1.5; equal arms predict 1 and 1.
    arguments = np.array([1.0, 3]), np.array([2.0, 2]), np.array([2.0, 0]), 0.0
    assert compare_with_flat_ranking(*arguments) == pytest.approx(2 * 1.5**2 - 2 * 1**2)


@pytest.mark.parametrize("factor", [0, 0.5, 1, 2])
def test_shared_level_is_tracked_without_alarm(factor):
    rng = np.random.default_rng(0)
    detector = create_warm_detector(rng)
    assert not any(feed_batch(detector, rng, factor * RATES) for _ in range(30))
    assert detector.level == pytest.approx((factor - 1) * RATES[-1], abs=0.03)


@pytest.mark.parametrize("rates", [RATES[::-1], RATES * [1, 1, 1, 0.25]])
def test_lost_ranking_raises_alarm_within_five_batches(rates):
    rng = np.random.default_rng(0)
    detector = create_warm_detector(rng)
    assert any(feed_batch(detector, rng, rates) for _ in range(5))
