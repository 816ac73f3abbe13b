import numpy as np
from scipy import special, stats

from agents.core.samples import Samples
from agents.models.calibration import PRIOR_STDS, Calibration
from agents.models.reward_summary import RewardSummary
from bandit_gym import Estimates

ARM_COUNT = 3
NOISE_STD = 0.4


def build_design(means, arms, arm_levels):
    """Return the dense design matrix: the shared regressors, then a block for each arm."""
    rows = np.arange(len(arms))
    context_means = means.mean(axis=1)
    centered = means - arm_levels
    blocks = np.zeros((len(arms), ARM_COUNT, 2 + ARM_COUNT))
    blocks[rows, arms] = np.column_stack([np.ones(len(arms)), centered[rows, arms], centered])
    shared = [
        np.ones(len(arms)),
        context_means - arm_levels.mean(),
        means[rows, arms] - context_means,
    ]
    return np.column_stack([*shared, blocks.reshape(len(arms), -1)])


def test_posterior_mean_equals_dense_gaussian_process_formula():
    rng = np.random.default_rng(0)
    means = rng.normal(size=(40, ARM_COUNT))
    arms = rng.integers(ARM_COUNT, size=40)
    rewards = 0.5 * means[range(40), arms] + 0.3 * arms + rng.normal(0, NOISE_STD, 40)
    summary = RewardSummary()
    summary.add_rewards(rewards)
    calibration = Calibration(means, rewards)
    calibration.add_samples(Samples(arms, means, rewards))
    spread = calibration.fit_posterior(summary, NOISE_STD)

    design = build_design(means, arms, means.mean(axis=0))
    prior_means = means[range(40), arms]
    log_likelihoods = []
    predictions = []
    for level, *slopes, offset, slope, cross_slope in PRIOR_STDS:
        level_std = np.hypot(level * spread, rewards.mean() - means.mean())
        stds = np.r_[level_std, slopes, [offset * spread, slope, *[cross_slope] * 3] * ARM_COUNT]
        kernel = design * stds**2 @ design.T
        covariance = kernel + NOISE_STD**2 * np.eye(40)
        log_likelihoods.append(stats.multivariate_normal.logpdf(rewards, prior_means, covariance))
        predictions.append(
            prior_means + kernel @ np.linalg.solve(covariance, rewards - prior_means)
        )
    expected = special.softmax(log_likelihoods) @ predictions
    actual = calibration.calibrate_estimates(Estimates(means, np.zeros(means.shape))).mean
    np.testing.assert_allclose(actual[range(40), arms], expected, atol=1e-9)


def test_prior_predicts_the_offline_means():
    means = np.random.default_rng(0).normal(size=(20, ARM_COUNT))
    actual = Calibration(means, means[:, 0]).calibrate_estimates(
        Estimates(means, np.full(means.shape, 0.2))
    )
    np.testing.assert_allclose(actual.mean, means)
    assert (actual.std > 0.2).all()
