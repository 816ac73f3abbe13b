import numpy as np
import pytest

from agents.numerics.moments import (
    compute_std,
    create_moments,
    update_moments,
    update_moments_batch,
)


def test_weighted_moments_equal_numpy():
    rng = np.random.default_rng(0)
    values = rng.normal(1e3, 2, 50)
    weights = rng.uniform(0.1, 3, 50)
    actual = create_moments()
    for value, weight in zip(values, weights, strict=True):
        update_moments(actual, value, weight)
    mean = np.average(values, weights=weights)
    np.testing.assert_allclose(actual, [weights.sum(), mean, weights @ (values - mean) ** 2])


@pytest.mark.parametrize(("values", "expected"), [([0.1] * 7, 0), ([5.0], 0), ([1.0, 3, 5], 2)])
def test_compute_std_returns_sample_std(values, expected):
    moments = create_moments()
    update_moments_batch(moments, np.array(values))
    assert compute_std(moments) == pytest.approx(expected, rel=1e-12, abs=0)
