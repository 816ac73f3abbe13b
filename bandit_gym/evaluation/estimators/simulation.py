"""A simulator of rewards for every arm, matching the logged rewards in mean and distribution."""

import warnings

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from ...core import OfflineDataset, validate_array_size
from ...data.design import SamplingDesign
from .features import iterate_batches
from .intervals import Bounds
from .modeled_dataset import ModeledDataset
from .policy_value import has_support

# An arm with fewer outcomes than this samples from the pooled outcomes of all arms.
_MIN_OUTCOME_COUNT = 30
# A minimum or maximum reward with at least this frequency is a point mass that means "no event".
_MIN_POINT_MASS = 0.2
_PERIOD_COUNT = 10


class RewardSimulator:
    """A reward model, calibrated so that each arm's mean equals the value that `evaluate` reports.

    If the rewards are zero-inflated, as clicks and spend are, a simulated reward is the point mass
    or one of the arm's logged amounts. Otherwise it is the mean plus one of the arm's residuals.

    Args:
        dataset: At least two samples, with discrete actions.
        arm_names: The name of each arm, for messages.
        design: The clusters and times of the samples.

    Attributes:
        means: The expected rewards, shape (n_samples, n_arms). Read-only.
    """

    def __init__(
        self, dataset: OfflineDataset, arm_names: list[str], design: SamplingDesign
    ) -> None:
        validate_array_size("the log's rows × arms", len(dataset), len(arm_names))
        modeled = ModeledDataset(dataset, arm_names, 0, design)
        # Out-of-bag predictions differ between samples, but equal contexts must have equal means.
        groups = _hash_conditions(dataset, modeled.design.times)
        self.means = np.empty((len(dataset), len(arm_names)))
        for arms in iterate_batches(len(arm_names), len(dataset)):
            predictions = pd.DataFrame(modeled.reward_model.predict_fold_averaged(arms))
            self.means[:, arms] = predictions.groupby(groups).transform("mean")
        unsupported_names = []
        for arm, policy in enumerate(modeled.iterate_arm_policies()):
            rows = policy.is_included & ~policy.is_fallback
            estimator = modeled.create_estimator(policy, rows)
            if rows.sum() > 1:
                value = estimator.estimate_value().value
                bounds = modeled.reward_bounds
                self.means[:, arm] = _calibrate_means(self.means[:, arm], rows, value, bounds)
            if not has_support(estimator.effective_sample_size, estimator.unsupported_fraction):
                unsupported_names.append(arm_names[arm])
        self.means.flags.writeable = False
        if unsupported_names:
            warnings.warn(
                f"the log lacks support for {len(unsupported_names)} of its {len(arm_names)} arms, "
                f"so their simulated rewards are extrapolated: {', '.join(unsupported_names):.200}",
                stacklevel=2,
            )

        # The extreme nearer to 0 comes first, so that clicks are the events at any click rate.
        rewards = dataset.rewards
        extremes = sorted([rewards.min(), rewards.max()], key=abs)
        masses = [value for value in extremes if np.mean(rewards == value) >= _MIN_POINT_MASS]
        self._point_mass = masses[0] if masses and np.ptp(rewards) else None
        if self._point_mass is None:
            outcomes = rewards - modeled.reward_model.predicted_rewards
            actions = dataset.actions
        else:
            is_event = rewards != self._point_mass
            outcomes = rewards[is_event] - self._point_mass
            actions = dataset.actions[is_event]
        pooled = np.sort(outcomes)
        per_arm = (np.sort(outcomes[actions == arm]) for arm in range(len(arm_names)))
        self._outcomes = [pool if len(pool) >= _MIN_OUTCOME_COUNT else pooled for pool in per_arm]
        self._outcome_means = np.array([pool.mean() for pool in self._outcomes])

    def sample_rewards(self, rng: np.random.Generator, means: np.ndarray) -> np.ndarray:
        """Sample rewards with the given `means`, shape (n_rounds, n_arms), in the same shape.

        The arms of one round use common random numbers.
        """
        event_draws, quantiles = rng.random((2, len(means)))
        columns = [pool[(quantiles * len(pool)).astype(int)] for pool in self._outcomes]
        outcomes = np.column_stack(columns)
        if self._point_mass is None:
            return means + outcomes - self._outcome_means
        rates = (means - self._point_mass) / self._outcome_means
        return self._point_mass + (event_draws[:, None] < rates) * outcomes * np.maximum(rates, 1)


def _hash_conditions(dataset: OfflineDataset, times: np.ndarray | None) -> pd.Series:
    """Return a hash of each sample's context, available arms and period, shape (n_samples,)."""
    conditions = pd.DataFrame(dataset.contexts.reshape(len(dataset), -1))
    if dataset.masks is not None:
        conditions["mask"] = dataset.masks.pattern_indices
    if times is not None:
        conditions["period"] = times * _PERIOD_COUNT // (times.max() + 1)
    return pd.util.hash_pandas_object(conditions, index=False)


def _calibrate_means(
    means: np.ndarray, rows: np.ndarray, target: float, bounds: Bounds
) -> np.ndarray:
    """Return `means` plus the constant that makes `rows` average `target` after clipping."""

    def shift_means(fraction: float) -> np.ndarray:
        return np.clip(means + fraction * (bounds[1] - bounds[0]), *bounds)

    if not shift_means(-1)[rows].mean() < target < shift_means(1)[rows].mean():
        return np.full(len(means), target)
    return shift_means(brentq(lambda fraction: shift_means(fraction)[rows].mean() - target, -1, 1))
