from math import log, sqrt

import numpy as np

from agents import BallIntersection
from bandit_gym import OfflineDataset
from tests.support.factories import create_spaces


def test_ball_radius_is_the_bias_bound_plus_the_estimation_error():
    sample_count = 10_000
    actions = np.arange(sample_count) % 2
    dataset = OfflineDataset(np.ones((sample_count, 1)), actions, actions)
    agent = BallIntersection(
        *create_spaces(1, 2), dataset, bias_bound=0.2, regularization=1, feature_bound=1
    )
    error = (1.2 + sqrt(2 * log(20) + 2 * log(1 + sample_count / 2))) / sqrt(5001)
    expected = 2 * (np.array([0, 5000 / 5001]) + 0.2 + error)
    np.testing.assert_allclose(agent.scores([2]), expected)
