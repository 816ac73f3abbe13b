import numpy as np

from agents import LinUCB
from tests.support.factories import create_spaces


def test_scores_match_the_upper_confidence_bound_formula():
    agent = LinUCB(*create_spaces(1, 2), alpha=2.0, regularization=1.0)
    agent.update([2.0], 0, 3.0)
    # Arm 0 has V = 1 + 4 and θ = 6/5; arm 1 has V = 1 and θ = 0.
    np.testing.assert_allclose(agent.scores([1.0]), [1.2 + 2 / np.sqrt(5), 2])
