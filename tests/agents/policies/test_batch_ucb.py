import numpy as np
from scipy import special, stats

from agents.core.samples import Samples
from agents.policies import softmax_ucb, thompson_sampling
from agents.policies.batch_ucb import BatchUCB
from bandit_gym import Estimates

MEANS = np.array([[1.0, 0.8, 9.0]])
STDS = np.array([[0.1, 0.3, 1.0]])
MASKS = np.array([[True, True, False]])


def create_samples(arms, rewards):
    return Samples(np.array(arms), np.ones((len(arms), 1)), np.array(rewards, float))


def test_softmax_ucb_matches_scipy():
    expected = special.softmax(np.array([1.2, 1.4]) / (0.5 * 0.3))
    np.testing.assert_allclose(softmax_ucb(MEANS, STDS, MASKS, 2.0, 0.5), [[*expected, 0]])


def test_softmax_ucb_at_zero_temperature_splits_ties():
    actual = softmax_ucb(np.array([[1.0, 0, 1]]), np.ones((1, 3)), np.ones((1, 3), bool), 1.0, 0.0)
    np.testing.assert_array_equal(actual, [[0.5, 0, 0.5]])


def test_thompson_sampling_matches_normal_cdf():
    expected = stats.norm.cdf(0.2 / np.hypot(0.1, 0.3))
    np.testing.assert_allclose(
        thompson_sampling(MEANS, STDS, MASKS), [[expected, 1 - expected, 0]], atol=0.01
    )


def test_probabilities_match_hand_calculation():
    policy = BatchUCB(3, has_offline_data=True, has_context=False)
    # One error of 1 spread, at a noise of 2 spreads, halves arm 1's prior bias variance of 4.
    policy.update(create_samples([1], [0]), np.array([0.5]), 0.5, 1.0)
    optimistic = special.softmax(np.array([1.12, 1.16]) / (0.1 * 0.3))
    cautious = special.softmax(np.array([0.95, 0.65]) / (0.1 * 0.1))
    bias_means = np.array([0, 0.5])
    bias_stds = np.sqrt([4, 2])
    odds = 0.04 * bias_stds / 2 * np.exp((bias_means / bias_stds) ** 2 / 2)
    probes = odds * 2 * stats.norm.sf(np.array([0.04, 0]) / 0.5, bias_means, bias_stds)
    for batch_size, fraction, limits in [(1, 1, 0.5), (400, 0.25, np.array([2, 3]) / 400)]:
        weights = fraction * optimistic + (1 - fraction) * cautious + np.minimum(probes, limits)
        actual = policy.compute_probabilities(Estimates(MEANS, STDS), MASKS, batch_size, 0.5, 1.0)
        np.testing.assert_allclose(actual, [[*weights / weights.sum(), 0]], rtol=1e-4)


def test_idle_arm_is_probed_more_over_time():
    policy = BatchUCB(2, has_offline_data=False, has_context=False)
    estimates = Estimates(np.array([[1.0, 0]]), np.full((1, 2), 0.01))
    probabilities = []
    for _ in range(3):
        policy.update(
            create_samples([0] * 20_000, np.arange(20_000) % 2), np.zeros(20_000), 1.0, 1.0
        )
        probabilities.append(
            policy.compute_probabilities(estimates, MASKS[:, :2], 1, 1.0, 1.0)[0, 1]
        )
    assert 0 < 2 * probabilities[0] < probabilities[1] < probabilities[2]


def test_dominated_arm_is_forced_until_its_quota():
    policy = BatchUCB(2, has_offline_data=False, has_context=True)
    estimates = Estimates(np.array([[1.0, 0]]), np.full((1, 2), 0.01))
    for arms, expected in [([0] * 10 + [1], 0.5), ([1] * 15, 0)]:
        policy.update(create_samples(arms, 1 - np.array(arms)), np.zeros(len(arms)), 0.0, 1.0)
        actual = policy.compute_probabilities(estimates, MASKS[:, :2], 1, 0.0, 1.0)
        np.testing.assert_allclose(actual[0, 1], expected, atol=1e-9)
