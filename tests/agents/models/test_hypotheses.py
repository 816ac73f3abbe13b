from itertools import product

import numpy as np
import pytest

from agents.models.hypotheses import mix_hypotheses, weigh_hypotheses


@pytest.mark.parametrize("prior_trust", [0, 0.3, 1])
def test_weights_equal_sum_over_all_assignments(prior_trust):
    log_likelihoods = np.random.default_rng(0).normal(size=(3, 6))
    discrepancy_prior = np.array([16, 8, 4, 2, 1, 0]) / 31
    arm_prior = (1 - prior_trust**0.2) * discrepancy_prior + prior_trust**0.2 * np.eye(6)[5]
    expected = np.zeros((3, 6))
    for assignment in product(range(6), repeat=3):
        prior = prior_trust**0.8 * arm_prior[[*assignment]].prod()
        if len(set(assignment)) == 1:
            prior += (1 - prior_trust**0.8) * discrepancy_prior[assignment[0]]
        expected[range(3), assignment] += prior * np.exp(
            log_likelihoods[range(3), assignment].sum()
        )
    actual = weigh_hypotheses(log_likelihoods, prior_trust)
    np.testing.assert_allclose(actual, expected / expected.sum(axis=1, keepdims=True))


def test_mixture_matches_hand_calculation():
    # Online N(0, 2²) and calibrated N(5, 0.6² + 0.8²) fuse to N(4, 0.8). Pooled is N(2, 1).
    inputs = [np.full((1, 1), value) for value in (0.0, 2.0, 5.0, 0.6, 2.0, 1.0)]
    weights = np.array([[0, 0.2, 0, 0.8]])
    mean, std, wide_std, moments = mix_hypotheses(*inputs, np.array([0, 0.8, 9]), weights)
    np.testing.assert_allclose(moments.ravel(), [5, 4, 0, 2, 0.36, 0.8, 4, 1])
    squares = np.array([0.8 + 1.6**2, 4 + 2.4**2, 1 + 0.4**2])
    np.testing.assert_allclose([mean.item(), std.item() ** 2], [2.4, squares @ [0.2, 0, 0.8]])
    expected = np.average(squares, weights=np.sqrt([0.2, 0.01, 0.8]))
    np.testing.assert_allclose(wide_std.item() ** 2, expected)
