"""`ModelAgent` and its subclasses `SquareCB` and `EpsilonGreedy`."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import agents
from bandit_gym import OfflineDataset
from tests.support.factories import create_spaces

# Each intercept has eight samples and one pseudo-observation at the mean, so the gap is 8/9.
DATASET = OfflineDataset(np.zeros((16, 1)), [0] * 8 + [1] * 8, [1.0] * 8 + [0.0] * 8)


@pytest.mark.parametrize("hyperparameters", [{}, {"gamma_scale": 40, "reward_range": 4}])
def test_square_cb_probabilities_equal_formula(hyperparameters):
    agent = agents.SquareCB(*create_spaces(1, 3), DATASET, **hyperparameters)
    suboptimal = 1 / (3 + 10 * 16**0.5 * np.array([8 / 9, 4 / 9]))
    np.testing.assert_allclose(agent.probabilities([0]), [1 - suboptimal.sum(), *suboptimal])


def test_epsilon_greedy_probabilities_equal_formula():
    agent = agents.EpsilonGreedy(*create_spaces(1, 3), DATASET)
    np.testing.assert_allclose(agent.probabilities([0]), np.array([0.95, 0, 0]) + 0.05 / 3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("Linear", "one of .*'LinearModel'"),
        (LogisticRegression(), "scikit-learn regressor"),
        (3, "scikit-learn regressor"),
        (Ridge(alpha=-1), "cannot be fitted.*alpha"),
    ],
)
def test_invalid_model_raises_at_construction(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        agents.EpsilonGreedy(*create_spaces(3, 2), model=model)
