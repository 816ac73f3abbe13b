"""Sampling and projection for `UnitBall`."""

import numpy as np
from scipy import stats

from bandit_gym import UnitBall


def test_sample_is_uniform_in_unit_ball():
    ball = UnitBall(5, seed=0)
    norms = [np.linalg.norm(ball.sample()) for _ in range(1000)]
    assert stats.kstest(np.power(norms, 5), "uniform").pvalue > 0.01


def test_project_returns_member_of_ball_and_is_idempotent():
    ball = UnitBall(5)
    assert np.ones(5, np.float32) not in ball
    for point in np.random.default_rng(0).standard_normal((100, 5)) * 1e200:
        projection = ball.project(point)
        assert projection in ball
        np.testing.assert_array_equal(ball.project(projection), projection)
