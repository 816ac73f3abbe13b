from math import log, sqrt

import numpy as np

from agents import HUCB1
from tests.support.factories import create_spaces
from tests.support.two_arm_example import DATASET, compute_scores_after_three_pulls


def test_scores_count_each_arms_offline_samples():
    actual = compute_scores_after_three_pulls(HUCB1(*create_spaces(1, 2), DATASET, reward_range=1))
    expected = [0.6 + sqrt(2 * log(4 + 4) / 5), 0.3 + sqrt(2 * log(0 + 4) / 2)]
    np.testing.assert_allclose(actual, expected)
