import numpy as np
import pytest
from gymnasium import spaces
from scipy import linalg, stats

from bandit_gym import OfflineDataset
from bandit_gym.core import Problem
from bandit_gym.data.diagnostics.diagnosis import diagnose_log


def diagnose_contexts(contexts, new=None, actions=None, rewards=None, propensities=None):
    zeros = np.zeros(len(contexts))
    actions = zeros if actions is None else actions
    rewards = zeros if rewards is None else rewards
    problem = Problem(spaces.Box(-99, 99, contexts.shape[1:]), spaces.Discrete(3))
    return diagnose_log(OfflineDataset(contexts, actions, rewards, propensities), problem, new)


def test_arm_statistics_match_expected_values():
    rows = ([0, 0, 0, 2, 2], [1, 2, 6, 0, 0], [0.5, 0.5, 0.25, 1, 1])
    arms = diagnose_contexts(np.ones((5, 1)), None, *rows).arm_statistics
    # Arm 0's weights are 1/4, 1/4 and 1/2, whose squares sum to 3/8.
    error = np.sqrt(((2.75 / 4) ** 2 + (1.75 / 4) ** 2 + (2.25 / 2) ** 2) / (1 - 3 / 8))
    expected = [
        [3, 3, stats.sem([1, 2, 6]), 30 / 8, error, 8 / 3],
        [0, *[np.nan] * 5],
        [2, 0, np.nan, 0, np.nan, 2],
    ]
    np.testing.assert_allclose(arms, expected)


def test_eigenvalues_solve_the_generalized_eigenproblem():
    logged, new = np.random.default_rng(0).standard_normal((2, 500, 3))
    logged[:, 1] = logged[:, 0] + 0.01 * logged[:, 1]
    actual = diagnose_contexts(logged, new)
    np.testing.assert_allclose(
        actual.eigenvalues, linalg.eigvalsh(logged.T @ logged, new.T @ new / 500)
    )
    weakest = actual.directions.iloc[0]
    np.testing.assert_allclose(weakest / weakest.iloc[0], [1, -1, 0], atol=0.01)
    assert actual.arm_statistics["directions covered"][0] == 2


@pytest.mark.parametrize("repeats", [1, 5])
@pytest.mark.parametrize(("shift", "expected_fraction"), [(0, 0.01), (0.5, 0.5), (2, 1)])
def test_fraction_outside_support_matches_shifted_uniform_square(shift, expected_fraction, repeats):
    logged, new = np.random.default_rng(1).random((2, 2000, 2))
    actual = diagnose_contexts(np.tile(logged, (repeats, 1)), new + np.array([0, shift])).shift
    assert actual.is_outside.mean() == pytest.approx(expected_fraction, abs=0.04)
    assert actual.distance == pytest.approx(shift * 12**0.5, rel=0.05, abs=0.1)
    assert actual.by_feature["x2"] == pytest.approx(shift * 12**0.5, rel=0.05, abs=0.1)
