from math import log, sqrt

import numpy as np
import pytest

from agents import MinUCB
from tests.support.factories import create_spaces
from tests.support.two_arm_example import DATASET, compute_scores_after_three_pulls


@pytest.mark.parametrize("bias_bound", [None, 9.0])
def test_scores_are_the_smaller_of_the_online_and_pooled_bounds(bias_bound):
    log_term = log(4 * 2 * 4**3)
    online_bound = 1 + sqrt(2 * log_term)
    pooled_bound = 0.6 + sqrt(2 * log_term / 5) + 4 * 0.1 / 5
    expected = [online_bound if bias_bound else pooled_bound, 0.3 + sqrt(log_term)]
    agent = MinUCB(*create_spaces(1, 2), DATASET, bias_bound=bias_bound)
    np.testing.assert_allclose(compute_scores_after_three_pulls(agent), expected)
