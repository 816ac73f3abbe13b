"""Dependent rounding keeps each row's marginals and each column's count."""

import numpy as np
import pytest

from bandit_gym.serving.rounding import round_dependently, sample_rows


@pytest.mark.parametrize("draw", [round_dependently, sample_rows])
@pytest.mark.slow
def test_draws_have_the_given_marginals(draw):
    rng = np.random.default_rng(0)
    weights = rng.random((7, 4)) * (rng.random((7, 4)) < 0.8)
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    frequencies = np.mean([np.eye(4)[draw(probabilities, rng)] for _ in range(1500)], axis=0)
    standard_errors = np.sqrt(probabilities * (1 - probabilities) / 1500)
    assert np.all(abs(frequencies - probabilities) <= 4 * standard_errors)


@pytest.mark.parametrize(("row_count", "column_count"), [(1, 3), (5, 9), (300, 2), (300, 12)])
def test_counts_are_expected_counts_rounded(row_count, column_count):
    rng = np.random.default_rng(1)
    for _ in range(10):
        probabilities = rng.dirichlet(np.full(column_count, 0.3), row_count)
        counts = np.bincount(round_dependently(probabilities, rng), minlength=column_count)
        assert np.all(abs(counts - probabilities.sum(axis=0)) < 1)
