"""Tests of the confidence sequence."""

import numpy as np
import pytest
from scipy import integrate, stats

from bandit_gym.evaluation.estimators import confidence_sequence
from bandit_gym.evaluation.estimators.intervals import ErrorDistribution, IntervalEstimate


@pytest.mark.parametrize("sample_count", [10, 400])
def test_mixture_martingale_reaches_threshold_at_bound(sample_count):
    estimate = IntervalEstimate(0, 0, ErrorDistribution(1 / sample_count, 0, (0, 0)))
    low, high = confidence_sequence.compute_sequence_bounds(estimate, sample_count)
    prior = stats.norm(scale=confidence_sequence.PRIOR_SAMPLE_COUNT**-0.5)
    slopes = np.linspace(-3, 3, 6001)
    martingales = np.exp(sample_count * (slopes * high - slopes**2 / 2))
    assert integrate.trapezoid(martingales * prior.pdf(slopes), slopes) == pytest.approx(20)
    assert low == pytest.approx(-high)
