"""Bayesian model averaging over hypotheses on how far a log is from the online rewards."""

import numpy as np

from ..numerics.jit import jit_compile

# How far the truth may lie from the calibrated prediction, in arm spreads. Each is a hypothesis,
# half as probable as the one before; at 0 the online model is not needed, and at the largest it
# predicts alone. The last hypothesis is that the log is right as it stands.
DISCREPANCIES = np.array([0, 0.2, 0.5, 1.2, 4])
HYPOTHESIS_COUNT = len(DISCREPANCIES) + 1
# The share of the prior distrust, on a log scale, that concerns single arms.
PER_ARM_SHARE = 0.2
# The bound on a hypothesis's log-likelihood deficit, so that it can recover.
MAX_EVIDENCE = 20.0
# In the standard deviation, the least probability that the log is useless.
MIN_USELESS_PROBABILITY = 0.01


def weigh_hypotheses(log_likelihoods: np.ndarray, prior_trust: float) -> np.ndarray:
    """Return each arm's posterior. Both arrays have shape (n_models, HYPOTHESIS_COUNT).

    Either all arms share one discrepancy, or the log is right but for independent exceptions.
    """
    discrepancy_prior = np.append(0.5 ** np.arange(len(DISCREPANCIES)), 0)
    discrepancy_prior /= discrepancy_prior.sum()
    conditionals = np.eye(HYPOTHESIS_COUNT)
    trusts = prior_trust ** np.array([[1 - PER_ARM_SHARE], [PER_ARM_SHARE]])
    prior, conditionals[-1] = trusts * conditionals[-1] + (1 - trusts) * discrepancy_prior
    likelihoods = np.exp(log_likelihoods)
    marginals = likelihoods @ conditionals.T
    log_marginals = np.where(prior > 0, np.log(marginals).sum(axis=0), -np.inf)
    shared = prior * np.exp(log_marginals - log_marginals.max())
    return np.minimum((shared / shared.sum() / marginals) @ conditionals * likelihoods, 1)


def score_trust(means: np.ndarray, variances: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """Return half the squared error that "the log is right" saves over "it is useless".

    `means` and `variances` have shape (n_samples, HYPOTHESIS_COUNT); the result, (n_samples,).
    """
    useless, right = means[:, -2:].T
    # The online model learns from just the selected arms, so it predicts those well even where it
    # could not have selected them. Within its uncertainty, the log gets an allowance.
    allowance = np.minimum((useless - right) ** 2, variances[:, -2]) / 2
    return ((useless - rewards) ** 2 - (right - rewards) ** 2 + allowance) / 2


@jit_compile
def mix_hypotheses(
    online_means: np.ndarray,
    online_stds: np.ndarray,
    calibrated_means: np.ndarray,
    calibrated_stds: np.ndarray,
    pooled_means: np.ndarray,
    pooled_stds: np.ndarray,
    discrepancies: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Average the hypotheses' predictions, from estimates of shape (n_samples, n_models).

    Returns:
        The mixture's means, its standard deviations, the wider ones that guide exploration, and
        along a third axis each hypothesis's mean followed by each one's variance.
    """
    count = len(discrepancies) + 1
    moments = np.empty((*online_means.shape, 2 * count))
    means = np.empty(online_means.shape)
    stds = np.empty(online_means.shape)
    wide_stds = np.empty(online_means.shape)
    # An improbable hypothesis still widens the bounds, or the test of it would never be made.
    tail_weights = np.sqrt(weights)
    for arm in range(len(weights)):
        tail_weights[arm, -2] = np.sqrt(max(weights[arm, -2], MIN_USELESS_PROBABILITY))
    totals = tail_weights.sum(axis=1)
    for row, arm in np.ndindex(means.shape):
        gap = online_means[row, arm] - calibrated_means[row, arm]
        online_variance = online_stds[row, arm] ** 2
        for index, discrepancy in enumerate(discrepancies):
            variance = calibrated_stds[row, arm] ** 2 + discrepancy**2
            gain = variance / (variance + online_variance) if index else 0.0
            variance *= 1 - gain
            if index == count - 2 and online_variance < np.inf:  # The log is useless.
                gain = 1.0
                variance = online_variance
            moments[row, arm, index] = calibrated_means[row, arm] + gain * gap
            moments[row, arm, count + index] = variance
        moments[row, arm, count - 1] = pooled_means[row, arm]
        moments[row, arm, -1] = pooled_stds[row, arm] ** 2
        mean = variance = wide_variance = 0.0
        for index in range(count):
            mean += weights[arm, index] * moments[row, arm, index]
        for index in range(count):
            square = moments[row, arm, count + index] + (moments[row, arm, index] - mean) ** 2
            variance += weights[arm, index] * square
            wide_variance += tail_weights[arm, index] * square
        means[row, arm] = mean
        stds[row, arm] = np.sqrt(variance)
        wide_stds[row, arm] = np.sqrt(wide_variance / totals[arm])
    return means, stds, wide_stds, moments
