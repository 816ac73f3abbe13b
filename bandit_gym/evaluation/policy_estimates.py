"""Each policy's value, and its lift over a baseline, reduced from per-sample arrays."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ..data.described_log import DescribedLog
from .estimators.intervals import IntervalEstimate
from .estimators.modeled_dataset import ModeledDataset, TargetPolicy
from .estimators.policy_value import PolicyValueEstimator, has_support

PolicyKind = Literal["policy", "logging", "uniform", "arm"]
SUMMARY_COLUMNS = [
    *("value", "low", "high", "lift", "lift_low", "lift_high"),
    *("effective_rows", "unsupported", "can_tell"),
]


class PolicyEstimate(NamedTuple):
    """One policy's estimates, as rewards, and their diagnostics. The baseline has no lift.

    Attributes:
        is_supported: Whether the log has enough support for the policy, and for the baseline.
        active_fraction: The fraction of the log on which the policy's arms were available.
    """

    kind: PolicyKind
    value: IntervalEstimate
    lift: IntervalEstimate | None
    effective_sample_size: float
    unsupported_fraction: float
    is_supported: bool
    active_fraction: float
    mean_weight: float
    cross_checks: Mapping[str, float]


def estimate_target_policy(
    modeled: ModeledDataset,
    policy: TargetPolicy,
    baseline: TargetPolicy | None,
    kind: PolicyKind,
    group_mask: np.ndarray | None = None,
) -> PolicyEstimate:
    """Return the estimates of `policy`, against `baseline` or else the logging policy."""
    is_included = policy.is_included & (baseline is None or baseline.is_included)
    is_included &= group_mask is None or group_mask
    # Shrinkage would understate the difference from a small control group, or harm to a subgroup.
    shrinks = baseline is None and group_mask is None
    estimator = replace(modeled.create_estimator(policy, is_included), shrinks=shrinks)
    other = baseline and replace(modeled.create_estimator(baseline, is_included), shrinks=False)
    return PolicyEstimate(
        kind,
        estimator.estimate_value(),
        estimator.estimate_difference(other) if other else estimator.estimate_lift(),
        estimator.effective_sample_size,
        estimator.unsupported_fraction,
        all(map(_is_supported, filter(None, (estimator, other)))),
        float((is_included & ~policy.is_fallback).mean()),
        estimator.mean_weight,
        estimator.compute_cross_checks(),
    )


def estimate_logging_policy(
    modeled: ModeledDataset, baseline: TargetPolicy | None, group_mask: np.ndarray | None = None
) -> PolicyEstimate:
    """Return the on-policy estimates from the logged rewards, against any other `baseline`."""
    rows = np.ones(len(modeled.dataset), bool) if group_mask is None else group_mask
    is_included = rows & (baseline is None or baseline.is_included)
    other = baseline and replace(modeled.create_estimator(baseline, is_included), shrinks=False)
    estimator = modeled.create_logging_estimator(is_included if is_included.sum() >= 2 else rows)
    rewards = estimator.rewards
    mean = estimator.estimate_value()
    lift = -other.estimate_lift() if other else None
    is_supported = _is_supported(other) if other else has_support(len(rewards), 0)
    fraction = len(rewards) / len(modeled.dataset)
    checks = dict.fromkeys(["doubly_robust", "ips", "snips"], mean.value) | {"direct": math.nan}
    diagnostics = len(rewards), 0.0, is_supported, fraction, 1.0, checks
    return PolicyEstimate("logging", mean, lift, *diagnostics)


def summarize_estimate(
    log: DescribedLog, estimate: PolicyEstimate, level: float, lift_levels: tuple[float, float]
) -> tuple:
    """Return the values of `SUMMARY_COLUMNS`, as costs if the log has costs.

    Args:
        log: The evaluated log.
        estimate: One policy's estimates.
        level: The confidence level of the value's interval.
        lift_levels: The levels of the lift's pessimistic and optimistic bound.
    """
    value = -estimate.value if log.is_cost else estimate.value
    low, high = value.compute_interval(level)
    lift = lift_low = lift_high = 0.0
    if estimate.lift is not None:
        signed_lift = -estimate.lift if log.is_cost else estimate.lift
        low_level, high_level = lift_levels[::-1] if log.is_cost else lift_levels
        lift = signed_lift.value
        lift_low = signed_lift.compute_interval(low_level)[0]
        lift_high = signed_lift.compute_interval(high_level)[1]
    # With sparse rewards, even a large sample can leave an interval several times the mean.
    is_uninformative = high - low > 2 * log.mean_absolute_deviation and lift_low < 0 < lift_high
    is_reliable = estimate.is_supported and not (is_uninformative or log.list_messages("blocking"))
    support = estimate.effective_sample_size, estimate.unsupported_fraction
    return value.value, low, high, lift, lift_low, lift_high, *support, is_reliable


def _is_supported(estimator: PolicyValueEstimator) -> bool:
    return has_support(estimator.effective_sample_size, estimator.unsupported_fraction)
