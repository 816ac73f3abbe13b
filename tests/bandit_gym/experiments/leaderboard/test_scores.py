import numpy as np
import pytest
from scipy import stats

from bandit_gym.experiments.leaderboard.scores import (
    _compute_jackknife_means,
    _estimate_from_replicates,
    _estimate_ratio,
)


@pytest.mark.parametrize("group_count", [10, 5])
def test_jackknife_interval_of_a_mean_equals_the_student_interval(group_count):
    values = np.random.default_rng(0).random(10)
    group_means = values.reshape(-1, group_count).mean(axis=0)
    expected = stats.ttest_1samp(group_means, 0).confidence_interval()
    actual = _estimate_from_replicates(_compute_jackknife_means(values, group_count))
    assert (actual.low, actual.high) == pytest.approx(expected)


def test_ratio_interval_is_nan_if_too_wide():
    assert np.isnan(_estimate_ratio(_compute_jackknife_means(np.array([0.01, 0.02, 1]), 3)).high)
