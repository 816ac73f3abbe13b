"""A dataset with the nuisance models of off-policy evaluation: propensities and rewards."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core import OfflineDataset
from ...core.candidates import pad_candidates
from ...data.design import SamplingDesign
from .bounds import estimate_reward_bounds
from .features import iterate_batches
from .logging_policy import infer_logging_policy
from .policy_value import PolicyValueEstimator
from .reward_model import RewardModel
from .time_effects import infer_times

# A policy with less of its probability outside an arm's active period is valued on all samples,
# with that probability as unsupported.
_MAX_INACTIVE_FRACTION = 0.01

# Sample indices, shape (n_rows,), and their action probabilities, shape (n_rows, n_arms).
ProbabilityBatch = tuple[np.ndarray, np.ndarray]


class TargetPolicy(NamedTuple):
    """What the estimators need of a policy. Each array has shape (n_samples,).

    Attributes:
        propensities: Its probability of the logged action.
        direct_values: The reward model's expectation under it.
        unsupported: Its probability of actions that the logging policy never selects.
        is_fallback: True where none of its arms is available, so the logged decision stands.
        is_included: True within the active period of every arm that it uses.
        variance_factor: As for `PolicyValueEstimator`.
    """

    propensities: np.ndarray
    direct_values: np.ndarray
    unsupported: np.ndarray
    is_fallback: np.ndarray
    is_included: np.ndarray
    variance_factor: float = 1.0


class ModeledDataset:
    """Logged data with nuisance models that are fitted once, for any number of target policies.

    Args:
        dataset: At least two samples, with discrete actions.
        arm_names: The name of each arm, for messages.
        seed: The seed for the folds and the trees.
        design: The clusters and times of the samples.
        arm_costs: Each arm's known cost, shape (n_arms,). Every estimate is net of it.
        groups: Each sample's group, shape (n_samples,), if the contexts lack it. The logging policy
            may have used it.

    Attributes:
        dataset: The samples, with net rewards.
        logging_policy: The propensities and the support.
        reward_bounds: The minimum and maximum plausible reward.
        reward_model: The cross-fitted model of every arm's gross reward.
    """

    def __init__(
        self,
        dataset: OfflineDataset,
        arm_names: list[str],
        seed: int,
        design: SamplingDesign,
        arm_costs: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> None:
        self.n_arms = len(arm_names)
        self._arm_costs = np.zeros(self.n_arms) if arm_costs is None else arm_costs
        self._costs = self._arm_costs[dataset.actions]
        self.dataset = dataset
        if self._costs.any():
            self.dataset = replace(dataset, rewards=dataset.rewards - self._costs)
        self.design = infer_times(dataset, design)
        self.logging_policy = infer_logging_policy(
            dataset if groups is None else _add_indicators(dataset, groups),
            arm_names,
            seed,
            self.design,
        )
        low, high = estimate_reward_bounds(dataset.rewards)
        self.reward_bounds = low - self._arm_costs.max(), high - self._arm_costs.min()
        self.reward_model = RewardModel(dataset, self.n_arms, seed, self.design)
        self._indices = np.arange(len(dataset))
        is_supported = ~self.logging_policy.find_unsupported(self._indices, dataset.actions)
        self._inverse_propensities = is_supported / self.logging_policy.propensities

    def compute_r_squared(self) -> float:
        """Return the reward model's out-of-fold R², clipped at 0."""
        rewards = self.dataset.rewards + self._costs
        variance = rewards.var()
        residuals = rewards - self.reward_model.predicted_rewards
        return max(0.0, float(1 - np.mean(residuals**2) / variance)) if variance else 0.0

    def split_table(self, probabilities: np.ndarray) -> Iterator[ProbabilityBatch]:
        """Yield the batches of `probabilities`, of shape (n_samples, n_arms)."""
        for rows in iterate_batches(*probabilities.shape):
            yield self._indices[rows], probabilities[rows]

    def create_policy(self, batches: Iterable[ProbabilityBatch]) -> TargetPolicy:
        """Reduce `batches`, which cover every sample once, to a policy over the available arms."""
        dataset = self.dataset
        periods = self.logging_policy.periods
        propensities, direct_values, unsupported, inactive = np.zeros((4, len(dataset)))
        is_fallback = np.zeros(len(dataset), bool)
        inactive_fractions = dict.fromkeys(periods, 0.0)
        for rows, probabilities in batches:
            arms = np.arange(self.n_arms)
            masks: np.ndarray | None
            if dataset.masks is not None and dataset.masks.is_sparse:
                arms, masks = pad_candidates(dataset.masks, rows)
                probabilities = np.take_along_axis(probabilities, arms, axis=1)
                predictions = self.reward_model.predict_candidates(rows, arms)
            else:
                masks = None if dataset.masks is None else dataset.masks[rows]
                predictions = self.reward_model.predict(rows)
            if masks is not None:
                probabilities = probabilities * masks
                totals = probabilities.sum(axis=1, keepdims=True)
                is_fallback[rows] = totals[:, 0] == 0
                probabilities = probabilities / np.where(totals, totals, 1)
            propensities[rows] = _select_columns(probabilities, arms, dataset.actions[rows])
            predictions -= self._arm_costs[arms]
            direct_values[rows] = np.einsum("ij,ij->i", probabilities, predictions)
            mask = self.logging_policy.find_unsupported(rows[:, None], arms)
            unsupported[rows] = np.einsum("ij,ij->i", probabilities, mask)
            for arm, period in periods.items():
                outside = _select_columns(probabilities, arms, arm) * ~period.get_mask(rows)
                inactive[rows] += outside
                inactive_fractions[arm] += outside.sum() / len(dataset)
        is_included = np.ones(len(dataset), bool)
        for arm, fraction in inactive_fractions.items():
            if fraction > _MAX_INACTIVE_FRACTION:
                is_included &= periods[arm].get_mask()
        unsupported += inactive
        return TargetPolicy(propensities, direct_values, unsupported, is_fallback, is_included)

    def iterate_arm_policies(self) -> Iterator[TargetPolicy]:
        """Yield the policy that selects each arm wherever it is available, in O(n_samples)."""
        masks = self.dataset.masks
        everywhere = np.ones(len(self.dataset), bool)
        for arm, predictions in enumerate(self.reward_model.iterate_arm_predictions()):
            direct_values = predictions - self._arm_costs[arm]
            is_available = everywhere if masks is None else masks.is_available(arm)
            unsupported = self.logging_policy.find_unsupported(self._indices, arm) & is_available
            period = self.logging_policy.periods.get(arm)
            is_included = everywhere if period is None else period.get_mask()
            propensities = self.dataset.actions == arm
            yield TargetPolicy(propensities, direct_values, unsupported, ~is_available, is_included)

    def create_estimator(
        self, policy: TargetPolicy, is_included: np.ndarray | None = None
    ) -> PolicyValueEstimator:
        """Return the estimator for `policy`, on its own samples or on the mask `is_included`."""
        is_included = policy.is_included if is_included is None else is_included
        weights = policy.propensities * self._inverse_propensities
        if is_included.sum() < 2:  # No sample supports the policy.
            weights = np.zeros(len(weights))
        rows = is_included if 2 <= is_included.sum() < len(weights) else slice(None)
        rewards = self.dataset.rewards[rows]
        is_fallback = policy.is_fallback[rows]
        return PolicyValueEstimator(
            rewards=rewards,
            weights=weights[rows],
            direct_values=np.where(is_fallback, rewards, policy.direct_values[rows]),
            predicted_rewards=self.reward_model.predicted_rewards[rows] - self._costs[rows],
            known_unsupported_fraction=policy.unsupported[rows].sum()
            / max((~is_fallback).sum(), 1),
            reward_bounds=self.reward_bounds,
            variance_factor=policy.variance_factor,
            clusters=None if self.design.clusters is None else self.design.clusters[rows],
            is_fallback=is_fallback,
            costs=self._costs[rows],
        )

    def create_logging_estimator(self, is_included: np.ndarray) -> PolicyValueEstimator:
        """Return the on-policy estimator of the mean reward on the mask `is_included`."""
        return PolicyValueEstimator(
            rewards=self.dataset.rewards[is_included],
            weights=np.ones(is_included.sum()),
            reward_bounds=self.reward_bounds,
            clusters=None if self.design.clusters is None else self.design.clusters[is_included],
            costs=self._costs[is_included],
        )


def _select_columns(
    probabilities: np.ndarray, arms: np.ndarray, selected: np.ndarray | int
) -> np.ndarray:
    """Return each row's probability of its `selected` arm. The columns are all arms, or `arms`."""
    if arms.ndim == 1:
        return probabilities[np.arange(len(probabilities)), selected]
    return (probabilities * (arms == np.reshape(selected, (-1, 1)))).sum(axis=1)


def _add_indicators(dataset: OfflineDataset, groups: np.ndarray) -> OfflineDataset:
    """Return `dataset` with one more feature for each group."""
    indicators = np.equal.outer(groups, np.arange(groups.max() + 1))
    return replace(dataset, contexts=np.column_stack([dataset.contexts, indicators]))
